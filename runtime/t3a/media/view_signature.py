"""A tiny copy of a frame, and what it says of the camera's view. No model is involved."""

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

SIZE = 64, 48  # width, height
BANNER = 5  # rows at the top and at the bottom, where cameras print the time
PATTERN = SIZE[1] - 2 * BANNER, SIZE[0]
PLAY = 2  # pixels by which a view may slip, as it does when a card is changed
INNER = PATTERN[0] - 2 * PLAY, PATTERN[1] - 2 * PLAY
_LIGHT = np.log(np.arange(3 * 255 + 1) / 3 + 8)  # by thrice the grey; the offset keeps the noise of shadows down


class Sight(NamedTuple):
    level: float  # the grey, of 255, that a tenth of the picture exceeds
    detail: float  # the median contrast of a pixel with its surroundings, which exposure hardly changes
    coloured: bool  # infrared pictures are not
    pattern: bytes  # int8 PATTERN: that contrast, scaled to be as strong in every part


def glance_of(image: Image.Image) -> np.ndarray:
    """Return uint8 (48, 64, 3) of an RGB image. Sixteen samples for each pixel cost the same at any size."""
    return np.asarray(image.resize((4 * SIZE[0], 4 * SIZE[1]), Image.Resampling.NEAREST).reduce(4))


def sight_of(glance: np.ndarray) -> Sight:
    red, green, blue = planes = glance[BANNER:-BANNER].transpose(2, 0, 1).astype(np.int16, order="C")
    thrice = red + green + blue  # the grey
    light = _LIGHT[thrice]
    contrast = light - _blurred(light, 5)
    sizes = np.abs(contrast)
    pattern = 32 * contrast / (_blurred(sizes, 9) + 0.004)
    return Sight(
        _quantile(thrice, 0.9) / 3,
        _quantile(sizes, 0.5),
        bool(2 * np.count_nonzero(np.abs(3 * planes - thrice) > 1) > planes.size),
        np.rint(pattern).clip(-127, 127).astype(np.int8).tobytes(),
    )


def resembles(sight: Sight, others: Iterable[Sight], least: float) -> bool:
    """Whether its pattern has a correlation of `least` with any of theirs."""
    if not (others := sorted(others, key=lambda other: abs(other.level - sight.level))):
        return False
    # Patterns are whole numbers, so every sum is exact. The one in the most similar light is nearly always enough.
    own, nearest = _inner([sight, others[0]])
    if own.dot(nearest) > least * math.sqrt(own.dot(own) * nearest.dot(nearest)):
        return True
    known = _inner(others)
    slipped = sliding_window_view(np.frombuffer(sight.pattern, np.int8).reshape(PATTERN), INNER)
    squares = np.einsum("ij,ij->i", known, known)
    for places in (own, slipped):
        rows = places.reshape(-1, len(own)).astype(np.float64)
        if (rows @ known.T > least * np.sqrt(np.outer(np.einsum("ij,ij->i", rows, rows), squares))).any():
            return True
    return False


def _inner(sights: list[Sight]) -> np.ndarray:
    patterns = np.frombuffer(b"".join(sight.pattern for sight in sights), np.int8).reshape(-1, *PATTERN)
    return patterns[:, PLAY:-PLAY, PLAY:-PLAY].astype(np.float64).reshape(len(sights), -1)


def _quantile(values: np.ndarray, share: float) -> float:
    """NumPy's, at a fifth of the cost."""
    place = share * (values.size - 1)
    low, high = np.sort(values, None)[int(place) : int(place) + 2].tolist()
    return low + (high - low) * (place % 1)


def _blurred(plane: np.ndarray, side: int) -> np.ndarray:
    return _means(PATTERN[0], side) @ plane @ _means(PATTERN[1], side).T


@cache
def _means(length: int, side: int) -> np.ndarray:
    """Return the matrix that averages `side` neighbours, with the edges continued."""
    neighbours = (np.arange(length)[:, None] + np.arange(side) - side // 2).clip(0, length - 1)
    return np.eye(length)[neighbours].mean(1)
