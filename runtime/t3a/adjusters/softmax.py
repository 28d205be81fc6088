"""Probabilities and entropy from logits, along the last axis and in float64."""

import numpy as np


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(log_softmax(logits))


def entropy(logits: np.ndarray) -> np.ndarray:
    """Return the entropy of the softmax, in nats."""
    logs = log_softmax(logits)
    return -(np.exp(logs) * logs).sum(-1)
