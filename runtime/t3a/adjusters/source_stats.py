"""What the labelled source features look like, in a form small enough to consult on every frame."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from t3a.errors import InputError


@dataclass(frozen=True, eq=False)
class SourceStats:
    """Class means and the spread around them. Make one with `SourceStats.fit`."""

    counts: np.ndarray  # int64 (classes,)
    means: np.ndarray  # float32 (classes, d); zero for a class without rows
    radius: np.ndarray  # float32 (); the root mean square distance of a row from its class mean

    @classmethod
    def fit(cls, features: ArrayLike, labels: ArrayLike) -> "SourceStats":
        """Summarise source features (n, d) with their class indices (n,)."""
        rows, classes = np.asarray(features, np.float64), np.asarray(labels)
        if rows.ndim != 2 or not rows.size or classes.shape != rows.shape[:1]:
            raise InputError(f"features are {rows.shape} and labels {classes.shape}; expected (n, d) and (n,), n > 0")
        counts = np.bincount(classes)
        means = np.zeros((len(counts), rows.shape[1]))
        np.add.at(means, classes, rows)
        means /= np.maximum(counts, 1)[:, None]
        radius = np.sqrt(((rows - means[classes]) ** 2).sum(1).mean()) or 1.0
        return cls(counts, means.astype(np.float32), np.array(radius, np.float32))

    def padded(self, classes: int) -> "SourceStats":
        """Return these statistics with empty entries for the last classes, which the sample happened to lack."""
        extra = classes - len(self.counts)
        return SourceStats(np.pad(self.counts, (0, extra)), np.pad(self.means, ((0, extra), (0, 0))), self.radius)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"source_{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "SourceStats":
        return cls(**{field.name: np.array(arrays[f"source_{field.name}"]) for field in fields(cls)})
