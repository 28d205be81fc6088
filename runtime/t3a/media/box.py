"""A part of a picture, and what a detector says of one."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from t3a.base.names import match

SLACK = 0.1  # by which a box may stick out of its picture, before it is taken to be in other units


class Box(NamedTuple):
    """Shares of the whole upright picture, from its top left."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def checked(cls, values: Iterable[Any]) -> "Box":
        """From four numbers that someone else wrote. Raises ValueError or TypeError unless they are shares."""
        box = cls(*map(float, values))
        spans = (box.x, box.x + box.width), (box.y, box.y + box.height)
        if not all(-SLACK <= start <= min(end, 1) and end <= 1 + SLACK for start, end in spans):
            raise ValueError(
                f"a box is {list(box)}; expected x, y, width and height as shares of the picture, from 0 to 1"
            )
        return box if all(start >= 0 and end <= 1 for start, end in spans) else box.clipped()

    def within(self, region: "Box") -> "Box":
        """The same place, in shares of `region`."""
        across, down = region.width, region.height
        return Box((self.x - region.x) / across, (self.y - region.y) / down, self.width / across, self.height / down)

    def out_of(self, region: "Box") -> "Box":
        """The inverse of `within`."""
        across, down = region.width, region.height
        return Box(region.x + self.x * across, region.y + self.y * down, self.width * across, self.height * down)

    def clipped(self) -> "Box":
        """What lies inside the picture."""
        left, top, right, bottom = (
            min(max(edge, 0.0), 1.0) for edge in (self.x, self.y, self.x + self.width, self.y + self.height)
        )
        return Box(left, top, right - left, bottom - top)


class Species(NamedTuple):
    """What another tool's classifier takes an animal for."""

    name: str
    score: float
    scientific: str = ""

    def among(self, classes: tuple[str, ...]) -> str:
        """Return the class that has either of its names or, if there is none, its own name."""
        return _spelled(self.name, self.scientific, classes)


@lru_cache(maxsize=4096)
def _spelled(name: str, scientific: str, classes: tuple[str, ...]) -> str:
    # No looser than this: a raccoon dog is no dog, and a clouded leopard no leopard.
    return match(name, classes) or match(scientific, classes) or match(name.removeprefix("domestic "), classes) or name


class Detection(NamedTuple):
    box: Box
    role: str = "animal"  # or "person" or "vehicle"
    score: float = 1.0  # the detector's confidence
    species: tuple[Species, ...] = ()  # of an animal, the likeliest first; their scores add up to 1 at most


WHOLE = Box(0.0, 0.0, 1.0, 1.0)
