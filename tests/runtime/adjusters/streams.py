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


def folds(request, name):
    """Return a set's four folds: made up, or from real pictures. Cameras keep their order; domains have none."""
    if name.startswith("synthetic"):
        return [made_up_fold(seed, camera=name == "synthetic-camera") for seed in range(4)]
    return recorded(request.getfixturevalue("test_data"), name)


@cache
def made_up_fold(seed, *, camera):
    """Rectified features of seven classes, with a shift that misleads the head. Class 6 is a camera's empty class."""
    rng, width = np.random.default_rng(seed), 96
    means = 0.36 * rng.normal(size=(7, width))

    def draw(labels, shift=0, visits=None):
        noise = rng.normal(size=(len(labels), width))
        noise = noise if visits is None else 0.7 * (noise + rng.normal(size=noise.shape)[visits])
        return np.maximum(means[labels] + shift + noise + 0.5, 0).astype(np.float32)

    source_labels = np.arange(700) % 7
    source = draw(source_labels)
    centres = np.array([source[source_labels == label].mean(0) for label in range(7)])
    head = Head(
        1.3 * centres, -0.65 * (centres**2).sum(1), SourceStats.fit(source, source_labels), 6 if camera else None
    )
    if camera:
        visits = np.sort(rng.integers(90, size=420))
        labels = rng.choice(7, 90, p=[*rng.dirichlet(np.full(6, 2)) * 0.75, 0.25])[visits]
        features = draw(labels, 0.3 * rng.normal(size=width), visits)
    else:
        labels = rng.integers(7, size=1500)
        features = draw(labels, 0.4 * rng.normal(size=width) + 0.6 * means[seed])
    return Fold(head, features, labels, source, source_labels)


@cache
def recorded(test_data, name):
    found = []
    for path in sorted((test_data / "features" / name).glob("*.npz")):
        fold = np.load(path)
        source = fold["source_features"].astype(np.float32), fold["source_labels"]
        empty = int(fold["empty"]) if "empty" in fold else None
        count = len(fold["labels"])
        order = np.arange(count) if fold["recorded"] else np.random.default_rng(1).permutation(count)
        head = Head(fold["weight"], fold["bias"], SourceStats.fit(*source), empty)
        found.append(Fold(head, head.rows(fold["features"][order]), fold["labels"][order], *source))
    assert len(found) == 4
    return found
