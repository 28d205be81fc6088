"""How sure of emptiness a visit must be before it may be thrown away unseen."""

import math
from itertools import pairwise

import numpy as np

from t3a.base.times import paused

RECALL = 0.98  # the share of the visits with something in them that a threshold is meant to keep
UNTUNED = 0.99  # where there were no left-out domains to derive one from


def visit_emptiness(empty_probabilities: np.ndarray, occupied: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the lowest P(empty) in each of one camera's visits that had something in it.

    Takes three arrays (n,). A frame whose time is NaN is a visit of its own.
    """
    order = np.argsort(times, kind="stable")
    pairs = pairwise([math.nan, *times[order].tolist()])
    starts = np.flatnonzero([math.isnan(after - before) or paused(before, after) for before, after in pairs])
    return np.minimum.reduceat(empty_probabilities[order], starts)[np.logical_or.reduceat(occupied[order], starts)]


def blank_threshold(emptiness: np.ndarray) -> float:
    """Return the P(empty) that a new visit with something in it exceeds with a chance of at most 1 - RECALL.

    This is the split-conformal quantile of `visit_emptiness` on left-out domains. With too few visits
    for that, it lies between their highest and UNTUNED, the nearer to the latter the fewer they are.
    """
    ranked, enough = np.sort(emptiness), round(RECALL / (1 - RECALL))
    threshold = float(ranked[min(math.ceil((len(ranked) + 1) * RECALL - 1e-9), len(ranked)) - 1])
    threshold += max(UNTUNED - threshold, 0) * max(1 - len(ranked) / enough, 0)
    return math.ceil(max(threshold, 0.5) * 1e6) / 1e6
