"""Seeded synthetic heads and streams, and the recorded folds."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from t3a.adjusters import Head, SourceStats


def synthetic(seed=0, *, classes=4, width=24, frames=160, stats=True, empty=None, burst=1):
    """Return a head, and features and labels from a shifted camera that takes `burst` frames of each visit."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(classes, width)) * 2 / width**0.5
    source_labels = np.arange(30 * classes) % classes
    source = SourceStats.fit(means[source_labels] + rng.normal(size=(len(source_labels), width)), source_labels)
    visits = rng.integers(classes, size=frames)
    scenes = means[visits] + rng.normal(size=(frames, width)) + rng.normal(size=width) / 2
    index = np.arange(frames) // burst
    features = (scenes[index] + 0.4 * rng.normal(size=(frames, width))).astype(np.float32)
    return Head(means, -(means**2).sum(1) / 2, source if stats else None, empty), features, visits[index]


def same_state(one, other):
    return one.keys() == other.keys() and all(one[name].tobytes() == other[name].tobytes() for name in one)


@dataclass(frozen=True)
class Fold:
    head: Head
    features: np.ndarray
    labels: np.ndarray
    source_features: np.ndarray
    source_labels: np.ndarray


@cache
def recorded(test_data, name):
    """Return a set's four folds. PACS is shuffled; the camera keeps its order."""
    folds = []
    for path in sorted((test_data / "features" / name).glob("*.npz")):
        fold = np.load(path)
        source = fold["source_features"].astype(np.float32), fold["source_labels"]
        empty = int(fold["empty"]) if "empty" in fold else None
        count = len(fold["labels"])
        order = np.arange(count) if fold["recorded"] else np.random.default_rng(1).permutation(count)
        head = Head(fold["weight"], fold["bias"], SourceStats.fit(*source), empty)
        folds.append(Fold(head, head.rows(fold["features"][order]), fold["labels"][order], *source))
    assert len(folds) == 4
    return folds
