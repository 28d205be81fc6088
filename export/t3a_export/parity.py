"""Compares a variant with the original network, and decides whether `auto` may pick it."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from t3a.model.featurizer.likeness import cosines

ACCURACY_LOSS = 0.01
DISAGREEMENT = 0.03  # changed labels are mostly near ties, so it takes about this many to lose a point
ENOUGH_LABELS = 50  # fewer cannot show even a gross loss, so agreement is consulted as well
SIGNIFICANCE = 0.05


class Judge(Protocol):
    def logits(self, features: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Parity:
    """A variant beside the original, on the same real images. Shares are from 0 to 1."""

    images: int
    mean_cosine: float
    lowest_cosine: float
    agreement: float  # of labels
    validation_images: int  # those of `images` that are labelled and were not trained on
    accuracy: float | None
    reference_accuracy: float | None


def compare(head: Judge, features: np.ndarray, reference: np.ndarray, labels: np.ndarray) -> tuple[Parity, str | None]:
    """Return the figures, and why the variant is clearly worse if it is. `labels` is -1 outside validation."""
    finite = np.isfinite(features).all(1)
    features = np.where(finite[:, None], features, 0)
    answers, original = head.logits(features).argmax(1), head.logits(reference).argmax(1)
    known, similarity = labels >= 0, cosines(features, reference)
    right, was_right = (answers == labels)[known], (original == labels)[known]
    parity = Parity(
        images=len(features),
        mean_cosine=round(float(similarity.mean()), 6),
        lowest_cosine=round(float(similarity.min()), 6),
        agreement=round(float((answers == original).mean()), 6),
        validation_images=len(right),
        accuracy=round(float(right.mean()), 6) if len(right) else None,
        reference_accuracy=round(float(was_right.mean()), 6) if len(right) else None,
    )
    if not finite.all():
        return parity, "its features were not finite at export"
    lost, gained = int((was_right & ~right).sum()), int((right & ~was_right).sum())
    # McNemar's exact test: if the two were equally good, each image that only one gets right would be a coin toss.
    if lost - gained > ACCURACY_LOSS * len(right) and _at_least(lost, lost + gained, 0.5) < SIGNIFICANCE:
        points = 100 * (lost - gained) / len(right)
        return parity, f"it lost {points:.1f} points of accuracy on {len(right):,} source validation images"
    changed = int((answers != original).sum())
    if len(right) < ENOUGH_LABELS and _at_least(changed, len(answers), DISAGREEMENT) < SIGNIFICANCE:
        return parity, f"it changed the labels of {changed:,} of {len(answers):,} images at export"
    return parity, None


def overlaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The intersection over the union of boxes (n, 4), row by row."""
    ends = np.minimum(one[:, :2] + one[:, 2:], other[:, :2] + other[:, 2:])
    shared = (ends - np.maximum(one[:, :2], other[:, :2])).clip(0).prod(1)
    return shared / (one[:, 2:].prod(1) + other[:, 2:].prod(1) - shared)


def _at_least(count: int, trials: int, chance: float) -> float:
    """The binomial distribution's upper tail."""
    return sum(math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(count, trials + 1))
