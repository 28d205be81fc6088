"""When a clip was started, by its camera's clock: from the tags that FFmpeg reads, and four places that it skips."""

import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from t3a.base.errors import FrameError, InputError
from t3a.base.times import camera_time, parse_offset, time_in_name
from t3a.media.clips import open_clip
from t3a.media.xmp import xmp_time

# Local times first: a phone's `creation_time` is in UTC.
TAGS = ("com.apple.quicktime.creationdate", "date", "date_recorded", "creation_time")
HEADER_BYTES = 64 << 10
MOST_CHUNKS = 200  # before an AVI's frames; cameras write about twenty
EXIF_DATE = re.compile(r"\d{4}:\d\d:\d\d \d\d:\d\d:\d\d")
ASF_FILE_PROPERTIES = re.compile(re.escape(bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")) + b".{32}(.{8})", re.S)
# AVCHD's records are a tag and four bytes. Tags 0x18 and 0x19 hold a zone, then the date and time as decimal digits.
AVCHD_TIME = re.compile(rb"MDPM.(?:.{5}){0,24}?\x18.(.{3})\x19(.{4})", re.S)


def container_time(path: Path) -> datetime | None:
    """Return the start as it is written. Cameras mark their local clock as UTC, so the zone is not applied."""
    with suppress(OSError):
        for text in _candidates(path):
            if (moment := camera_time(text)) and 1970 < moment.year < 9000:  # 1601, 1904, 1970 and 9999 mean unset
                return moment
    return None


def _candidates(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        avi = _avi(file) if header.startswith(b"RIFF") else []
    yield from avi
    yield from _tagged(path)
    if found := ASF_FILE_PROPERTIES.search(header):
        with suppress(OverflowError):
            yield str(datetime(1601, 1, 1) + timedelta(microseconds=int.from_bytes(found[1], "little") // 10))
    yield str(xmp_time(path))


def _tagged(path: Path) -> list[str]:
    texts = []
    with suppress(FrameError), open_clip(path) as container:
        texts += _on_phone(container.metadata, path)
        for tags in (container.metadata, *(stream.metadata for stream in container.streams.video)):
            lowered = {name.lower(): value for name, value in tags.items()}
            texts += [lowered[name] for name in TAGS if name in lowered]
        if container.format.name == "mpegts" and container.streams.video:
            first = bytes(next(container.demux(video=0), b""))[:HEADER_BYTES]
            if found := AVCHD_TIME.search(first.replace(b"\0\0\3", b"\0\0")):  # H.264 escapes runs of zeros
                texts.append((found[1] + found[2]).hex())
    return texts


def _on_phone(tags: Mapping[str, str], path: Path) -> list[str]:
    """Android writes UTC. Some makers add the offset, and the others put the local time into the file's name."""
    with suppress(InputError, OverflowError):
        for name, text in tags.items():
            if name.lower().endswith("utc_offset") and (utc := camera_time(tags.get("creation_time", ""))):
                return [str(utc + parse_offset(text).utcoffset(None))]
    return [str(time_in_name(path.stem))] if "com.android.version" in tags else []


def _avi(file: BinaryIO) -> list[str]:
    """The chunk IDIT, of whose many spellings FFmpeg reads two, then the EXIF that some cameras put in `strd`."""
    chunks: dict[bytes, str] = {}
    at = 12
    for _ in range(MOST_CHUNKS):
        file.seek(at)
        if len(head := file.read(12)) < 12 or head[8:] == b"movi":
            break
        kind, length = struct.unpack_from("<4sI", head)
        if kind in (b"IDIT", b"strd"):
            chunks.setdefault(kind, (head[8:] + file.read(min(length, HEADER_BYTES)))[:length].decode("latin-1"))
        at += 12 if kind == b"LIST" else 8 + length + length % 2
    return [chunks.get(b"IDIT", ""), *EXIF_DATE.findall(chunks.get(b"strd", ""))]
