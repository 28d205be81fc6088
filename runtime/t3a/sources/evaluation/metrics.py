"""How good a classifier's answers and confidences are. Every share is a fraction from 0 to 1."""

from dataclasses import dataclass

import numpy as np

from t3a.adjusters.softmax import entropy

CALIBRATION_BINS = 15
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Coverage:
    """What is left after setting aside the frames below a confidence."""

    min_confidence: float
    coverage: float
    accuracy: float | None  # None where no frame is left


@dataclass(frozen=True)
class Scores:
    accuracy: float
    balanced_accuracy: float  # the mean recall of the classes that occur
    recall: tuple[float | None, ...]  # by class index; None for a class that does not occur
    entropy: float  # the mean, in nats, before calibration: the quantity that the paper plots
    calibration_error: float
    coverage: tuple[Coverage, ...]


def score(logits: np.ndarray, probabilities: np.ndarray, labels: np.ndarray) -> Scores:
    """Score logits (n, classes) and their calibrated probabilities (n, classes) against class indices (n,)."""
    right, confidence = logits.argmax(1) == labels, probabilities.max(1)
    frames = np.bincount(labels, minlength=logits.shape[1])
    found = np.bincount(labels[right], minlength=logits.shape[1])
    recall = tuple(hits / count if count else None for hits, count in zip(found.tolist(), frames.tolist(), strict=True))
    return Scores(
        accuracy=float(right.mean()),
        balanced_accuracy=float(np.mean([share for share in recall if share is not None])),
        recall=recall,
        entropy=float(entropy(logits).mean()),
        calibration_error=calibration_error(confidence, right),
        coverage=tuple(_coverage(confidence, right, threshold) for threshold in THRESHOLDS),
    )


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Return the expected calibration error (Guo et al., 2017): how far confidence lies from accuracy, on average."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def _coverage(confidence: np.ndarray, right: np.ndarray, threshold: float) -> Coverage:
    kept = confidence.astype(np.float64) >= threshold
    return Coverage(threshold, float(kept.mean()), float(right[kept].mean()) if kept.any() else None)
