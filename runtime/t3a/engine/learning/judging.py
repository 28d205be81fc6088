"""Old against new, on what neither has learned from."""

from dataclasses import dataclass

import numpy as np

CHANCE = 1.645  # standard errors that chance exceeds one time in twenty
SOURCE_LOSS = (0.01, 0.05)  # that is always borne, and that no gain on the reviews makes up for


@dataclass(frozen=True)
class Comparison:
    """Shares are from 0 to 1."""

    count: int
    old: float
    new: float
    error: float  # the standard error of their difference, if neither were better

    @classmethod
    def of(cls, old: np.ndarray, new: np.ndarray) -> "Comparison | None":
        """Takes how right each model was on each example, from 0 to 1."""
        if not len(old):
            return None
        old, new = old.astype(float), new.astype(float)
        return cls(len(old), float(old.mean()), float(new.mean()), float(np.linalg.norm(new - old)) / len(old))

    @property
    def gain(self) -> float:
        return self.new - self.old

    def lost(self, more_than: float = 0.0) -> bool:
        return -self.gain > max(more_than, CHANCE * self.error)


def why_worse(reviews: Comparison | None, source: Comparison | None) -> str | None:
    """A head that serves new cameras or a new species may give up a little on the source's, but less than it gains."""
    if reviews and reviews.lost():
        return f"it loses {-100 * reviews.gain:.1f} points on reviewed visits"
    if source and source.lost(float(np.clip(reviews.gain if reviews else 0, *SOURCE_LOSS))):
        return f"it loses {-100 * source.gain:.1f} points on source validation rows"
    return None
