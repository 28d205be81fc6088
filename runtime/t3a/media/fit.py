"""How a picture of any shape is made to fit a model's input."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from t3a.media.box import WHOLE, Box

RESIZES = ("stretch", "cover")
INTERPOLATIONS = ("bilinear", "bicubic", "lanczos", "nearest")


@dataclass(frozen=True)
class Fit:
    """Scale a picture to `size` divided by `crop_fraction`, and keep the centre. The defaults are training's."""

    size: tuple[int, int]  # height, width
    resize: str = "stretch"  # or "cover", which keeps the picture's proportions and cuts its longer side
    interpolation: str = "bilinear"
    crop_fraction: float = 1.0
    oversample: int = 1  # a large picture is reduced cheaply, but to no less than this many times the size needed
    part_size: tuple[int, int] | None = None  # of a closer look, where that is not `size`
    detail: int = 0  # unless 0, a file is decoded at this many times `size`, and again only for a very small part

    def __post_init__(self) -> None:
        for size in self.size, self.part_size or self.size:
            if len(size) != 2 or not all(isinstance(side, int) and side > 0 for side in size):
                raise ValueError(f"its size is {size}; expected two positive whole numbers")
        if self.resize not in RESIZES or self.interpolation not in INTERPOLATIONS:
            raise ValueError(
                f"it asks for {self.resize!r} resizing with {self.interpolation!r} interpolation; expected one of "
                f"{', '.join(RESIZES)}, with one of {', '.join(INTERPOLATIONS)}"
            )
        if not (0.1 <= self.crop_fraction <= 1 and self.oversample >= 1):
            raise ValueError(
                f"its crop fraction is {self.crop_fraction} and its oversampling {self.oversample}; "
                "expected 0.1 to 1, and 1 or more"
            )

    @property
    def at_least(self) -> tuple[int, int]:
        """The height and width that a cheaply reduced picture must still cover."""
        height, width = self._before_crop
        return self.oversample * height, self.oversample * width

    @property
    def _before_crop(self) -> tuple[int, int]:
        return int(self.size[0] / self.crop_fraction), int(self.size[1] / self.crop_fraction)

    def __call__(self, image: Image.Image, part: Box = WHOLE) -> np.ndarray:
        """Return uint8 (height, width, 3): torchvision's antialiased `Resize` of `part`, then its `CenterCrop`."""
        (height, width), (down, across) = self.size, self._before_crop
        x, y, wide, high = (share * side for share, side in zip(part, image.size * 2, strict=True))
        if self.resize == "cover":
            down, across = max(down, int(across * high // wide)), max(across, int(down * wide // high))
        left, top = round((across - width) / 2), round((down - height) / 2)
        # Only the centre is computed, so that a long strip costs no more than any other picture.
        box = (
            x + left * wide / across,
            y + top * high / down,
            min(x + (left + width) * wide / across, image.width),
            min(y + (top + height) * high / down, image.height),
        )
        return np.asarray(image.resize((width, height), Image.Resampling[self.interpolation.upper()], box))
