"""One file on a card: what a scan learns of it, and reading it through the featurizer."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from t3a.errors import FrameError
from t3a.media import Crop
from t3a.media.capture import capture_time
from t3a.media.clips import Clip
from t3a.media.decode import file_content
from t3a.media.identity import fingerprint, fingerprint_of, read_start
from t3a.media.walk import VIDEO_SUFFIXES, suffix
from t3a.observer import Observation, Observer
from t3a.store.records import FileRecord

Known = Callable[[str, str], FileRecord | None]


@dataclass(frozen=True, slots=True)
class CardFile:
    path: str  # relative to the source, as the file system spells it
    fingerprint: str  # empty if it could not be read
    time: datetime | None
    time_source: str | None
    error: str | None = None  # why it could not be read

    @property
    def video(self) -> bool:
        return suffix(self.path) in VIDEO_SUFFIXES

    def record(self, camera: str, import_key: int) -> FileRecord:
        return FileRecord(
            camera,
            storable(self.path),
            self.fingerprint,
            import_key,
            self.time,
            self.time_source,
            "ok",
            video=self.video,
        )


def storable(name: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8, which neither SQLite nor a CSV can hold."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


def scan_file(root: Path, path: str, known: Known | None = None) -> CardFile:
    """Fingerprint and date a file. `known` finds a stored row by path and fingerprint, whose time is then reused."""
    file = root / path
    try:
        status, start = read_start(file)
    except OSError as error:
        return CardFile(path, "", None, None, _unread(error))
    mark = fingerprint(status.st_size, start)
    if known and (stored := known(storable(path), mark)):
        return CardFile(path, mark, stored.time, stored.time_source)
    if taken := capture_time(file, start):
        return CardFile(path, mark, *taken)
    return CardFile(path, mark, datetime.fromtimestamp(min(max(int(status.st_mtime), 86400), 1 << 34)), "file")


@dataclass(frozen=True)
class FileReader:
    """The work on a file that holds no state, so any number of threads may do it."""

    root: Path
    observer: Observer
    crop: Crop | None
    fps: float
    stop: threading.Event  # once set, a clip is abandoned, and its result must not be kept

    def read(self, file: CardFile, camera: str, import_key: int) -> tuple[FileRecord, list[Observation]]:
        """Return the file's row and its frames. A file that fails is a row with its reason, and never an exception."""
        record = file.record(camera, import_key)
        if file.time is None or file.time_source is None:
            return replace(record, status="unread", error=file.error), []
        path, frames = self.root / file.path, []
        try:
            if not file.video:
                with file_content(path) as content:
                    _check_unchanged(file, fingerprint(len(content), content))
                    return record, [self.observer.observe(content, file.time, file.time_source, crop=self.crop)]
            _check_unchanged(file, fingerprint_of(path))
            if file.fingerprint.startswith("0-"):
                raise FrameError("the file is empty")
            clip = Clip(path, self.fps)
            for number, seconds, pixels in clip:
                if self.stop.is_set():
                    break
                record = replace(record, frame_rate=clip.frame_rate)
                time = file.time + timedelta(milliseconds=round(seconds * 1000))
                frames.append(self.observer.observe(pixels, time, file.time_source, crop=self.crop, number=number))
            if not frames:
                raise FrameError("the clip holds no frames")
        except FrameError as error:
            return replace(record, status="partial" if frames else "error", error=str(error)), frames
        except OSError as error:
            return replace(record, status="unread", error=_unread(error)), []
        return record, frames


def _check_unchanged(file: CardFile, now: str) -> None:
    if now != file.fingerprint:
        raise OSError(None, "it changed after the scan")


def _unread(error: OSError) -> str:
    return f"the file could not be read ({error.strerror or error}); the next run tries it again"
