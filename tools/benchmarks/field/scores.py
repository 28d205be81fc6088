"""From stored answers to a method's figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.field.folds import Fold
from benchmarks.field.methods import GIVEN, Entry, entries
from t3a.sources.evaluation.evaluate import UNKNOWN

ENOUGH_FRAMES = 40  # for a camera's own accuracy to say something


@dataclass(frozen=True)
class Figures:
    accuracy: float
    worst_camera: float  # its change from the plain head; NaN if no camera has enough frames
    overconfidence: float  # the mean confidence less the accuracy
    oracle: float  # the accuracy of the one rate that is best on the scored frames themselves
    chosen: list[Entry]  # by fold


def choose(right: np.ndarray) -> np.ndarray:
    """From counts of right answers (settings, folds), each fold's setting: the best on the other folds' cameras."""
    return (right.sum(1, keepdims=True) - right).argmax(0)


def figures(folds: Sequence[Fold], method: str) -> Figures:
    tried = entries(method)
    right = np.array([[sum(hits.sum() for hits, _ in _cameras(fold, one)) for fold in folds] for one in tried])
    chosen = [tried[at] for at in choose(right)]
    ours = [camera for fold, entry in zip(folds, chosen, strict=True) for camera in _cameras(fold, entry)]
    plain = [hits for fold in folds for hits, _ in _cameras(fold, Entry("none"))]
    pairs = () if method == GIVEN else zip(ours, plain, strict=True)
    changes = [hits.mean() - before.mean() for (hits, _), before in pairs if len(hits) >= ENOUGH_FRAMES]
    hits, confidences = map(np.concatenate, zip(*ours, strict=True))
    shares = hits.mean(), min(changes, default=np.nan), confidences.mean() - hits.mean(), right.sum(1).max() / len(hits)
    accuracy, worst, overconfidence, oracle = 100 * np.array(shares)
    return Figures(accuracy, worst, overconfidence, oracle, chosen)


def _cameras(fold: Fold, entry: Entry) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each camera, which answers are right, and their confidences. A class that the model lacks is left out."""
    labels, chances = fold.read("labels"), fold.read(str(entry))
    hits = (chances.argmax(1) == labels) & np.isfinite(chances).all(1)
    known = (rows[labels[rows] != UNKNOWN] for rows in fold.cameras(boxed=entry.method == GIVEN))
    return [(hits[rows], chances[rows].max(1)) for rows in known]
