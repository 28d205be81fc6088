"""The confidence below which an answer is marked as uncertain."""

import math

import numpy as np

PRECISION = 0.95  # the share of the other answers that are meant to be right


def min_confidence(confidences: np.ndarray, right: np.ndarray) -> float:
    """Return the lowest of the confidences (n,) from which left-out frames were right that often.

    One more wrong frame is counted, so that a lucky few cannot set it. A confidence of PRECISION is taken at
    its word. An answer that is likelier wrong than right is always uncertain.
    """
    order = np.argsort(-confidences, kind="stable")
    enough = np.flatnonzero(right[order].cumsum() >= PRECISION * np.arange(2, len(order) + 2))
    lowest = math.floor(confidences[order[enough[-1]]] * 1e4) / 1e4 if len(enough) else PRECISION
    return min(max(lowest, 0.5), PRECISION)
