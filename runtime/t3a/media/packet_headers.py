"""What the first bytes of a packet of H.264, HEVC or Motion JPEG say about the frames that depend on it."""

import io
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from t3a.media import jpeg

START_CODE = b"\0\0\1"
JPEG_FRAMES = (0xC0, 0xC1, 0xC2)


class Coding(NamedTuple):
    """The defaults are those of a packet about which nothing is sure."""

    plain: bool = False  # it holds one whole picture
    fresh: bool = False  # neither it nor any later picture refers to an earlier one
    unreferenced: bool = False  # no picture of its layer refers to it
    layer: int = 0  # pictures refer only to their own temporal layer, and to lower ones
    settings: bytes = b""  # parameter sets, which the decoder keeps


def coding_reader(codec: str, extradata: bytes) -> Callable[[bytes], Coding] | None:
    """Return None for a codec of which every packet has to be decoded."""
    if codec == "mjpeg":
        return _jpeg
    if codec not in ("h264", "hevc"):
        return None
    read, at = (_h264, 4) if codec == "h264" else (_hevc, 21)
    # MP4 and Matroska put its length before each unit, and say here how wide that is. Others use start codes.
    width = (extradata[at] & 3) + 1 if len(extradata) > at and extradata[0] == 1 else 0
    return lambda packet: read(_measured(packet, width) if width else list(_marked(packet)))


def _jpeg(packet: bytes) -> Coding:
    file = io.BytesIO(packet)
    markers = [marker for marker, _ in jpeg.header(file)] if packet.startswith(jpeg.START) else []
    if jpeg.SCAN not in markers or not any(marker in JPEG_FRAMES for marker in markers):
        return Coding()
    # In coded data, 0xFF is followed by a zero or by a restart marker. Foreign data shows by any other.
    data = np.frombuffer(packet, np.uint8)[file.tell() :]
    after = data[np.flatnonzero(data[:-1] == 0xFF) + 1]
    others = after[(after != 0) & (after != 0xFF) & (after >> 3 != 0xD0 >> 3)]
    plain = not len(others) or int(others[0]) == jpeg.END[1]
    return Coding(plain, fresh=plain)


def _h264(units: list[memoryview]) -> Coding:
    """ITU-T H.264, 7.3.1. The bit after the header is set in a picture's first slice."""
    slices = [unit for unit in units if unit[0] & 31 in (1, 5)]
    if any(unit[0] >> 7 for unit in units) or sum(len(unit) > 1 and unit[1] >> 7 for unit in slices) != 1:
        return Coding()
    settings = b"".join(unit for unit in units if unit[0] & 31 in (7, 8))
    return Coding(True, slices[0][0] & 31 == 5, not slices[0][0] >> 5, 0, settings)


def _hevc(units: list[memoryview]) -> Coding:
    """ITU-T H.265, 7.3.1.2. Other views and depth maps are left aside, as the decoder leaves them."""
    units = [unit for unit in units if len(unit) > 2 and not (unit[0] & 1 or unit[1] >> 3)]
    slices = [unit for unit in units if unit[0] >> 1 < 22]
    if any(unit[0] >> 7 for unit in units) or sum(unit[2] >> 7 for unit in slices) != 1:
        return Coding()
    kind, settings = slices[0][0] >> 1, b"".join(unit for unit in units if unit[0] >> 1 in (32, 33, 34))
    return Coding(True, kind in (19, 20), kind < 16 and not kind % 2, (slices[0][1] & 7) - 1, settings)


def _measured(packet: bytes, width: int) -> list[memoryview]:
    """No unit is returned unless their lengths add up to the packet's."""
    units, at, view = [], 0, memoryview(packet)
    while at < len(packet):
        length = int.from_bytes(view[at : at + width], "big")
        if not 0 < length <= len(packet) - at - width:
            return []
        at += width + length
        units.append(view[at - length : at])
    return units


def _marked(packet: bytes) -> Iterator[memoryview]:
    return (memoryview(unit) for unit in packet.split(START_CODE)[1:] if unit)
