"""How near two sets of features (n, d) are."""

import numpy as np


def relative_error(features: np.ndarray, reference: np.ndarray) -> float:
    return float(np.linalg.norm(features.astype(np.float64) - reference) / np.maximum(np.linalg.norm(reference), 1e-12))


def cosines(features: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Row by row. Two rows of zeros count as equal."""
    one, other = features.astype(np.float64), reference.astype(np.float64)
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return np.divide((one * other).sum(1), lengths, out=(one == other).all(1).astype(float), where=lengths > 0)
