"""The tables of docs/adaptation.md, from recorded features.

    python -m benchmarks.adaptation_tables FOLDER [--only TABLE ...]

FOLDER is the test data's `features`, which holds a folder of folds for each data set.
Frames that were not recorded in capture order are shuffled once. Figures are means over a set's folds, in points.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from t3a.adjusters import ADJUSTERS, GuardedT3A, Head, SourceStats, Tuning
from t3a.sources.evaluation.evaluate import replay, score_features

RUN = 20  # frames of one species before the lone animal
MOVED = 500  # frames that are scored after a move


@dataclass(frozen=True)
class Fold:
    name: str
    head: Head
    features: np.ndarray
    labels: np.ndarray
    recorded: bool

    def accuracy(self, logits: np.ndarray, frames: slice = slice(None)) -> float:
        return 100 * float(np.mean(logits.argmax(1) == self.labels[frames]))


def load(path: Path) -> Fold:
    fold = np.load(path)
    stats = SourceStats.fit(fold["source_features"], fold["source_labels"])
    head = Head(fold["weight"], fold["bias"], stats, int(fold["empty"]) if "empty" in fold else None)
    count = len(fold["labels"])
    order = np.arange(count) if fold["recorded"] else np.random.default_rng(0).permutation(count)
    return Fold(path.stem, head, head.rows(fold["features"][order]), fold["labels"][order], bool(fold["recorded"]))


def accuracy(folds: list[Fold]) -> Iterator[str]:
    runs = [score_features(fold.head, Tuning(), fold.features, fold.labels) for fold in folds]
    for name in ADJUSTERS:
        figures = [(run[name].accuracy, run[name].balanced_accuracy, run[name].calibration_error) for run in runs]
        worst = min(run[name].accuracy - run["none"].accuracy for run in runs)
        means = "accuracy {:.1f}, balanced {:.1f}, calibration error {:.1f}".format(*100 * np.mean(figures, 0))
        yield f"{name}: {means}, worst fold {100 * worst:+.1f}"


def corrections(folds: list[Fold]) -> Iterator[str]:
    taught = (
        fold.accuracy(replay(GuardedT3A(fold.head), fold.features, fold.labels, correct_every=20)) for fold in folds
    )
    yield f"guarded, one frame in 20 corrected: accuracy {np.mean(list(taught)):.1f}"


def rare(folds: list[Fold]) -> Iterator[str]:
    """Recall on a visit's first frame, and on one frame of an animal put into a run of the commonest species."""
    first, lone = [], []
    for fold in (fold for fold in folds if fold.recorded):
        labels, rng = fold.labels, np.random.default_rng(0)
        animal, plain = labels != fold.head.empty, fold.head.logits(fold.features).argmax(1)
        guarded = GuardedT3A(fold.head).step(fold.features).argmax(1)
        visits = np.flatnonzero(animal & (labels != np.r_[-1, labels[:-1]]))
        first += [(plain[at] == labels[at], guarded[at] == labels[at]) for at in visits]
        common = np.bincount(labels[animal]).argmax()
        run, adjuster = np.flatnonzero(labels == common), GuardedT3A(fold.head)
        adjuster.step(fold.features[: run[0]])
        adjuster.step(fold.features[run[:RUN]])
        states = []
        for part in np.array_split(run[RUN:], 4):
            adjuster.step(fold.features[part])
            states.append(adjuster.state())
        for at in np.flatnonzero(animal & (labels != common)):
            adjuster.load_state(states[rng.integers(len(states))])
            lone.append((plain[at] == labels[at], adjuster.step(fold.features[at : at + 1]).argmax() == labels[at]))
    for title, found in (("first frame of a visit", first), ("lone animal in another's run", lone)):
        if found:
            yield "{} ({}): plain head {:.1f}, guarded {:.1f}".format(title, len(found), *100 * np.mean(found, 0))


def moved(folds: list[Fold]) -> Iterator[str]:
    """The first frames after a move to the last fold's domain, whose head is used. The folds share a featurizer."""
    new, first = folds[-1], slice(MOVED)
    yield f"plain head {new.accuracy(new.head.logits(new.features[first]), first):.1f}"
    yield f"afresh {new.accuracy(GuardedT3A(new.head).step(new.features[first]), first):.1f}"
    for old in folds[:-1]:
        adjuster = GuardedT3A(new.head)
        adjuster.step(old.features)
        yield f"kept from {old.name} {new.accuracy(adjuster.step(new.features[first]), first):.1f}"
    adjuster, back = GuardedT3A(new.head), folds[0]
    adjuster.step(new.features)
    plain, kept = (back.accuracy(way(back.features[first]), first) for way in (new.head.logits, adjuster.step))
    yield f"back to {back.name}, which the head was trained on: plain head {plain:.1f}, kept {kept:.1f}"


def main() -> None:
    tables = {"accuracy": accuracy, "corrections": corrections, "rare": rare, "moved": moved}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    options = parser.parse_args()
    for folder in sorted({path.parent for path in options.folder.glob("*/*.npz")}):
        folds = [load(path) for path in sorted(folder.glob("*.npz"))]
        own_featurizers = "finetuned" in folder.name  # so features from elsewhere mean nothing to a fold
        for title in options.only:
            if title == "moved" and (own_featurizers or folds[0].recorded):
                continue
            for line in tables[title](folds):
                print(f"{folder.name}, {title}: {line}", flush=True)


if __name__ == "__main__":
    main()
