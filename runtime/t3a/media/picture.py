"""A frame of any kind, resized for the featurizer, with the thumbnail that the store keeps of it."""

import io
import os
from dataclasses import dataclass

import numpy as np
from PIL import Image

from t3a.errors import FrameError
from t3a.media.crop import Crop
from t3a.media.decode import MAX_PIXELS, TOO_LARGE, decode, file_content
from t3a.media.fit import Fit

Frame = np.ndarray | Image.Image | bytes | bytearray | memoryview | str | os.PathLike

THUMBNAIL_SIDE = 160
THUMBNAIL_QUALITY = 60


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # uint8 (height, width, 3), RGB, at the model's size
    width: int  # of what the crop keeps of the upright frame, before resizing
    height: int
    stretched: bool = True  # else `pixels` has true proportions, and shows only the centre

    def thumbnail(self) -> bytes:
        """Return a small JPEG of what the model saw, in its true proportions."""
        height, width = (self.height, self.width) if self.stretched else self.pixels.shape[:2]
        scale = min(THUMBNAIL_SIDE / max(width, height), 1)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        file = io.BytesIO()
        Image.fromarray(self.pixels).resize(size, Image.Resampling.BILINEAR).save(
            file, "JPEG", quality=THUMBNAIL_QUALITY
        )
        return file.getvalue()


def resize_reference(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """Resize to (height, width) as training does: antialiased bilinear, without keeping proportions."""
    return Fit(size)(image)


def prepare(frame: Frame, fit: Fit | tuple[int, int], *, color: str = "rgb", crop: Crop | None = None) -> Picture:
    """Decode, crop and resize. Raises FrameError for a bad frame, and OSError for a file that cannot be read.

    A frame under twice the model's size gets exactly the reference pixels; a larger one is first reduced cheaply.
    A bare (height, width) is fitted as in training.
    """
    fit = fit if isinstance(fit, Fit) else Fit(fit)
    if color not in ("rgb", "bgr"):
        raise FrameError(f"color is {color!r}; expected 'rgb' or 'bgr'")
    if isinstance(frame, np.ndarray):
        return _from_array(frame, fit, color, crop)
    if isinstance(frame, str | os.PathLike):
        with file_content(frame) as content:
            return prepare(content, fit, crop=crop)
    if isinstance(frame, bytearray | memoryview):
        frame = bytes(frame)
    elif not isinstance(frame, bytes | Image.Image):
        raise FrameError(
            f"the frame is of type {type(frame).__name__}; "
            "expected a uint8 array, a Pillow image, encoded bytes or a path"
        )
    decoded = decode(frame, fit.at_least, crop)
    return Picture(fit(decoded.image), decoded.width, decoded.height, fit.resize == "stretch")


def _from_array(frame: np.ndarray, fit: Fit, color: str, crop: Crop | None) -> Picture:
    if frame.dtype != np.uint8:
        raise FrameError(f"the frame's dtype is {frame.dtype}; expected uint8, with values from 0 to 255")
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,)) or not frame.size:
        raise FrameError(f"the frame's shape is {frame.shape}; expected (height, width, 3) or (height, width)")
    height, width = frame.shape[:2]
    if height * width > MAX_PIXELS:
        raise FrameError(TOO_LARGE)
    if crop:
        left, top, right, bottom = crop.box(width, height)
        frame = frame[top:bottom, left:right]
        height, width = frame.shape[:2]
    frame = _halved(frame[..., 0] if frame.shape[2:] == (1,) else frame, fit.at_least)
    if frame.ndim == 2:
        image = Image.fromarray(frame).convert("RGB")
    else:  # Pillow swaps the channels while it copies them in
        image = Image.frombuffer("RGB", frame.shape[1::-1], np.ascontiguousarray(frame), "raw", color.upper(), 0, 1)
    return Picture(fit(image), width, height, fit.resize == "stretch")


def _halved(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Average 2 x 2 blocks while the frame still covers `size`: what a JPEG's scaled decoding does for a file."""
    while frame.shape[0] >= 2 * size[0] and frame.shape[1] >= 2 * size[1]:
        import cv2

        height, width = frame.shape[0] // 2, frame.shape[1] // 2
        frame = cv2.resize(frame[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return frame
