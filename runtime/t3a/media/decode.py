"""Stills to upright 8-bit RGB, or to an error that says what is wrong with them."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from t3a.base.errors import FrameError, T3AError
from t3a.media import heif, jpeg
from t3a.media.box import WHOLE, Box
from t3a.media.crop import Crop

# By Pillow's names. Not all that it reads: it would hand EPS to Ghostscript, and take a raw file's preview for a TIFF.
FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm", ".pnm"),
    **({"AVIF": (".avif",)} if find_spec("PIL._avif") else {}),
}
HEIC_SUFFIXES = (".heic", ".heif", ".hif")
HEIC_FIX = "To read HEIC, install t3a's extra [heic]."
IMAGE_SUFFIXES = frozenset(chain(*FORMATS.values(), HEIC_SUFFIXES if find_spec("pillow_heif") else ()))
MAX_PIXELS = 170_000_000
MAX_BYTES = 1 << 30
LARGE_BYTES = 64 << 20  # a picture above this, as a file or at four bytes a pixel, waits for any other such
BAND_PIXELS = 1 << 20
BLOCK_ROWS = 16  # of a JPEG's blocks; a block's colours depend on the next one's

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)
TOO_LARGE = f"the picture is above the limit of {MAX_PIXELS // 10**6} megapixels; scale it down first"

_LARGE = threading.RLock()


@dataclass(frozen=True)
class Decoded:
    image: Image.Image  # upright RGB, cropped, perhaps decoded at a reduced scale
    width: int  # at full scale
    height: int
    region: Box = WHOLE  # what the crop keeps
    depth: float = 1.0  # the share of that, from its top, that `image` holds


class _Whole(io.BytesIO):
    """Refuses to be read past its end, where Pillow would pad half a picture if a host set LOAD_TRUNCATED_IMAGES."""

    def __init__(self, content: bytes, fault: str) -> None:
        super().__init__(content)
        self._fault = fault

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size and not data:
            raise FrameError(self._fault)
        return data


def _turn(size: int) -> AbstractContextManager[object]:
    if size <= LARGE_BYTES:
        return nullcontext()
    Image.core.set_block_size(LARGE_BYTES)  # glibc would keep smaller blocks, once freed, for each thread apart
    return _LARGE


@contextmanager
def file_content(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """Lend a still's bytes. Raises OSError when they cannot be read, which may pass, unlike a fault in them."""
    if (size := Path(path).stat().st_size) > MAX_BYTES:
        raise FrameError(f"the file is above the limit of {MAX_BYTES >> 30} GiB for a still")
    with _turn(size):
        yield Path(path).read_bytes()


def open_rgb(path: str | os.PathLike[str]) -> Image.Image:
    """Decode a still in full: what training sees."""
    with file_content(path) as content:
        return decode(content).image


@contextmanager
def _named_faults() -> Iterator[None]:
    try:
        yield
    except (T3AError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise FrameError("the file is not a JPEG, PNG, TIFF, WebP or BMP picture, or its header is damaged") from None
    except Image.DecompressionBombError:
        raise FrameError(TOO_LARGE) from None
    except Exception as error:  # Pillow's decoders raise many types on damaged data
        raise FrameError(f"the picture is damaged or truncated: {error}") from error


def decode(
    source: bytes | Image.Image, at_least: tuple[int, int] | None = None, crop: Crop | None = None, depth: float = 1.0
) -> Decoded:
    """Decode a still. With `at_least` (height, width), a JPEG or a large picture comes at a scale that covers it.

    A JPEG that has been decoded whole before may stop once it has the top `depth` of what the crop keeps.
    """
    if not source:
        raise FrameError("the file is empty")
    with _named_faults(), ExitStack() as turn:
        # A caller's own image is never drafted, because that would change it.
        image, at_least = (_open(source), at_least) if isinstance(source, bytes) else (source, None)
        if image.width * image.height > MAX_PIXELS:
            raise FrameError(TOO_LARGE)
        if not image.width * image.height:
            raise FrameError("the picture has no pixels")
        scalable = image.format in ("JPEG", "MPO")
        if not scalable or not at_least or "progressive" in image.info:  # whose coefficients are all kept
            turn.enter_context(_turn(4 * image.width * image.height))
        if not scalable:
            image.load()  # first, because this turns a TIFF upright and finds a PNG's late EXIF
        orientation = _orientation(image)
        order = -1 if orientation in SIDEWAYS else 1
        width, height = image.size[::order]
        left, top, right, bottom = crop.box(width, height) if crop else (0, 0, width, height)
        rows, wanted = height, BLOCK_ROWS * (math.ceil((top + depth * (bottom - top)) / BLOCK_ROWS) + 1)
        if scalable and isinstance(source, bytes) and orientation not in TURNS and depth < 1 and wanted < height:
            image = _open(jpeg.first_rows(source, wanted))
            rows = image.height
        if at_least:
            needed = math.ceil(at_least[1] * width / (right - left)), math.ceil(at_least[0] * rows / (bottom - top))
            needed = needed[::order][0], needed[::order][1]
            image.draft(None, needed)
            if (size := 4 * image.width * image.height) > LARGE_BYTES:
                turn.enter_context(_turn(size))
                image = _reduced(image, needed)
        image.load()
        image = _as_rgb(image)
        if orientation in TURNS:
            image = image.transpose(TURNS[orientation])
    if crop:  # at a reduced scale, a pixel that is partly margin goes too
        across, down = image.width / width, image.height / rows
        x, y = min(math.ceil(left * across), image.width - 1), min(math.ceil(top * down), image.height - 1)
        image = image.crop((x, y, max(int(right * across), x + 1), max(int(min(bottom, rows) * down), y + 1)))
    region = crop.region(width, height) if crop else WHOLE
    return Decoded(image, right - left, bottom - top, region, (min(bottom, rows) - top) / (bottom - top))


def _open(content: bytes) -> Image.Image:
    fault = "the file is truncated"
    if content.startswith(jpeg.START):
        if (sound := jpeg.before_zeros(content)) < len(content):
            fault = f"the file is damaged: after {sound:,} bytes, zeros take the place of the picture"
        if sound < len(content) or not content.endswith(jpeg.END):
            content = content[:sound] + jpeg.LOOKAHEAD
    return open_header(_Whole(content, fault))


def open_header(file: BinaryIO) -> Image.Image:
    """Tell a still's kind by its content, and leave its pixels for later."""
    start, formats = file.read(12), list(FORMATS)
    if start[4:8] == heif.MARK and ".heic" in IMAGE_SUFFIXES:
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats.append("HEIF")
    elif start[4:11] == heif.MARK + b"hei":
        raise FrameError(f"the picture is HEIC. {HEIC_FIX}")
    return Image.open(file, formats=formats)


def _reduced(image: Image.Image, needed: tuple[int, int]) -> Image.Image:
    """Average blocks of pixels, to no less than twice the size needed. Bands spare a second copy of the whole."""
    if (factor := min(image.width // needed[0], image.height // needed[1]) // 2) < 2:
        return image
    small = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    rows = factor * math.ceil(BAND_PIXELS / image.width / factor)
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        small.paste(_as_rgb(band).reduce(factor), (0, top // factor))
    return small


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged EXIF, in any of its ways, does not spoil the picture
        return 1


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "F":
        raise FrameError("the picture holds floating-point values, whose range is unknown; save it with 8 or 16 bits")
    elif image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")
