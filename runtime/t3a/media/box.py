"""A part of a picture, and what a detector says of one."""

from typing import NamedTuple


class Box(NamedTuple):
    """Shares of the whole upright picture, from its top left."""

    x: float
    y: float
    width: float
    height: float


class Detection(NamedTuple):
    box: Box
    role: str = "animal"  # or "person" or "vehicle"
    score: float = 1.0  # the detector's confidence


WHOLE = Box(0.0, 0.0, 1.0, 1.0)
