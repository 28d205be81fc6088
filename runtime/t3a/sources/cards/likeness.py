"""What stored thumbnails tell of a file for which there is no digest to compare: one of format 1, or half a clip."""

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image

Thumbnails = Mapping[int | None, bytes]  # by the frame's number


def same_frames(stored: Thumbnails, now: Thumbnails, *, broken: bool) -> bool:
    """Whether the frames that both have are alike to the byte. The last before a break may be garbled."""
    shared = [number for number in now if stored.get(number)]
    return all(stored[number] == now[number] for number in (shared[:-1] if broken else shared))


def ends_flat(thumbnail: bytes) -> bool:
    """Zeros in place of a JPEG's end decode to one colour."""
    return bool(np.asarray(Image.open(io.BytesIO(thumbnail)).convert("L"))[-4:].std(axis=1).max() < 1)


def is_mended(stored: bytes, now: bytes) -> bool:
    """Whether a picture that ended flat no longer does. Another size means another crop, which proves nothing."""
    return Image.open(io.BytesIO(stored)).size == Image.open(io.BytesIO(now)).size and not ends_flat(now)
