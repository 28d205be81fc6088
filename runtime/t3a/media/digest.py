"""A digest of a file's coded picture alone, which no change to its metadata alters."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from PIL import TiffImagePlugin

from t3a.base.errors import FrameError
from t3a.media import heif, jpeg
from t3a.media.clips import video_packets
from t3a.media.walk import is_video

HEAD_BYTES = 8 << 10
HEAD = 8  # the characters at a digest's start that stand for those first bytes of the picture
PIECE = 64 << 10
PNG_CHUNKS = (b"IHDR", b"PLTE", b"IDAT")
WEBP_CHUNKS = (b"VP8 ", b"VP8L", b"ALPH", b"ANMF")
TIFF_LAYOUT = (256, 257, 258, 259, 262, 320)  # width, height, depth, compression, colour model, palette
TIFF_PARTS = ((273, 279), (324, 325))  # the offsets and lengths of strips, and of tiles


class Digest:
    """Its text begins with a `head`, by which most new files are told from all known ones without being read."""

    def __init__(self) -> None:
        self._head, self._whole = b"", hashlib.sha256()

    def add(self, piece: bytes) -> None:
        self._head += piece[: HEAD_BYTES - len(self._head)]
        self._whole.update(piece)

    def add_still(self, content: bytes) -> str:
        return self.of(_picture(io.BytesIO(content)))

    def of(self, pieces: Iterable[bytes], *, head: bool = False) -> str:
        with suppress(FrameError):  # a damaged clip is known by what comes before the damage
            for piece in pieces:
                self.add(piece)
                if head and len(self._head) == HEAD_BYTES:
                    break
        return self.text[:HEAD] if head else self.text

    @property
    def text(self) -> str:
        return hashlib.sha256(self._head).hexdigest()[:HEAD] + self._whole.hexdigest()[:20]


def file_digest(path: Path, *, head: bool = False) -> str:
    """With `head`, read only the picture's start, and return only the digest's."""
    if is_video(path.name):
        return Digest().of(video_packets(path), head=head)
    with path.open("rb") as file:
        return Digest().of(_picture(file), head=head)


def _picture(file: BinaryIO) -> Iterator[bytes]:
    """A BMP, GIF or PPM has no EXIF, so it counts whole, as does anything that is no picture."""
    size, _, start = file.seek(0, io.SEEK_END), file.seek(0), file.read(16)
    if start.startswith(jpeg.START):
        yield from jpeg.picture(file, PIECE)
        return
    spans: Iterable[tuple[int, int]] = [(0, size)]
    if start.startswith(b"\x89PNG"):
        spans = _chunks(file, png=True)
    elif start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        spans = _chunks(file, png=False)
    elif start[4:8] == heif.MARK and _inside(tiles := heif.picture_spans(file), size):
        spans = tiles
    elif start[:4] in TiffImagePlugin.PREFIXES and (tiff := _tiff(file, size)):
        layout, spans = tiff
        yield layout
    for offset, length in spans:
        file.seek(offset)
        while length and (piece := file.read(min(length, PIECE))):
            length -= len(piece)
            yield piece


def _chunks(file: BinaryIO, *, png: bool) -> Iterator[tuple[int, int]]:
    at = file.seek(8 if png else 12)
    while len(head := file.read(8)) == 8:
        kind = head[4:] if png else head[:4]
        length = int.from_bytes(head[:4], "big") if png else int.from_bytes(head[4:], "little")
        if kind == b"IEND" or not kind.strip().isalnum():
            return
        if kind in (PNG_CHUNKS if png else WEBP_CHUNKS):
            yield at + 8, length
        at = file.seek(at + 8 + length + (4 if png else length % 2))  # past a checksum, or padding


def _tiff(file: BinaryIO, size: int) -> tuple[bytes, list[tuple[int, int]]] | None:
    file.seek(0)
    try:
        tags = TiffImagePlugin.TiffImageFile(file).tag_v2
        spans = [span for at, length in TIFF_PARTS for span in zip(tags.get(at, ()), tags.get(length, ()), strict=True)]
        sound = _inside(spans, size)
    except Exception as error:  # Pillow raises many types on damaged data
        if getattr(error, "errno", None):
            raise
        return None
    return (repr([tags.get(tag) for tag in TIFF_LAYOUT]).encode(), spans) if sound else None


def _inside(spans: list[tuple[int, int]], size: int) -> bool:
    return 0 < sum(length for _, length in spans) <= size and all(0 <= n <= size for span in spans for n in span)
