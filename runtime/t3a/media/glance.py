"""A tiny copy of a frame, and what it says of the camera's view. No model is involved."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

SIZE = 64, 48  # width, height
BANNER = 5  # rows at the top and at the bottom, where cameras print the time
PATTERN = SIZE[1] - 2 * BANNER, SIZE[0]
PLAY = 2  # pixels by which a view may slip, as it does when a card is changed


class Sight(NamedTuple):
    level: float  # the grey, of 255, that a tenth of the picture exceeds
    detail: float  # the median contrast of a pixel with its surroundings, which exposure hardly changes
    coloured: bool  # infrared pictures are not
    pattern: bytes  # int8 PATTERN: that contrast, scaled to be as strong in every part


def glance_of(image: Image.Image) -> np.ndarray:
    """Return uint8 (48, 64, 3) of an RGB image. Sixteen samples for each pixel cost the same at any size."""
    return np.asarray(image.resize((4 * SIZE[0], 4 * SIZE[1]), Image.Resampling.NEAREST).reduce(4))


def sight_of(glance: np.ndarray) -> Sight:
    pixels = glance[BANNER:-BANNER].astype(np.float64)
    grey = pixels.mean(2)
    light = np.log(grey + 8)  # the offset keeps the noise of shadows down
    contrast = light - _blurred(light, 5)
    pattern = contrast / (_blurred(np.abs(contrast), 9) + 0.004)
    return Sight(
        float(np.quantile(grey, 0.9)),
        float(np.median(np.abs(contrast))),
        bool(np.median(np.abs(pixels - grey[..., None])) > 0.5),
        (32 * pattern).round().clip(-127, 127).astype(np.int8).tobytes(),
    )


def resembles(sight: Sight, others: Iterable[Sight], least: float) -> bool:
    """Whether its pattern has a correlation of `least` with any of theirs."""
    inner = PATTERN[0] - 2 * PLAY, PATTERN[1] - 2 * PLAY
    patterns = np.frombuffer(b"".join(other.pattern for other in others), np.int8).reshape(-1, *PATTERN)
    known = patterns[:, PLAY:-PLAY, PLAY:-PLAY].reshape(-1, inner[0] * inner[1]).astype(np.float64)
    slipped = sliding_window_view(np.frombuffer(sight.pattern, np.int8).reshape(PATTERN), inner)
    for places in (slipped[PLAY, PLAY], slipped):  # the first is quicker, and nearly always enough
        rows = places.reshape(-1, known.shape[1]).astype(np.float64)  # of whole numbers, so every sum is exact
        if (rows @ known.T > least * np.sqrt(np.outer((rows**2).sum(1), (known**2).sum(1)))).any():
            return True
    return False


def _blurred(plane: np.ndarray, side: int) -> np.ndarray:
    sums = np.pad(plane, (side // 2 + 1, side // 2), "edge").cumsum(0).cumsum(1)
    return (sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]) / side**2
