"""Where the coded pictures lie in a HEIC or AVIF file, whose EXIF and XMP share one box with them."""

import io
from collections.abc import Iterator
from typing import BinaryIO

MARK = b"ftyp"  # bytes 4 to 8
CODED = (b"hvc1", b"av01")
HEADER_BYTES = 1 << 20


def picture_spans(file: BinaryIO) -> list[tuple[int, int]]:
    """The offset and length of each tile, from the boxes of ISO/IEC 14496-12. Damage gives none, or wrong ones."""
    file.seek(0)
    meta = dict(_boxes(dict(_boxes(file.read(HEADER_BYTES))).get(b"meta", b"")[4:]))
    listed, coded = meta.get(b"iinf", b""), set()
    for _, entry in _boxes(listed[6 if listed[:1] == b"\0" else 8 :]):
        end = 6 if entry[:1] == b"\2" else 8
        if entry[end + 2 : end + 6] in CODED:
            coded.add(int.from_bytes(entry[4:end], "big"))
    return [(offset, length) for item, offset, length in _extents(meta.get(b"iloc", b"")) if item in coded]


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while (size := int.from_bytes(data[at : at + 4], "big")) >= 8:
        yield data[at + 4 : at + 8], data[at + 8 : at + size]
        at += size


def _extents(box: bytes) -> Iterator[tuple[int, int, int]]:
    fields = io.BytesIO(box)

    def take(size: int) -> int:
        return int.from_bytes(fields.read(size), "big")

    version, _ = take(1), take(3)
    (offset_size, length_size), (base_size, index_size) = divmod(take(1), 16), divmod(take(1), 16)
    id_size = 4 if version == 2 else 2
    take(id_size)  # the number of items
    while length_size and fields.tell() < len(box):
        item, _, base = take(id_size), take(4 if version else 2), take(base_size)
        for _ in range(min(take(2), len(box) - fields.tell())):
            take(index_size if version else 0)
            yield item, base + take(offset_size), take(length_size)
