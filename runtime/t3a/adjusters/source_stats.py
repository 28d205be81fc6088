"""What the labelled source features look like, in a form small enough to consult on every frame."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from t3a.base.errors import InputError

DIRECTIONS = 256  # frames are compared along this many directions, however wide the features are


@dataclass(frozen=True, eq=False)
class SourceStats:
    """Class means and the spread around them. Make one with `SourceStats.fit`."""

    counts: np.ndarray  # int64 (classes,)
    means: np.ndarray  # float32 (classes, d); zero for a class without rows
    radius: np.ndarray  # float32 (); the root mean square distance of a row from its class mean
    whitening: np.ndarray  # float32 (directions, d), with orthogonal rows; it applies to `tempered` features
    points: np.ndarray  # float32 (classes, directions); the class means after tempering and whitening

    @classmethod
    def fit(cls, features: ArrayLike, labels: ArrayLike) -> "SourceStats":
        """Summarise source features (n, d) with their class indices (n,). A few rows to a class are enough."""
        rows, classes = np.asarray(features), np.asarray(labels)
        if rows.ndim != 2 or not rows.size or classes.shape != rows.shape[:1]:
            raise InputError(f"features are {rows.shape} and labels {classes.shape}; expected (n, d) and (n,), n > 0")
        if rows.dtype.kind not in "fiu" or not np.isfinite(rows).all():
            raise InputError("the source features hold NaN, infinity or no numbers at all; leave such rows out")
        if classes.dtype.kind not in "iu" or classes.min() < 0:
            raise InputError(f"labels are {classes.dtype}, such as {min(classes)}; expected class indices from 0")
        rows, classes = rows.astype(np.float64), classes.astype(np.int64)
        counts = np.bincount(classes)
        means = _class_means(rows, classes, counts)
        radius = np.sqrt(((rows - means[classes]) ** 2).sum(1).mean()) or 1.0
        rows = np.array([tempered(row) for row in rows])
        centres = _class_means(rows, classes, counts)
        whitening = _whitening(rows - centres[classes], centres[counts > 0])
        parts = means, radius, whitening, centres @ whitening.T
        return cls(counts, *(np.array(part, np.float32, order="C") for part in parts))

    def padded(self, classes: int) -> "SourceStats":
        """Return these statistics with empty entries for the last classes, which the sample happened to lack."""
        extra = (0, classes - len(self.counts))
        means, points = np.pad(self.means, (extra, (0, 0))), np.pad(self.points, (extra, (0, 0)))
        return replace(self, counts=np.pad(self.counts, extra), means=means, points=points)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"source_{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "SourceStats":
        return cls(**{field.name: np.array(arrays[f"source_{field.name}"]) for field in fields(cls)})


def tempered(row: np.ndarray) -> np.ndarray:
    """Return a feature's signed square root at unit length, so that a few large activations do not decide likeness."""
    sizes = np.abs(row)
    return np.copysign(np.sqrt(sizes / max(float(np.add.reduce(sizes)), 1e-30)), row)


def random_directions(width: int) -> np.ndarray:
    """Return float32 (directions, width), the same on every machine: RandomState's stream never changes."""
    if width <= DIRECTIONS:
        return np.eye(width, dtype=np.float32)
    signs = np.sign(np.random.RandomState(0).random_sample((DIRECTIONS, width)) - 0.5)
    return (signs / DIRECTIONS**0.5).astype(np.float32)


def _class_means(rows: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(counts), rows.shape[1]))
    np.add.at(sums, labels, rows)
    return sums / np.maximum(counts, 1)[:, None]


def _whitening(residuals: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Keep the directions that part the classes, then those that vary most, and even out the variation in a class."""
    width = residuals.shape[1]
    residuals = residuals / np.sqrt(len(residuals))
    between = centres - centres.mean(0)
    # The faint random rows fill the directions that a small sample leaves open.
    spread = np.concatenate([10 * between, residuals, 1e-4 * random_directions(width)])
    if len(spread) < width:
        basis = np.linalg.eigh(spread @ spread.T)[1][:, -DIRECTIONS:].T @ spread
        basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    else:
        basis = np.linalg.eigh(spread.T @ spread)[1][:, -DIRECTIONS:].T
    within = residuals @ basis.T
    variances, axes = np.linalg.eigh(within.T @ within)
    # Shrinking halfway to a sphere keeps a sample with fewer rows than features from inventing quiet directions.
    shrinkage = (residuals**2).sum() / width + 1e-8
    return axes.T @ basis / np.sqrt(variances + shrinkage)[:, None]
