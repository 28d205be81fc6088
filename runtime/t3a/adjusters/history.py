"""The running averages that the guarded adjuster keeps of one camera."""

import math
from typing import Any, NamedTuple

import numpy as np

from t3a.adjusters.damage import ROUNDING, Arrays, require, take


class History(NamedTuple):
    """A step replaces it, and never writes to its arrays."""

    learned: int  # frames so far that were no repeats
    shift: np.ndarray  # float32 (width,): how far this camera's frames lie from the source's
    bias: np.ndarray  # (classes,): the same, in the head's logits
    mix: np.ndarray  # (classes,): the decayed sum of the beliefs about learned frames
    lead: float  # the mean lead of the head's top logit, which is the margin where there are no source statistics
    step: float  # the usual cosine distance from a frame to the last
    coherence: float  # how much more a frame resembles the last than it does the supports
    pairs: float  # how many pairs of frames that average holds
    visit: np.ndarray  # (classes,): the decayed sum of the beliefs about the last frames
    visit_start: int  # how many supports had been admitted when the visit began
    last: np.ndarray  # float32 (width,): the point of the last frame that was learned
    time: float  # the last frame's capture time, or NaN

    @classmethod
    def start(cls, classes: int, width: int, coherence: float) -> "History":
        point, shares = np.zeros(width, np.float32), np.zeros(classes)
        return cls(0, point, shares, shares, 0.0, 0.5, coherence, 0.0, shares, 0, point, math.nan)

    def state(self) -> dict[str, np.ndarray]:
        types = {"learned": np.int64, "visit_start": np.int64, "shift": np.float32, "last": np.float32}
        return {
            f"history_{name}": np.asarray(getattr(self, name), types.get(name, np.float64)) for name in self._fields
        }

    def restored(self, arrays: Arrays) -> "History":
        """Return the history in `arrays`, which must have the shapes of this one."""
        ranges = dict.fromkeys(("learned", "mix", "lead", "pairs", "visit", "visit_start"), (0.0, math.inf))
        ranges |= {"step": (0, 2 + ROUNDING), "coherence": (-2 - ROUNDING, 2 + ROUNDING)}
        values: list[Any] = []
        for name, (key, like) in zip(self._fields, self.state().items(), strict=True):
            array = take(arrays, key, like.dtype.type, *like.shape, within=ranges.get(name), finite=name != "time")
            values.append(array if array.ndim else array.item())
        history = History(*values)
        require(history.mix.max() <= history.learned + ROUNDING, "history_mix exceeds history_learned")
        return history
