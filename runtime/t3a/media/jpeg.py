"""The layout of a JPEG file: where its picture lies, and where a failing card has put zeros in its place."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

START, END = b"\xff\xd8", b"\xff\xd9"
SCAN, HUFFMAN, COMMENT = 0xDA, 0xC4, 0xFE
SEQUENTIAL = (0xC0, 0xC1)
SECTOR = bytes(512)  # the least that a card loses
LOOKAHEAD = bytes(8)  # libjpeg reads this far past the last block, unless it meets the end marker


def header(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yield the marker and body of each segment that is not metadata, and leave `file` where the coded data begins."""
    file.seek(len(START))
    while len(head := file.read(4)) == 4 and head[0] == 0xFF:
        marker, length = head[1], max(int.from_bytes(head[2:], "big") - 2, 0)
        if marker == 0xFF:  # a fill byte
            file.seek(-3, io.SEEK_CUR)
        elif marker >> 4 == 0xE or marker == COMMENT:
            file.seek(length, io.SEEK_CUR)
        else:
            yield marker, file.read(length)
            if marker == SCAN:
                return


def picture(file: BinaryIO, size: int) -> Iterator[bytes]:
    """Yield the tables and the coded data, in pieces of about `size`, without what follows the end marker."""
    yield from (body for _, body in header(file))
    while piece := file.read(size):
        piece += file.read(1) if piece.endswith(b"\xff") else b""
        codes = np.frombuffer(piece, np.uint8)  # bytes.find would take longer than the digest
        if len(ends := np.flatnonzero((codes[:-1] == END[0]) & (codes[1:] == END[1]))):
            yield piece[: ends[0]]
            return
        yield piece


def first_rows(content: bytes, rows: int) -> bytes:
    """Return the file of a sound picture's top `rows`, if its header can say so. The decoder then skips the others."""
    file = io.BytesIO(content)
    for marker, body in header(file):
        if marker in SEQUENTIAL:
            height = file.tell() - len(body) + 1
            return content[:height] + rows.to_bytes(2, "big") + content[height + 2 :]
    return content


def before_zeros(content: bytes) -> int:
    """Count the bytes before a run of zeros that cannot be picture. libjpeg would decode it, to a flat pattern.

    Some cameras pad the coded data with zeros, so only a decoder that runs out of data there proves damage.
    """
    file = io.BytesIO(content)
    segments = list(header(file))
    if (zeros := content.find(SECTOR, file.tell())) < 0:
        return len(content)
    if content.find(END, file.tell()) < 0 and content.endswith(SECTOR):
        return len(content.rstrip(b"\0"))
    sequential = any(marker in SEQUENTIAL for marker, _ in segments)
    tables = b"".join(body for marker, body in segments if marker == HUFFMAN)
    return zeros if sequential and not _flat_is_zeros(tables) else len(content)


def _flat_is_zeros(tables: bytes) -> bool:
    """Whether every AC table gives its first code to "end of block", as those fitted to a plain picture do."""
    first, at = [], 0
    while at + 17 < len(tables):
        first += [tables[at + 17]] if tables[at] >> 4 else []
        at += 17 + sum(tables[at + 1 : at + 17])
    return bool(first) and not any(first)
