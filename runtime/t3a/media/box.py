"""A part of a picture, and what a detector says of one."""

from typing import NamedTuple


class Box(NamedTuple):
    """Shares of the whole upright picture, from its top left."""

    x: float
    y: float
    width: float
    height: float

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


class Detection(NamedTuple):
    box: Box
    role: str = "animal"  # or "person" or "vehicle"
    score: float = 1.0  # the detector's confidence


WHOLE = Box(0.0, 0.0, 1.0, 1.0)
