"""Makes a model the one that a results folder uses, whoever is writing that folder."""

import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from t3a.base.errors import InputError, StoreBusyError
from t3a.base.progress import Progress, silent
from t3a.engine.cameras import Command, submit
from t3a.engine.cameras.commands import CANNOT_UPGRADE
from t3a.engine.cameras.submitting import apply_waiting
from t3a.engine.observer import Observer
from t3a.engine.upgrading.originals import Originals
from t3a.model import Model
from t3a.store import ModelRecord, Results, command_queue, migrations, upgrades
from t3a.store.writer import Writer

PATIENCE = 120.0  # seconds for a running program to load the model
BATCH = 50  # frames' features to a transaction


@dataclass(frozen=True)
class Upgraded:
    before: ModelRecord
    same_featurizer: bool
    returning: bool  # to a featurizer that the folder has had
    unreachable: Counter[str]  # corrections by camera, of which neither features nor a picture can be had
    classless: Counter[str]  # corrections by label, for which the model has no class
    snapshots: list[tuple[str, str]]  # cameras' snapshots that belong to another featurizer


def upgrade(folder: Path, model: Model, observer: Observer, precision: str, progress: Progress = silent) -> Upgraded:
    """The change is one transaction. Before it, reviewed frames are given the model's features, which harms nothing."""
    with Results.latest(folder) as results:
        old = migrations.version(results.connection) < migrations.FORMAT
    if old:
        Writer(folder).close()
    with Results.latest(folder) as results:
        before, kin = results.model, results.kin(model)
        returning = bool(results.models().keys() & set(kin))
        if before.id != model.id:
            look_at_reviews(results, model, observer, progress, teach=False)
        if (before.id, before.folder) != (model.id, str(model.folder)):
            _switch(results, model, ModelRecord.of(model, precision))
        # For reviews that came meanwhile, and cards that were away the last time.
        unreachable = look_at_reviews(results, model, observer, progress, teach=True)
        cameras = [camera.name for camera in results.cameras()]
        labels = Counter(one.correction for name in cameras for one in upgrades.corrected(results, name))
        classless = Counter({label: count for label, count in labels.items() if label and label not in model.classes})
        snapshots = [
            (camera, name)
            for camera in cameras
            for name, about in results.snapshots(camera).items()
            if about["model"] not in kin
        ]
        return Upgraded(before, before.id in kin, returning, unreachable, classless, snapshots)


def look_at_reviews(
    results: Results, model: Model, observer: Observer, progress: Progress = silent, *, teach: bool
) -> Counter[str]:
    """Store the features that reviewed frames lack, and with `teach`, have their cameras learn them.

    Returns, by camera, how many could not be had.
    """
    kin, unreachable, done = results.kin(model), Counter[str](), 0
    lacking = {
        camera.name: [
            frame
            for frame in sorted(upgrades.corrected(results, camera.name), key=lambda frame: frame.seq)
            if frame.correction and results.features(frame.id, kin) is None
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
                    submit(results.folder, Command("relearn", camera, corrections=[(id, None) for id in features]))
                features = {}
    return unreachable


def _switch(results: Results, model: Model, record: ModelRecord) -> None:
    """Take the write lock or, while another program has it, ask that one."""
    key, deadline = None, time.monotonic() + PATIENCE
    try:
        while time.monotonic() < deadline:
            with suppress(StoreBusyError), closing(Writer(results.folder, brief=True)) as writer:
                return _take_up(writer, model, record)
            key = key or command_queue.add(results, Command("upgrade", name=str(model.folder)).to_json())
            try:
                if command_queue.applied(results, key):
                    return None
            except InputError as error:
                if str(error) == CANNOT_UPGRADE:  # which is also what one says who has the lock only for a moment
                    with suppress(StoreBusyError), closing(Writer(results.folder)) as writer:
                        return _take_up(writer, model, record)
                raise InputError(f"not upgraded, and the model in use goes on: {error}") from None
            time.sleep(0.05)
        raise StoreBusyError(f"not upgraded: the program that writes {results.folder} does not answer")
    finally:
        if key:
            command_queue.withdraw(results, key)
        results.refresh()


def _take_up(writer: Writer, model: Model, record: ModelRecord) -> None:
    apply_waiting(writer)  # commands that were given under the model in use
    writer.take_up(record, model.head, writer.results.kin(model))
