"""The small space in which the guarded adjuster compares frames. It derives from the head, so cameras share it."""

import numpy as np

from t3a.adjusters.products import product
from t3a.adjusters.source_stats import SourceStats, tempered

WEIGHT_ROW_WORTH = 5  # in source rows: a class with about this few leans on the head for its direction


class ComparisonSpace:
    points: np.ndarray  # float32 (classes, width): where the source's classes lie; zero without statistics
    directions: np.ndarray  # the same at unit length; without statistics, the head's weight rows
    margin: float | None  # by how much a typical source frame's largest logit leads its mean logit
    trust: float  # from 0 without statistics to 1 with many rows to each class

    def __init__(self, weight: np.ndarray, bias: np.ndarray, source: SourceStats | None, axes: np.ndarray) -> None:
        self.axes = axes
        self.directions = _unit_rows((weight - weight.mean(0)) @ self.axes.T / (self.axes**2).sum(1))
        if source is None:
            self._centre, self.points = np.zeros(self.width, np.float32), np.zeros_like(self.directions)
            self.margin, self.trust = None, 0.0
            return
        seen = source.counts > 0
        self._centre = source.points[seen].mean(0)
        points, logits = source.points - self._centre, source.means @ weight.T + bias
        self.margin = float((logits.max(1) - logits.mean(1))[seen].mean())
        trust = (source.counts / (source.counts + WEIGHT_ROW_WORTH)).astype(np.float32)[:, None]
        self.trust = float(trust.mean())
        lengths = np.sort(np.linalg.norm(points[seen], axis=1))
        reach = float(lengths[[(len(lengths) - 1) // 2, len(lengths) // 2]].mean())  # np.median takes 20 ms to import
        self.points = trust * points + (1 - trust) * reach * self.directions
        self.directions = _unit_rows(self.points)

    @property
    def width(self) -> int:
        return len(self.axes)

    def place(self, row: np.ndarray) -> np.ndarray:
        """Return where a feature (d,) lies, as float32 (width,), from the middle of the source's classes."""
        return self.centred(project(self.axes, row))

    def centred(self, projection: np.ndarray) -> np.ndarray:
        return projection - self._centre


def project(axes: np.ndarray, row: np.ndarray) -> np.ndarray:
    return product(axes, tempered(row))


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(vector.dot(vector)) ** 0.5, 1e-12)


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)
