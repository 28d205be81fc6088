"""Skips frames in which nothing has moved."""

import numpy as np
from PIL import Image

SIDE = 64  # of the grid that is compared; averaging down to it removes a sensor's noise
STEP = 16  # levels out of 255 by which a cell must change


class MotionGate:
    """Compares with the last frame that passed, so that a slow animal adds up to a change."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._last: np.ndarray | None = None

    def passes(self, pixels: np.ndarray) -> bool:
        """`pixels` is uint8 (height, width, 3), already cropped, so a clock in the info bar is not motion."""
        grid = np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BOX), np.int16)
        if self._last is not None and (np.abs(grid - self._last).max(2) > STEP).mean() < self._share:
            return False
        self._last = grid
        return True
