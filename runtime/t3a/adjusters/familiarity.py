"""Whether a frame is like any that the model was trained on."""

import numpy as np

from t3a.adjusters.head import Head

FAMILIAR = 0.97  # the share of the left-out source frames that count as familiar
FEWEST = 100  # such frames, from which that share can be told


def distance(head: Head, projection: np.ndarray) -> float:
    """From the `projection` of a frame's `HeadOutput` to the nearest source class."""
    assert head.source
    return float(np.linalg.norm(head.source.points[head.source.counts > 0] - projection, axis=1).min())


def max_distance(distances: list[float]) -> float | None:
    return round(float(np.quantile(distances, FAMILIAR)), 4) if len(distances) >= FEWEST else None


def doubted(probabilities: np.ndarray) -> np.ndarray:
    """Give an unfamiliar frame's answer (classes,) an even chance of being a mere guess. The order stays."""
    return (probabilities + 1 / len(probabilities)) / 2
