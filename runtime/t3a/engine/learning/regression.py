"""Multinomial logistic regression by L-BFGS (Liu and Nocedal, 1989), in NumPy."""

from collections import deque
from collections.abc import Callable

import numpy as np

from t3a.adjusters.softmax import log_softmax

ITERATIONS = 300  # at most
MEMORY = 10
TOLERANCE = 1e-6  # a step that lowers the loss by less than this share of it is the last

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


def fit_change(rows: np.ndarray, logits: np.ndarray, targets: np.ndarray, penalty: float, changing: int) -> np.ndarray:
    """Return the weights (changing, d) to add to the first classes of a head, whose `logits` on the rows are given.

    Takes float32 rows (n, d), logits (n, classes) and targets (n, classes), in which a row's sum is its weight.
    It minimises the summed cross-entropy, plus half of `penalty` times the squared change.
    """
    weights = targets.sum(1, keepdims=True)

    def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
        now = logits.copy()
        now[:, :changing] += rows @ change.T.astype(np.float32)
        logs = log_softmax(now)
        errors = (weights * np.exp(logs) - targets)[:, :changing].astype(np.float32)
        loss = penalty / 2 * np.vdot(change, change) - np.vdot(targets, logs)
        return float(loss), errors.T @ rows + penalty * change

    return _minimise(objective, np.zeros((changing, rows.shape[1])))


def _minimise(objective: Objective, point: np.ndarray) -> np.ndarray:
    """The objective must be strongly convex, so that every step has positive curvature."""
    loss, gradient = objective(point)
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=MEMORY)
    for _ in range(ITERATIONS):
        direction, shares = -gradient, []
        for step, turn, curvature in reversed(history):
            shares.append(np.vdot(step, direction) / curvature)
            direction = direction - shares[-1] * turn
        if history:
            direction *= history[-1][2] / np.vdot(history[-1][1], history[-1][1])
        else:
            direction /= max(float(np.linalg.norm(gradient)), 1e-12)
        for (step, turn, curvature), share in zip(history, reversed(shares), strict=True):
            direction += (share - np.vdot(turn, direction) / curvature) * step
        for _ in range(20):
            next_loss, next_gradient = objective(point + direction)
            if next_loss <= loss + 1e-4 * np.vdot(gradient, direction):
                break
            direction /= 2
        else:
            break
        point, curvature = point + direction, float(np.vdot(direction, next_gradient - gradient))
        if loss - next_loss <= TOLERANCE * loss or curvature <= 0:
            break
        history.append((direction, next_gradient - gradient, curvature))
        loss, gradient = next_loss, next_gradient
    return point
