"""Whether a file is one that was met before: by its size and times, or else by its digest."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from t3a.media.digest import HEAD, file_digest

START = 64 << 10
COARSE = 10_000_000  # nanoseconds: the finest step of FAT and exFAT


class Known(Protocol):
    """What a results folder keeps of a file."""

    @property
    def fingerprint(self) -> str: ...
    @property
    def stamp(self) -> str | None: ...
    @property
    def digest(self) -> str | None: ...


def stamp_of(status: os.stat_result) -> str:
    """A file's size, time of modification and ctime. Tools that keep the second cannot keep the third."""
    return f"{status.st_size} {status.st_mtime_ns:x} {status.st_ctime_ns}"


def same_size_and_time(status: os.stat_result, stamp: str | None) -> bool:
    """Compare without the ctime, which another machine may see otherwise."""
    return stamp_of(status).split()[:2] == (stamp or "").split()[:2]


def has_reliable_stamp(status: os.stat_result) -> bool:
    """On a card, a camera with a dead clock may have set the times. On Windows, ctime is when a file was created."""
    return sys.platform != "win32" and status.st_ctime_ns % COARSE != 0


def read_start(path: Path) -> tuple[os.stat_result, bytes]:
    with path.open("rb") as file:
        return os.fstat(file.fileno()), file.read(START)


def fingerprint(size: int, content: bytes) -> str:
    """From a file's size and first 64 KB. Ids are made from it."""
    return f"{size}-{hashlib.sha256(content[:START]).hexdigest()[:20]}"


def size_of(fingerprint: str) -> int:
    return int(fingerprint.partition("-")[0] or 0)


def starts_like(path: Path, file: Known) -> bool:
    """Whether the two begin with the same bytes, as do a file and a half-made copy of it."""
    with suppress(OSError):
        size = size_of(file.fingerprint)
        return fingerprint(size, read_start(path)[1][:size]) == file.fingerprint
    return False


def holds(path: Path, file: Known, *, in_doubt: bool = False) -> bool:
    """Whether that very picture is at `path`, whatever has been done to its metadata.

    `in_doubt` is the answer where the disk gives none.
    """
    try:
        if not path.is_file():
            path.stat()  # which tells a file that is gone from one that cannot be reached
            return False
        status, start = read_start(path)
        alike = fingerprint(status.st_size, start) == file.fingerprint
        if not file.digest or (alike and stamp_of(status) == file.stamp):
            return alike
        return file_digest(path, head=True) == file.digest[:HEAD] and file_digest(path) == file.digest
    except OSError as error:
        return in_doubt and not isinstance(error, FileNotFoundError | NotADirectoryError)
