"""The running averages that the guarded adjuster keeps of one camera."""

import math
from typing import NamedTuple

import numpy as np

from t3a.adjusters.damage import Arrays, take

_NOT_NEGATIVE = ("learned", "mix", "variances", "lead", "step", "pairs", "earlier")


class History(NamedTuple):
    """A step replaces it, and never writes to its arrays."""

    learned: int  # frames that were no repeats, since the view last changed
    shift: np.ndarray  # float32 (width,): how far this camera's frames lie from the source's of the same classes
    recent_shift: np.ndarray  # the same, of its recent frames alone
    mix: np.ndarray  # (classes,): the share of its frames that were learned as each
    means: np.ndarray  # (classes,): of the recent frames' cosines to each of the source's classes
    variances: np.ndarray  # (classes,): of the same
    lead: float  # the mean lead of the head's top logit, which is the margin where there are no source statistics
    step: float  # the usual cosine distance from a frame to the last
    coherence: float  # the mean cosine of a frame to the last, without the shift, where no pause parts them
    pairs: int  # how many pairs of frames that average has taken
    visit: np.ndarray  # (classes,): the fading sum of the scores of the visit's frames
    earlier: float  # how many frames that sum is worth
    last: np.ndarray  # float32 (width,): the point of the last frame that was learned
    time: float  # the last frame's capture time, or NaN

    @classmethod
    def start(cls, classes: int, width: int) -> "History":
        point, zeros = np.zeros(width, np.float32), np.zeros(classes)
        return cls(0, point, point, zeros, zeros, zeros + 1 / width, 0.0, 0.5, 0.0, 0, zeros, 0.0, point, math.nan)

    def state(self) -> dict[str, np.ndarray]:
        named = zip(self._fields, self, strict=True)
        return {f"history_{name}": np.asarray(one, np.int64 if isinstance(one, int) else None) for name, one in named}

    def restored(self, arrays: Arrays) -> "History":
        """Return the history in `arrays`, which must have the types and shapes of this one."""
        values = {}
        for name, (key, like) in zip(self._fields, self.state().items(), strict=True):
            within = (0, math.inf) if name in _NOT_NEGATIVE else None
            array = take(arrays, key, like.dtype.type, *like.shape, within=within, finite=name != "time")
            values[name] = array if array.ndim else array.item()
        return History(**values)  # type: ignore[arg-type]
