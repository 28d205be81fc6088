"""Tells files apart by content, cheaply, because every card reuses the same names."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from t3a.store.records import FileRecord

START = 64 << 10


def fingerprint(size: int, content: bytes) -> str:
    """`content` is the file's first 64 KB, or more."""
    return f"{size}-{hashlib.sha256(content[:START]).hexdigest()[:20]}"


def read_start(path: Path) -> tuple[os.stat_result, bytes]:
    with path.open("rb") as file:
        return os.fstat(file.fileno()), file.read(START)


def fingerprint_of(path: Path) -> str:
    status, start = read_start(path)
    return fingerprint(status.st_size, start)


def holds(path: Path, file: FileRecord) -> bool:
    """Whether that very file is at `path`. The next card has others of the same names."""
    with suppress(OSError):
        return path.is_file() and fingerprint_of(path) == file.fingerprint
    return False
