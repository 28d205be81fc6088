"""One file on a card: what a scan learns of it, and reading it through the featurizer."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from t3a.data.detections import FileDetections
from t3a.errors import FrameError
from t3a.media import Crop
from t3a.media.capture import capture_time
from t3a.media.clips import Clip
from t3a.media.decode import file_content
from t3a.media.digest import Digest
from t3a.media.identity import Glance, size_of
from t3a.media.paths import storable
from t3a.media.walk import is_video
from t3a.observer import Observation, Observer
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
    modified = datetime.fromtimestamp(min(max(int(glance.status.st_mtime), 86400), 1 << 34))
    time, source = capture_time(root / name, glance.start) or (modified, "file")
    sound = row if row and row.status == "ok" else None
    return CardFile(name, glance.fingerprint, glance.stamp, changed, time, source, row=sound)


@dataclass(frozen=True)
class FileReader:
    """The work on a file that holds no state, so any number of threads may do it."""

    root: Path
    observer: Observer
    crop: Crop | None
    fps: float = 1.0
    stop: threading.Event = field(default_factory=threading.Event)  # abandons a clip, which must not then be kept
    detections: Mapping[str, FileDetections] = field(default_factory=dict)  # by the names of the files that have them

    def read(self, file: CardFile, camera: str, import_key: int) -> Reading:
        """A file that fails is a row with its reason, and never an exception."""
        record = FileRecord(
            camera, file.path, file.fingerprint, import_key, file.time, file.time_source, "unread", file.error,
            file.video, changed=file.changed,
        )  # fmt: skip
        if file.error:
            return Reading(record, [])
        frames, digest, rate, fault = [], Digest(), None, None
        try:
            try:
                for frame, rate in self._frames(file, digest):  # noqa: B007
                    frames.append(frame)
            except FrameError as error:
                fault = str(error)
            # After the read, so that a file which is still being copied is neither taken nor called damaged.
            if Glance.at(self.root / file.name).stamp != file.stamp:
                raise OSError(None, "it changed after the scan")
        except OSError as error:
            return Reading(replace(record, error=unread(error)), [])
        status = "error" if not frames else "partial" if fault else "ok"
        fault = fault or (None if frames else "the clip holds no frames")
        record = replace(record, status=status, error=fault, frame_rate=rate, digest=digest.text, stamp=file.stamp)
        return Reading(record, frames)

    def _frames(self, file: CardFile, digest: Digest) -> Iterator[tuple[Observation, float | None]]:
        """Yield each frame with its clip's rate."""
        assert file.time and file.time_source
        if not size_of(file.fingerprint):
            raise FrameError("the file is empty")
        found, observe = self.detections.get(file.name), partial(self.observer.observe, crop=self.crop)
        if not file.video:
            with file_content(self.root / file.name) as content:
                digest.add_still(content)
                seen = observe(content, file.time, file.time_source, detections=found.frames[None] if found else None)
            yield seen, None
            return
        boxes = found.of_clip(self.fps) if found else {}
        clip = Clip(self.root / file.name, self.fps, digest.add, boxes)
        for number, seconds, pixels in clip:
            if self.stop.is_set():
                return
            time = file.time + timedelta(milliseconds=round(seconds * 1000))
            yield observe(pixels, time, file.time_source, number=number, detections=boxes.get(number)), clip.frame_rate


def unread(error: OSError) -> str:
    return f"the file could not be read ({error.strerror or error}); the next run tries it again"
