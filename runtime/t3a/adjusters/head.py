"""The linear head that a model was trained with. Every camera's adjuster shares one."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from t3a.adjusters.products import row_by_row
from t3a.adjusters.source_stats import SourceStats, random_directions
from t3a.adjusters.space import ComparisonSpace, project
from t3a.base.errors import FrameError, InputError

LARGEST_FEATURE = 1e15  # beyond this, a squared length overflows float32


class Head:
    """A weight (classes, d) and a bias (classes,).

    `source` describes the labelled source features. `empty` is the index of the class that means "nothing there".
    """

    def __init__(
        self, weight: ArrayLike, bias: ArrayLike, source: SourceStats | None = None, empty: int | None = None
    ) -> None:
        self.weight = np.array(weight, np.float32, order="C")
        self.bias = np.array(bias, np.float32)
        if self.weight.ndim != 2 or not self.weight.size or self.bias.shape != self.weight.shape[:1]:
            raise InputError(
                f"the weight is {self.weight.shape} and the bias {self.bias.shape}; "
                "expected (classes, features) and (classes,)"
            )
        if not (np.isfinite(self.weight).all() and np.isfinite(self.bias).all()):
            raise InputError("the head holds NaN or infinity; expected finite numbers. Did training diverge?")
        self.weight.flags.writeable = self.bias.flags.writeable = False
        classes, width = self.weight.shape
        if empty is not None and empty not in range(classes):
            raise InputError(f"empty is {empty!r}; expected None or a class index from 0 to {classes - 1}")
        if source is not None and (len(source.means) > classes or source.means.shape[1] != width):
            raise InputError(
                f"the source statistics have {len(source.means)} classes and {source.means.shape[1]} features, but "
                f"the head has {classes} and {width}. Fit them on this model's own features"
            )
        self.source = None if source is None else source.padded(classes)
        self.empty = None if empty is None else int(empty)

    def rows(self, features: ArrayLike) -> np.ndarray:
        """Return features as contiguous float32 (n, d), or raise FrameError."""
        width = self.weight.shape[1]
        try:
            array = np.asarray(features)
        except ValueError as error:
            raise FrameError(f"features have rows of unequal length; expected (n, {width})") from error
        if array.dtype.kind not in "fiu":
            raise FrameError(f"features have type {array.dtype}; expected real numbers, such as float32")
        if array.ndim != 2 or array.shape[1] != width:
            hint = "Pass one frame as features[None]" if array.shape == (width,) else "Use this model's featurizer"
            raise FrameError(f"features have shape {array.shape}; expected (n, {width}). {hint}")
        if array.size and not float(np.abs(array).max()) < LARGEST_FEATURE:
            raise FrameError(
                f"features hold {np.abs(array).max()}; expected finite numbers of ordinary size. "
                "If the featurizer runs at fp16, try fp32"
            )
        return np.ascontiguousarray(array, np.float32)

    def logits(self, features: ArrayLike) -> np.ndarray:
        """Return float32 (n, classes). A row's logits do not depend on the rows beside it, to the last bit."""
        logits = row_by_row(self.weight, self.rows(features)) + self.bias
        if not np.isfinite(logits).all():
            raise FrameError("the head's logits overflow on these features; expected this model's own features")
        return logits

    @cached_property
    def own_logits(self) -> np.ndarray:
        """What the head makes of its own weight rows, which are T3A's first supports."""
        return self.logits(self.weight)

    @cached_property
    def space(self) -> ComparisonSpace:
        return ComparisonSpace(self.weight, self.bias, self.source, self._axes)

    @cached_property
    def _axes(self) -> np.ndarray:
        return random_directions(self.weight.shape[1]) if self.source is None else self.source.whitening

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"weight": self.weight, "bias": self.bias}
        if self.empty is not None:
            arrays["empty"] = np.array(self.empty, np.int64)
        return arrays if self.source is None else arrays | self.source.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Head":
        source = SourceStats.from_arrays(arrays) if "source_means" in arrays else None
        return cls(arrays["weight"], arrays["bias"], source, arrays["empty"].item() if "empty" in arrays else None)


class HeadOutput(NamedTuple):
    """All that a step makes of a feature without a camera's state, and so can be made on any thread or machine."""

    logits: np.ndarray  # float32 (classes,): the head's
    projection: np.ndarray  # float32 (width,): on the axes of its comparison space


def head_output(head: Head, feature: np.ndarray) -> HeadOutput:
    """Takes float32 (d,). Raises FrameError if it cannot be used."""
    return HeadOutput(head.logits(feature[None])[0], project(head._axes, np.ascontiguousarray(feature, np.float32)))
