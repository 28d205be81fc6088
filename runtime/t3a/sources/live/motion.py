"""Skips frames in which nothing has moved."""

import numpy as np
from PIL import Image

from t3a.domain.visits import PATIENCE, VisitRules

SIDE = 64  # of the grid that is compared; averaging down to it removes a sensor's noise
STEP = 16  # levels out of 255 by which a cell must change
REST = 30.0  # seconds after which a frame passes anyway, or half of a visit's gap if that is less


class MotionGate:
    """Compares with the last frame that passed, so that a slow animal adds up to a change.

    After a change it passes enough frames to show what has come of it, since no visit ends on fewer.
    """

    def __init__(self, share: float, rules: VisitRules) -> None:
        self._share, self._lasting, self._rest = share, PATIENCE * rules.lasting, min(REST, rules.gap / 2)
        self._last: np.ndarray | None = None
        self._owed, self._passed = 0, 0.0  # frames that pass anyway; when the last one did

    def unsettle(self) -> None:
        self._owed = self._lasting

    def passes(self, pixels: np.ndarray, seconds: float) -> bool:
        """`pixels` is uint8 (height, width, 3), already cropped, so a clock in the info bar is not motion."""
        grid = np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BOX), np.int16)
        if self._last is None or (np.abs(grid - self._last).max(2) > STEP).mean() >= self._share:
            self.unsettle()
        elif self._owed:
            self._owed -= 1
        elif abs(seconds - self._passed) < self._rest:
            return False
        self._last, self._passed = grid, seconds
        return True
