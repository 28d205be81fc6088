"""One file on a card: what a scan learns of it, and what reading it gives."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from t3a.engine.observer import Observation
from t3a.media.capture import capture_time
from t3a.media.identity import Glance, size_of
from t3a.media.paths import storable
from t3a.media.walk import is_video
from t3a.store.records import FileRecord


@dataclass(frozen=True, slots=True)
class CardFile:
    name: str  # relative to the source, as the file system spells it
    fingerprint: str = ""  # empty if it could not be read
    stamp: str | None = None
    changed: int | None = None
    time: datetime | None = None
    time_source: str | None = None
    digest: str = ""  # as much of it as it took to compare the file with the known ones
    row: FileRecord | None = None  # its row, if the file has been left alone since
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


def scan_file(root: Path, name: str, stamped: Callable[[str, str], FileRecord | None] | None = None) -> CardFile:
    """Glance at a file, and date it. `stamped` finds a stored row by its path and stamp."""
    try:
        glance = Glance.at(root / name)
    except OSError as error:
        return CardFile(name, error=unread(error))
    changed = glance.status.st_ctime_ns
    row = stamped(storable(name), glance.stamp) if stamped else None
    # Tools that keep the time of modification cannot keep this one. A repair or a new date may lie between the samples.
    if row and row.changed == changed:
        return CardFile(name, row.fingerprint, glance.stamp, changed, row.time, row.time_source, row=row)
    time, source = capture_time(root / name, glance.start) or (_modified(glance.status), "file")
    sound = row if row and row.status == "ok" else None
    return CardFile(name, glance.fingerprint, glance.stamp, changed, time, source, row=sound)


def as_seen_here(root: Path, file: CardFile) -> CardFile | None:
    """Turn another machine's `scan_file` into this one's. None unless both see the same size and time."""
    try:
        status = os.stat(f"{root}/{file.name}")  # noqa: PTH116, since a Path costs more than the call
    except OSError:
        return None
    if status.st_size != size_of(file.fingerprint) or not (file.stamp or "").startswith(f"{status.st_mtime_ns:x}."):
        return None
    time = _modified(status) if file.time_source == "file" else file.time  # its zone may be another
    same = (time, status.st_ctime_ns) == (file.time, file.changed)
    return file if same else replace(file, time=time, changed=status.st_ctime_ns)


def _modified(status: os.stat_result) -> datetime:
    return datetime.fromtimestamp(min(max(int(status.st_mtime), 86400), 1 << 34))


def unread(error: OSError) -> str:
    return f"the file could not be read ({error.strerror or error}); the next run tries it again"
