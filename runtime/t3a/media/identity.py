"""Whether a file is one that was met before, from as little of it as can tell. Every card reuses the same names."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from t3a.media.digest import HEAD, file_digest

START = 64 << 10
SAMPLE = 4 << 10


class Known(Protocol):
    """What a results folder keeps of a file. In one of format 1, only the fingerprint is filled."""

    @property
    def fingerprint(self) -> str: ...
    @property
    def stamps(self) -> tuple[str, ...]: ...
    @property
    def digest(self) -> str | None: ...


@dataclass(frozen=True)
class Glance:
    status: os.stat_result
    start: bytes
    fingerprint: str
    stamp: str  # the same for as long as the file is left alone; its time alone would trust a card with a dead clock

    @classmethod
    def at(cls, path: Path) -> "Glance":
        with path.open("rb") as file:
            status, start = os.fstat(file.fileno()), file.read(START)
            samples = hashlib.sha256((mark := fingerprint(status.st_size, start)).encode())
            for offset in (status.st_size // 2, status.st_size - SAMPLE) if status.st_size > START else ():
                file.seek(offset)
                samples.update(file.read(SAMPLE))
        return cls(status, start, mark, f"{status.st_mtime_ns:x}.{samples.hexdigest()[:12]}")

    def continues(self, other: str) -> bool:
        """Whether the file with that fingerprint may be this one, cut short or damaged further on."""
        size = size_of(other)
        return 0 < size <= self.status.st_size and fingerprint(size, self.start[:size]) == other


def fingerprint(size: int, content: bytes) -> str:
    """From a file's size and first 64 KB. Ids are made from it."""
    return f"{size}-{hashlib.sha256(content[:START]).hexdigest()[:20]}"


def size_of(fingerprint: str) -> int:
    return int(fingerprint.partition("-")[0] or 0)


def modified_of(stamp: str) -> int:
    return int(stamp.partition(".")[0], 16)


def holds(path: Path, file: Known) -> bool:
    """Whether that very picture is at `path`, whatever has been done to its metadata."""
    with suppress(OSError):
        return path.is_file() and _is(path, file)
    return False


def may_hold(path: Path, file: Known) -> bool:
    """Like `holds`, but it trusts a size and a time, and where the disk gives no answer, the file may be there."""
    try:
        status = path.stat()
        as_left = any(modified_of(stamp) == status.st_mtime_ns for stamp in file.stamps)
        return (as_left and status.st_size == size_of(file.fingerprint)) or (path.is_file() and _is(path, file))
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)


def _is(path: Path, file: Known) -> bool:
    glance = Glance.at(path)
    if not file.digest:
        return glance.fingerprint == file.fingerprint
    return glance.stamp in file.stamps or (
        file_digest(path, head=True) == file.digest[:HEAD] and file_digest(path) == file.digest
    )
