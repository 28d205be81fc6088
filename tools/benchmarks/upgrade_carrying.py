"""What a camera keeps of its learning when the head changes.

    python -m benchmarks.upgrade_carrying LABELS.csv WORK

WORK is that of `benchmarks.learning`. Each camera sees the first half of its frames under an old head, and is scored
on the second half under the fold's own. The old head is that one without one class, each class in turn.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.learning import Fold
from t3a.adjusters import GuardedT3A, Head, SourceStats
from t3a.adjusters.carrying import carry
from t3a.model.manifest import SOURCE


def without(fold: Fold, label: int) -> tuple[Head, list[int]]:
    head, source = fold.model.head, fold.model.arrays(SOURCE)
    kept, rows = np.delete(np.arange(len(head.bias)), label), source["labels"] != label
    stats = SourceStats.fit(source["features"][rows], np.searchsorted(kept, source["labels"][rows]))
    return Head(head.weight[kept], head.bias[kept], stats), kept.tolist()


def score(fold: Fold, label: int, right: dict[str, list[tuple[bool, bool]]]) -> None:
    """Add, for each frame of a second half, whether it shows the new class, and whether it is answered rightly."""
    old_head, places = without(fold, label)
    frames = dict(enumerate(zip(fold.features, fold.times.tolist(), strict=True)))
    for camera in np.unique(fold.cameras):
        first, second = np.array_split(np.flatnonzero(fold.cameras == camera), 2)
        old = GuardedT3A(old_head)
        old.step(fold.features[first], fold.times[first], ids=first)
        ways = {name: GuardedT3A(fold.model.head) for name in ("afresh", "from state", "from features", "always new")}
        carry(old, ways["from state"], places)
        carry(old, ways["from features"], places, lambda ids: {id: frames[id] for id in ids})
        ways["always new"].step(fold.features[first], fold.times[first])
        for name, adjuster in ways.items():
            answers = np.array(fold.model.classes)[adjuster.step(fold.features[second], fold.times[second]).argmax(1)]
            truth = fold.truth[second]
            right[name] += zip(truth == fold.model.classes[label], answers == truth, strict=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    with given.labels.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    right: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for name in sorted({row["fold"] for row in rows}):
        fold = Fold.read(given.work / name, [row["label"] for row in rows if row["fold"] == name])
        for label in range(len(fold.model.classes)):
            score(fold, label, right)
    for name, marks in right.items():
        new, hits = np.array(marks).T
        print(
            f"{name}: {hits.mean():.1%} of {len(hits):,} answers, {hits[new].mean():.1%} of the new class's {new.sum()}"
        )


if __name__ == "__main__":
    main()
