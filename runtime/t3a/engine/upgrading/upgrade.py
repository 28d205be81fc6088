"""Makes a model the one that a results folder uses, whoever is writing that folder."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.progress import Progress, silent
from t3a.domain.records import ModelRecord
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import Relearn, Upgrade
from t3a.engine.observer import Observer
from t3a.engine.upgrading.originals import Originals
from t3a.model import Model
from t3a.store import Results, upgrades
from t3a.store.adjuster_state import snapshots as snapshots_of
from t3a.store.reviews import reviewed_since

PATIENCE = 120.0  # seconds for a running program to load the model
BATCH = 50  # frames' features to a transaction


@dataclass(frozen=True)
class Upgraded:
    before: ModelRecord
    same_featurizer: bool
    unreachable: Counter[str]  # reviews by camera, of which neither features nor a picture can be had
    classless: Counter[str]  # reviews by label, for which the model has no class
    snapshots: list[tuple[str, str]]  # cameras' snapshots that belong to another featurizer


def upgrade(folder: Path, model: Model, observer: Observer, precision: str, progress: Progress = silent) -> Upgraded:
    """The change is one transaction. Before it, reviewed frames are given the model's features, which harms nothing."""
    with Results.latest(folder) as results:
        before, kin = results.model, results.compatible_models(model)
        if before.id != model.id:
            look_at_reviews(results, model, observer, progress, teach=False)
        if (before.id, before.folder) != (model.id, str(model.folder)):
            try:
                submit(folder, Upgrade(str(model.folder), precision), PATIENCE)
            except InputError as error:
                raise InputError(f"not upgraded, and the model in use goes on: {error}") from None
            results.refresh()
        # For reviews that came meanwhile, and cards that were away the last time.
        unreachable = look_at_reviews(results, model, observer, progress, teach=True)
        cameras = [camera.name for camera in results.cameras()]
        labels = Counter(one.taught_label for name in cameras for one in reviewed_since(results, name))
        classless = Counter({label: count for label, count in labels.items() if label in results.model.others})
        snapshots = [
            (camera, name)
            for camera in cameras
            for name, about in snapshots_of(results, camera).items()
            if about["model"] not in kin
        ]
        return Upgraded(before, before.id in kin, unreachable, classless, snapshots)


def look_at_reviews(
    results: Results, model: Model, observer: Observer, progress: Progress = silent, *, teach: bool
) -> Counter[str]:
    """Store the features that reviewed frames lack, and with `teach`, have their cameras learn them.

    Returns, by camera, how many could not be had.
    """
    kin, unreachable, done = results.compatible_models(model), Counter[str](), 0
    lacking = {
        camera.name: [
            frame
            for frame in sorted(reviewed_since(results, camera.name), key=lambda frame: frame.seq)
            if frame.taught_label and results.features(frame.id, kin) is None
        ]
        for camera in results.cameras()
    }
    for camera, frames in lacking.items():
        features = {}
        for frame, seen, _ in Originals(results, observer, kin).look(camera, frames):
            progress("looking at reviewed frames", done := done + 1, sum(map(len, lacking.values())))
            if seen is None:
                unreachable[camera] += 1
            elif seen.looks:
                features[frame.id] = seen.looks[0].half
            if features and (len(features) >= BATCH or frame is frames[-1]):
                upgrades.add(results, model.id, features)
                if teach:
                    submit(results.folder, Relearn(list(features)))
                features = {}
    return unreachable
