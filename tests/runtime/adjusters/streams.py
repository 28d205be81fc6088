"""Seeded synthetic heads and streams, and the recorded folds."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from t3a.adjusters import Head, SourceStats

GOLDEN = ["shifted", "large-bias", "pacs-cartoon", "pacs-art-large-bias"]  # those of PACS are in the test data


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


def golden_cases(request, name):
    """Return (weight, bias, M, batches of features, logits) for each run of the authors' code in a golden file."""
    folder = request.getfixturevalue("test_data") if name.startswith("pacs") else Path(__file__).parent
    golden, cases = dict(np.load(folder / "golden" / f"{name}.npz")), []
    features = golden["features"].astype(np.float32)
    for key in golden.keys() - {"features", "labels", "weight", "bias"}:
        max_supports, size = map(int, re.fullmatch(r"logits_m(\d+)_batch(\d+)", key).groups())
        batches = np.split(features, range(size, len(features), size))
        cases.append((golden["weight"], golden["bias"], max_supports, batches, golden[key]))
    assert len(cases) >= 2
    return cases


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
