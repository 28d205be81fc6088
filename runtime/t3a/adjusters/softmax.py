"""Probabilities and entropy from logits, along the last axis and in float64."""

import numpy as np


def log_softmax(logits: np.ndarray) -> np.ndarray:
    if logits.ndim == 1:  # for one frame, the number of NumPy calls is the whole cost
        return np.subtract(logits, np.logaddexp.reduce(logits, dtype=np.float64), dtype=np.float64)
    shifted = np.subtract(logits, np.maximum.reduce(logits, -1, keepdims=True), dtype=np.float64)
    return shifted - np.log(np.add.reduce(np.exp(shifted), -1, keepdims=True))


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(log_softmax(logits))


def entropy(logits: np.ndarray) -> np.ndarray:
    """Return the entropy of the softmax, in nats."""
    logs = log_softmax(logits)
    return -(np.exp(logs) * logs).sum(-1)
