"""A frame of any kind, resized for the featurizer, with the thumbnail that the store keeps of it."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from t3a.base.errors import FrameError
from t3a.media.box import WHOLE, Box
from t3a.media.crop import Crop
from t3a.media.decode import MAX_PIXELS, TOO_LARGE, Decoded, decode, file_content
from t3a.media.fit import Fit

Frame = np.ndarray | Image.Image | bytes | bytearray | memoryview | str | os.PathLike

THUMBNAIL_SIDE = 160
THUMBNAIL_QUALITY = 60
MARGIN = 1.2  # the side of what is looked at, over the longer side of its box
FILTER = 3  # pixels of the model's input by which resizing reaches beyond a part
ENLARGED = 2  # how far a part may be enlarged, where that spares decoding again
SMALLEST_PART = 0.05  # of the picture's longer side


@dataclass(frozen=True)
class View:
    """What a model is shown in one look."""

    pixels: np.ndarray  # uint8 (height, width, 3), RGB, at the model's size
    width: int  # of that part of the upright frame, before resizing
    height: int
    fit: Fit

    def thumbnail(self) -> bytes:
        """Return a small JPEG of what the model saw, in its true proportions."""
        height, width = (self.height, self.width) if self.fit.resize == "stretch" else self.pixels.shape[:2]
        scale = min(THUMBNAIL_SIDE / max(width, height), 1)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        file = io.BytesIO()
        Image.fromarray(self.pixels).resize(size, Image.Resampling.BILINEAR).save(
            file, "JPEG", quality=THUMBNAIL_QUALITY
        )
        return file.getvalue()


@dataclass(frozen=True)
class Picture(View):
    """The view of all that the crop keeps of a frame, from which closer ones can be had."""

    decoded: Decoded  # at the scale that the whole needed
    original: Callable[..., Decoded]  # decodes again: see `decode` for `at_least` and `depth`
    fine: Decoded | None = None  # what `decoded` was reduced from, if that was kept: see `Fit.detail`

    @property
    def region(self) -> Box:
        return self.decoded.region

    def parts(self, boxes: Sequence[Box]) -> Iterator[View]:
        """Cut a square around each box from the original's pixels. It stays inside the picture, as a box need not."""
        fit = replace(self.fit, size=self.fit.part_size or self.fit.size)
        parts = [self._around(box.within(self.region).clipped()) for box in boxes]
        depth = max((part.y + (1 + FILTER / fit.size[0]) * part.height for part in parts), default=1)
        reduced, last = self.decoded.image.size != (self.width, self.height), (0, self.decoded)
        for part in parts:
            width, height = max(round(part.width * self.width), 1), max(round(part.height * self.height), 1)
            # Whole powers of two, as JPEG's are, so that the boxes of a frame can share a decoding.
            factor = 1 << max(min(height // fit.at_least[0], width // fit.at_least[1]).bit_length() - 1, 0)
            decoded = self.decoded
            if reduced and decoded.image.width < self.width // factor:
                enough = min(self.width // factor, fit.at_least[1] / (ENLARGED * part.width))
                if self.fine and self.fine.image.width >= enough:
                    decoded = self.fine
                else:
                    if last[0] != factor:
                        last = factor, self.original((self.height // factor, self.width // factor), depth=depth)
                    decoded = last[1]
            part = part._replace(y=part.y / decoded.depth, height=part.height / decoded.depth)
            yield View(fit(decoded.image, part), width, height, fit)

    def _around(self, box: Box) -> Box:
        side = MARGIN * max(box.width * self.width, box.height * self.height)
        side = max(side, SMALLEST_PART * max(self.width, self.height))
        width, height = min(side / self.width, 1), min(side / self.height, 1)
        x, y = box.x + (box.width - width) / 2, box.y + (box.height - height) / 2
        return Box(min(max(x, 0), 1 - width), min(max(y, 0), 1 - height), width, height)


def resize_reference(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """Resize to (height, width) as training does: antialiased bilinear, without keeping proportions."""
    return Fit(size)(image)


def prepare(
    frame: Frame,
    fit: Fit | tuple[int, int],
    *,
    color: str = "rgb",
    crop: Crop | None = None,
    at_least: tuple[int, int] = (0, 0),
) -> Picture:
    """Decode, crop and resize. Raises FrameError for a bad frame, and OSError for a file that cannot be read.

    A frame under twice the model's size gets exactly the reference pixels; a larger one is first reduced cheaply.
    A bare (height, width) is fitted as in training. `at_least` asks that the decoded picture cover a larger one.
    """
    fit = fit if isinstance(fit, Fit) else Fit(fit)
    if color not in ("rgb", "bgr"):
        raise FrameError(f"color is {color!r}; expected 'rgb' or 'bgr'")
    if isinstance(frame, str | os.PathLike):
        with file_content(frame) as content:
            return prepare(content, fit, crop=crop, at_least=at_least)
    if isinstance(frame, bytearray | memoryview):
        frame = bytes(frame)
    elif not isinstance(frame, bytes | Image.Image | np.ndarray):
        raise FrameError(
            f"the frame is of type {type(frame).__name__}; "
            "expected a uint8 array, a Pillow image, encoded bytes or a path"
        )
    if isinstance(frame, np.ndarray):
        original = partial(_from_array, frame, color=color, crop=crop)
    else:
        original = partial(decode, frame, crop=crop)
    if fit.detail > 0 and isinstance(frame, bytes) and not any(at_least):
        fine = original((fit.detail * fit.size[0], fit.detail * fit.size[1]))
        factor = max(min(fine.image.height // fit.at_least[0], fine.image.width // fit.at_least[1]), 1)
        decoded = replace(fine, image=fine.image.reduce(factor))
        return Picture(fit(decoded.image), fine.width, fine.height, fit, decoded, original, fine)
    decoded = original((max(fit.at_least[0], at_least[0]), max(fit.at_least[1], at_least[1])))
    return Picture(fit(decoded.image), decoded.width, decoded.height, fit, decoded, original)


def _from_array(
    frame: np.ndarray, at_least: tuple[int, int], color: str, crop: Crop | None, depth: float = 1
) -> Decoded:
    if frame.dtype != np.uint8:
        raise FrameError(f"the frame's dtype is {frame.dtype}; expected uint8, with values from 0 to 255")
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,)) or not frame.size:
        raise FrameError(f"the frame's shape is {frame.shape}; expected (height, width, 3) or (height, width)")
    height, width = frame.shape[:2]
    if height * width > MAX_PIXELS:
        raise FrameError(TOO_LARGE)
    region = crop.region(width, height) if crop else WHOLE
    if crop:
        left, top, right, bottom = crop.box(width, height)
        frame = frame[top:bottom, left:right]
        height, width = frame.shape[:2]
    frame = _halved(frame[..., 0] if frame.shape[2:] == (1,) else frame, at_least)
    if frame.ndim == 2:
        image = Image.fromarray(frame).convert("RGB")
    else:  # Pillow swaps the channels while it copies them in
        image = Image.frombuffer("RGB", frame.shape[1::-1], np.ascontiguousarray(frame), "raw", color.upper(), 0, 1)
    return Decoded(image, width, height, region)


def _halved(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Average 2 x 2 blocks while the frame still covers `size`: what a JPEG's scaled decoding does for a file."""
    while frame.shape[0] >= 2 * size[0] and frame.shape[1] >= 2 * size[1]:
        import cv2

        height, width = frame.shape[0] // 2, frame.shape[1] // 2
        frame = cv2.resize(frame[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return frame
