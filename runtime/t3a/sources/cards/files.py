"""One file on a card: what a scan learns of it, and what reading it gives."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from t3a.domain.records import FileRecord
from t3a.engine.observer import Observation
from t3a.media.capture import capture_time
from t3a.media.identity import fingerprint, read_start, same_size_and_time, stamp_of
from t3a.media.paths import storable
from t3a.media.walk import is_video


@dataclass(frozen=True, slots=True)
class CardFile:
    name: str  # relative to the source, as the file system spells it
    fingerprint: str = ""  # empty if it could not be read
    stamp: str | None = None
    time: datetime | None = None
    time_source: str | None = None
    digest: str = ""  # as much of it as it took to compare the file with the known ones
    error: str | None = None  # why it could not be read

    @property
    def path(self) -> str:
        return storable(self.name)

    @property
    def video(self) -> bool:
        return is_video(self.name)


class Reading(NamedTuple):
    record: FileRecord  # for a file that failed, with the reason
    frames: Sequence[Observation]


def scan_file(root: Path, name: str) -> CardFile:
    """Read a file's start, and date it."""
    try:
        status, start = read_start(root / name)
    except OSError as error:
        return CardFile(name, error=unread(error))
    time, source = capture_time(root / name, start) or (_modified(status), "file")
    return CardFile(name, fingerprint(status.st_size, start), stamp_of(status), time, source)


def as_seen_here(root: Path, file: CardFile) -> CardFile | None:
    """Turn another machine's `scan_file` into this one's. None unless both see the same size and time."""
    try:
        status = os.stat(f"{root}/{file.name}")  # noqa: PTH116, since a Path costs more than the call
    except OSError:
        return None
    if not same_size_and_time(status, file.stamp):
        return None
    time = _modified(status) if file.time_source == "file" else file.time  # its zone may be another
    same = (time, stamp_of(status)) == (file.time, file.stamp)
    return file if same else replace(file, time=time, stamp=stamp_of(status))


def _modified(status: os.stat_result) -> datetime:
    return datetime.fromtimestamp(min(max(int(status.st_mtime), 86400), 1 << 34))


def unread(error: OSError) -> str:
    return f"the file could not be read ({error.strerror or error}); the next run tries it again"
