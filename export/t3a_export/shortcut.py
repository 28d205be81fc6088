"""Finds out when a first look is so sure of an empty frame that the second could change nothing."""

import logging

import numpy as np

from t3a.adjusters import Head, Tuning
from t3a.adjusters.softmax import softmax
from t3a.model.looking import Shortcut
from t3a_export.source_sample import Arrays

log = logging.getLogger(__name__)

FEWEST_FILLED = 200  # left-out pictures with something in them: a new one then beats them all once in as many
LEAST_SPARED = 1 / 3  # of the empty ones. A first look that is sure of fewer also passes animals on a new camera.


def fit_shortcut(head: Head, tuning: Tuning, source: Arrays) -> Shortcut | None:
    """A ridge regression tells empty from not, on the first look's features alone.

    Its threshold lies above every left-out picture that shows something, except those that two looks set aside too.
    """
    turns, blank = source.get("turns"), tuning.blank_thresholds.get("none")
    if head.empty is None or blank is None or turns is None or len(np.unique(turns[turns >= 0])) < 2:
        return None
    features, empty = source["features"], source["labels"] == head.empty
    first, second = np.split(features, 2, axis=1)
    scores, saved = np.full(len(empty), -np.inf), ~empty & (turns >= 0)
    for turn in np.unique(turns[turns >= 0]):
        out = turns == turn
        weight, bias = _ridge(first[~out], empty[~out])
        scores[out] = first[out] @ weight + bias
        logits = features[out] @ source["turn_weights"][turn].T + source["turn_biases"][turn]
        saved[out] &= np.array([softmax(row / tuning.temperatures["none"])[head.empty] <= blank for row in logits])
    if saved.sum() < FEWEST_FILLED or not empty.any():
        return None
    threshold = scores[saved].max()
    if (spared := np.mean(scores[empty] > threshold)) < LEAST_SPARED:
        return None
    log.info("On domains left out, %.0f%% of the empty pictures need no second look.", 100 * spared)
    weight, bias = _ridge(first, empty)
    usual, others = second[empty].mean(0), np.arange(len(head.bias)) != head.empty
    # The head has to agree: with the usual second look, its empty class must lead each of the others.
    leads_first, leads_second = np.split(head.weight[head.empty] - head.weight[others], 2, axis=1)
    leads = head.bias[head.empty] - head.bias[others] + leads_second @ usual
    rows = np.vstack([weight, leads_first]), np.r_[bias - threshold, leads], usual
    return Shortcut(*(one.astype(np.float32) for one in rows))


def _ridge(features: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, float]:
    """The penalty is one row's mean square, which suits features of any scale."""
    centre = features.mean(0, np.float64)
    rows = features - centre
    penalty = max(np.square(rows).sum(1).mean(), 1e-12) * np.eye(rows.shape[1])
    weight = np.linalg.solve(rows.T @ rows + penalty, rows.T @ (wanted - wanted.mean()))
    return weight, float(wanted.mean() - centre @ weight)
