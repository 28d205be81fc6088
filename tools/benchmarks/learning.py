"""What `t3a learn` gains on cameras that a model has never seen.

    python -m benchmarks.learning LABELS.csv WORK [--only tenth|species] [--whole] [options of `t3a train`]

LABELS.csv has the columns file,label,domain,fold and perhaps time, and JPEG files. For each fold, WORK/FOLD holds a
`run` and a `model` from the other folds, and its `results` on this one. They are made if they are missing. All else
works on their stored features, and changes nothing in WORK. The true labels stand for the reviews.
"""

import argparse
import csv
import json
import shlex
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.visits import Row, classify
from t3a.adjusters import Head, SourceStats, make_adjuster
from t3a.base.times import seconds_of
from t3a.domain.reviews import NewReview
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import AddReviews
from t3a.engine.learning import learn
from t3a.engine.learning.calibration import fit_head
from t3a.engine.learning.examples import Examples
from t3a.engine.learning.origin import Origin
from t3a.engine.learning.refit import Refit
from t3a.engine.learning.reviews import UNREVIEWED, Review
from t3a.model import Model
from t3a.model.manifest import HEAD, SOURCE
from t3a.model.writing import seal
from t3a.store import Results
from t3a.store.visits import CameraVisits

VISITS = 10  # of a species that was left out, that are reviewed


@dataclass(frozen=True)
class Fold:
    """Its frames, camera by camera and in order."""

    home: Path
    model: Model
    ids: np.ndarray
    cameras: np.ndarray
    visits: np.ndarray
    times: np.ndarray
    truth: np.ndarray
    features: np.ndarray

    @classmethod
    def read(cls, home: Path, labels: Sequence[str]) -> "Fold":
        """The files on the cards are numbered by their place among the labels."""
        rows = []
        with Results.open(home / "results") as results:
            for camera in results.cameras():
                visits = CameraVisits(results, camera.name)
                for frame in results.frames(camera.name):
                    visit = visits.of(frame)
                    assert frame.file and frame.time and visit
                    truth = labels[int(Path(frame.file.path).stem.removeprefix("IMG_"))]
                    time, features = seconds_of(frame.time), results.features(frame.id)
                    rows.append((frame.id, frame.camera, visit.id, time, truth, features))
        return cls(home, Model.open(home / "model"), *map(np.array, zip(*rows, strict=True)))

    def answers(self, model: Model, corrected: np.ndarray | None = None, adjuster: str = "guarded") -> np.ndarray:
        """Stream each camera's frames through a fresh adjuster, which first gets the corrections in the mask."""
        found = np.zeros(len(self.ids), int)
        for camera in np.unique(self.cameras):
            own, stream = self.cameras == camera, make_adjuster(adjuster, model.head, model.tuning)
            for at in () if corrected is None else np.flatnonzero(own & corrected):
                if self.truth[at] in model.classes:
                    stream.correct(int(at), self.features[at], model.classes.index(self.truth[at]))
            found[own] = stream.step(self.features[own], self.times[own]).argmax(1)
        return np.array(model.classes)[found]

    def fitted(self, model: Model, reviewed: np.ndarray) -> Model:
        """The head that `learn` fits, without the slower judging and calibrating, which change no label."""
        origin, labels = Origin.of(model, {}), self.truth[reviewed].tolist()
        classes = (*model.classes, *sorted(set(labels) - set(model.classes)))
        reviews = [
            Review("", "", 0, self.cameras[at], at, self.visits[at], self.times[at], False, self.features[at])
            for at in np.flatnonzero(reviewed).tolist()
        ]
        examples = Examples.of_reviews(reviews, np.array([*map(classes.index, labels)]), origin.source.features)
        others = self.features[~reviewed]
        refit = Refit(origin, len(classes), examples, list(others[:: len(others) // UNREVIEWED + 1]))
        head = fit_head(refit, origin.source, examples, model.head.empty, np.ones(len(examples.labels), bool))
        return replace(model, manifest=replace(model.manifest, classes=classes), head=head)

    def learned(self, model: Model, reviewed: np.ndarray) -> Model:
        """As the command does it, on a copy of the results. A model that is judged worse is named, and scored too."""
        with tempfile.TemporaryDirectory() as scratch:
            results = shutil.copytree(self.home / "results", Path(scratch, "results"))
            corrections = list(zip(self.ids[reviewed].tolist(), self.truth[reviewed].tolist(), strict=True))
            submit(results, AddReviews([NewReview(id, {label: None}) for id, label in corrections], new_species=True))
            outcome = learn(model, [results], Path(scratch, "model"), force=True)
        if outcome.worse:
            print(f"Judged worse in {self.home}: {outcome.worse}.", file=sys.stderr)
        assert outcome.model
        return outcome.model

    def tenth(self, draw: int) -> np.ndarray:
        return np.random.default_rng(draw).permutation(len(self.ids)) < len(self.ids) / 10

    def ten_visits(self, species: str, draw: int) -> np.ndarray:
        visits = np.random.default_rng(draw).permutation(np.unique(self.visits[self.truth == species]))
        return (self.truth == species) & np.isin(self.visits, visits[:VISITS])

    def without(self, species: str, folder: Path) -> Model:
        """The model with its heads trained again, as `t3a train` does it, on the source sample less one class."""
        import torch

        from t3a_training import frozen, frozen_head

        model, run = self.model, self.home / "run"
        origin, _ = Origin.of(model, {}).keeping(set(model.classes) - {species})
        source, width = origin.source, origin.weight.shape[1]
        balance = json.loads((run / "run.json").read_text())["config"]["balance"]
        penalty = json.loads((run / "metrics.jsonl").read_text())["penalty"]
        gains = torch.tensor([frozen.WHOLE_GAIN, 1.0]).repeat_interleave(width // 2) if model.looks == 2 else 1.0
        features, labels = torch.tensor(source.features), torch.tensor(source.labels)
        examples = frozen_head.Examples(features, torch.arange(len(labels)), labels, torch.ones(len(labels)), gains)
        masks = [torch.tensor(source.turns != turn) for turn in range(len(source.turn_biases) + 1)]  # last: all
        heads = [frozen_head.Regression(examples, mask, balance).fit(penalty) for mask in masks]
        weights, biases = (torch.stack(part).numpy() for part in zip(*heads, strict=True))
        head = Head(weights[-1], biases[-1], SourceStats.fit(source.features, source.labels))
        source = replace(source, turn_weights=weights[:-1], turn_biases=biases[:-1])
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(model.folder, folder, ignore=shutil.ignore_patterns("manifest.json"))
        roles = {name: role for name, role in model.roles.items() if name != species}
        manifest = replace(model.manifest, classes=origin.classes, roles=roles, ancestors=(model.id,))
        seal(folder, manifest, {HEAD: head.to_arrays(), SOURCE: vars(source)})
        return Model.open(folder)


Teach = Callable[[Fold, Model, np.ndarray], Model]


def a_tenth(folds: Sequence[Fold], draws: int, teach: Teach) -> None:
    right = defaultdict[str, list[list[bool]]](lambda: [[] for _ in range(draws)])
    for fold in folds:
        for draw in range(draws):
            reviewed = fold.tenth(draw)
            new = teach(fold, fold.model, reviewed)
            ways = {
                "No review": fold.answers(fold.model),
                "Corrections alone": fold.answers(fold.model, reviewed),
                "Learned, fresh cameras": fold.answers(new),
                "Learned, and cameras that keep their corrections": fold.answers(new, reviewed),
                "No review, plain head": fold.answers(fold.model, adjuster="none"),
                "Learned, plain head": fold.answers(new, adjuster="none"),
            }
            for way, answers in ways.items():
                right[way][draw] += (answers == fold.truth)[~reviewed].tolist()
    print("| On the other nine tenths | Right | Lowest and highest draw |\n|---|--:|--:|")
    for way, by_draw in right.items():
        shares = [100 * np.mean(one) for one in by_draw]
        print(f"| {way} | {np.mean(shares):.1f} | {min(shares):.1f} to {max(shares):.1f} |")


def a_species(folds: Sequence[Fold], draws: int, teach: Teach, scratch: Path) -> None:
    print("\n| Left out | Frames | Recall when trained on | Learned | Others' accuracy before | After |")
    print("|---|--:|--:|--:|--:|--:|")
    for species in folds[0].model.classes:
        right = defaultdict[int, list[bool]](list)
        for fold in folds:
            if len(np.unique(fold.visits[fold.truth == species])) <= VISITS:
                continue
            old = fold.without(species, scratch)
            trained, before = (fold.answers(model) == fold.truth for model in (fold.model, old))
            for draw in range(draws):
                reviewed = fold.ten_visits(species, draw)
                after, others = fold.answers(teach(fold, old, reviewed)) == fold.truth, fold.truth != species
                own = ~others & ~reviewed
                for at, part in enumerate((trained[own], after[own], before[others], after[others])):
                    right[at] += part.tolist()
        if right:
            shares = " | ".join(f"{100 * np.mean(one):.1f}" for one in right.values())
            print(f"| {species} | {len(right[0]) // draws} | {shares} |")


def read_folds(labels: Path, work: Path, names: Sequence[str] | None, options: list[str]) -> list[Fold]:
    with labels.open(encoding="utf-8-sig", newline="") as file:
        rows: list[Row] = list(csv.DictReader(file))
    folds = []
    for name in names or sorted({row["fold"] for row in rows}):
        source, target = ([row for row in rows if (row["fold"] == name) == wanted] for wanted in (False, True))
        if not (work / name / "results" / "predictions.csv").exists():
            apart = (datetime(2020, 1, 1) + timedelta(minutes=10 * at) for at in range(len(target)))
            timed = [{"time": time.isoformat()} | row for time, row in zip(apart, target, strict=True)]
            t3a = shlex.join([sys.executable, "-m", "t3a_cli"])
            classify(t3a, source, timed, labels.resolve().parent, work / name, ["--freeze-backbone", *options])
        folds.append(Fold.read(work / name, [row["label"] for row in target]))
    return folds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--folds", nargs="+")
    parser.add_argument("--only", choices=("tenth", "species"))
    parser.add_argument("--draws", type=int, default=5, help="of the tenth")
    parser.add_argument("--species-draws", type=int, default=1, help="of the ten visits")
    parser.add_argument("--whole", action="store_true", help="judge and calibrate too, as the command does")
    given, options = parser.parse_known_args()
    folds = read_folds(given.labels, given.work, given.folds, options)
    teach = Fold.learned if given.whole else Fold.fitted
    if given.only != "species":
        a_tenth(folds, given.draws, teach)
    if given.only != "tenth":
        with tempfile.TemporaryDirectory() as scratch:
            a_species(folds, given.species_draws, teach, Path(scratch, "model"))


if __name__ == "__main__":
    main()
