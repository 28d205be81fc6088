"""The picture that stands in for a live frame's original, which nobody else keeps."""

import io
import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from t3a.media.crop import SIDES, Crop
from t3a.media.decode import decode

KEPT_SIDE = 1280  # at most; so a second look at a sixth of the picture still has about the pixels that a model takes
KEPT_QUALITY = 85


class Kept(NamedTuple):
    jpeg: bytes  # all of the upright frame, so that boxes mean the same as on an original
    crop: str | None  # the camera's at the time, in per cent, since the picture may have been scaled


def kept_of(frame: np.ndarray | bytes, crop: Crop | None) -> Kept:
    """`frame` is RGB uint8 (height, width, 3), or a file's bytes. It is scaled by a whole factor, which is quick."""
    if isinstance(frame, bytes):
        decoded = decode(frame, (KEPT_SIDE // 2, KEPT_SIDE // 2))
        image, width, height = decoded.image, decoded.width, decoded.height
    else:
        image, (height, width) = Image.fromarray(frame), frame.shape[:2]
    file = io.BytesIO()
    image.reduce(math.ceil(max(image.size) / KEPT_SIDE)).save(file, "JPEG", quality=KEPT_QUALITY)
    if crop is None:
        return Kept(file.getvalue(), None)
    left, top, right, bottom = crop.box(width, height)
    shares = left / width, top / height, 1 - right / width, 1 - bottom / height
    return Kept(file.getvalue(), ",".join(f"{side}={share:.3%}" for side, share in zip(SIDES, shares, strict=True)))
