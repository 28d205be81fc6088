"""StatA (Zanella, Fuchs, De Vleeschouwer and Ben Ayed, CVPR 2025), as a rival of the guarded adjuster.

Each class has a Gaussian with a diagonal covariance, drawn towards an anchor by 1 / (1 + its frames). Deviations: the
head's probabilities stand for CLIP's, the source's classes for its text embeddings, and frames lie in the guarded
adjuster's space. Its authors solve a batch at a time. Here the latest frames are solved, and answer the next few.
"""

import numpy as np

from t3a.adjusters import Head
from t3a.adjusters.softmax import log_softmax, softmax
from t3a.adjusters.space import unit

WINDOW, EVERY = 300, 20  # frames that are solved together, and that each solution answers
NEIGHBOURS, ROUNDS, SMOOTHINGS = 3, 10, 5  # the authors' own


def stata(head: Head, features: np.ndarray, temperature: float, history: int | None = None) -> np.ndarray:
    """Return logits (n, classes). The authors' `temperature` is 50. With `history`, only so many first frames teach."""
    points, logs = np.array([unit(head.space.place(row)) for row in features]), log_softmax(head.logits(features))
    logits, starts = logs.copy(), range(EVERY, len(points), EVERY) if history is None else [history]
    for start in starts:
        past, coming = slice(max(start - WINDOW, 0), start), slice(start, start + EVERY if history is None else None)
        means, variances = _solve(points[past], logs[past], head.space.directions, temperature)
        logits[coming] += _likelihoods(points[coming], means, variances) / temperature
    return logits


def _likelihoods(points: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    constants = (means**2 / variances + np.log(variances)).sum(1)
    return -(points**2 @ (1 / variances).T - 2 * points @ (means / variances).T + constants) / 2


def _squares(points: np.ndarray, beliefs: np.ndarray, means: np.ndarray) -> np.ndarray:
    """For each class and direction, the believed sum of squared distances from its mean."""
    return beliefs.T @ points**2 - 2 * means * (beliefs.T @ points) + beliefs.sum(0)[:, None] * means**2


def _solve(
    points: np.ndarray, logs: np.ndarray, anchors: np.ndarray, temperature: float
) -> tuple[np.ndarray, np.ndarray]:
    cosines = points @ points.T - 2 * np.eye(len(points), dtype=np.float32)
    links = np.where(cosines >= np.partition(cosines, -NEIGHBOURS)[:, [-NEIGHBOURS]], cosines, 0)
    links, beliefs = (links + links.T) / (2 * NEIGHBOURS), softmax(logs).astype(np.float32)
    spread = _squares(points, beliefs, anchors).sum(0) / len(points) + 1e-8
    means, variances = anchors, np.tile(spread, (len(anchors), 1))
    for _ in range(ROUNDS):
        alone = logs + _likelihoods(points, means, variances) / temperature
        for _ in range(SMOOTHINGS):
            beliefs = softmax(alone + links @ beliefs).astype(np.float32)
        counts = np.bincount(beliefs.argmax(1), minlength=len(anchors))[:, None]
        own = (counts / (counts + 1)).astype(np.float32)
        found = np.array([unit(total) for total in beliefs.T @ points])
        means = np.array([unit(mean) for mean in own * found + (1 - own) * anchors])
        observed = _squares(points, beliefs, means) / (beliefs.sum(0)[:, None] + 1e-8)
        variances = own * observed + (1 - own) * (spread + (anchors - means) ** 2)
    return means, variances
