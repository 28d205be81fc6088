"""Margins to cut off a picture, such as a camera's info bar."""

import re
from dataclasses import dataclass

from t3a.base.errors import FrameError, InputError
from t3a.media.box import Box

SIDES = ("left", "top", "right", "bottom")
MARGIN = re.compile(rf"\s*({'|'.join(SIDES)})\s*[=:]\s*(?:(\d+(?:\.\d+)?)\s*%|(\d+)\s*(?:px)?)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Crop:
    """Each margin is (pixels, fraction of the picture), in the order of `SIDES`, on the upright picture."""

    text: str
    margins: tuple[tuple[int, float], ...]

    @classmethod
    def parse(cls, text: str | None) -> "Crop | None":
        """Read `bottom=8%` or `top=32,bottom=64` (pixels). None and `none` mean no crop."""
        if text is None or str(text).strip().lower() == "none":
            return None
        margins = {}
        for part in str(text).split(","):
            match = MARGIN.fullmatch(part)
            if not match or match[1].lower() in margins:
                raise InputError(
                    f"crop is {text!r}; expected the margins to cut off, each side once, in per cent or pixels, "
                    "such as 'bottom=8%' or 'top=32,bottom=64'"
                )
            margins[match[1].lower()] = (int(match[3] or 0), float(match[2] or 0) / 100)
        left, top, right, bottom = ordered = tuple(margins.get(side, (0, 0.0)) for side in SIDES)
        if max(left[1] + right[1], top[1] + bottom[1]) >= 1:
            raise InputError(f"crop {text!r} leaves nothing of the picture; give the margins to cut off")
        return cls(text, ordered)

    def box(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Return what is kept of a picture of this size, as (left, top, right, bottom) in pixels."""
        left, top, right, bottom = (
            pixels + round(fraction * extent)
            for (pixels, fraction), extent in zip(self.margins, (width, height) * 2, strict=True)
        )
        if left + right >= width or top + bottom >= height:
            raise FrameError(f"crop {self.text!r} leaves nothing of a {width} x {height} picture; use smaller margins")
        return left, top, width - right, height - bottom

    def region(self, width: int, height: int) -> Box:
        """The same in shares."""
        left, top, right, bottom = self.box(width, height)
        return Box(left / width, top / height, (right - left) / width, (bottom - top) / height)
