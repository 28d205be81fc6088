"""Reads one file of a card through the observer: a still at once, and a clip in parts."""

import threading
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from t3a.base.errors import FrameError, T3AError
from t3a.data.detections import FileDetections
from t3a.domain.records import FileRecord
from t3a.engine.observer import Observation, Observer
from t3a.media import Crop
from t3a.media.box import Detection
from t3a.media.clips import Clip
from t3a.media.decode import file_content
from t3a.media.digest import HEAD, Digest, file_digest
from t3a.media.identity import same_size_and_time, size_of
from t3a.sources.cards.files import CardFile, Reading, unread

PART = 32  # frames of a clip that are stored together, and the most that an interruption costs
UNFINISHED = "it has not been read to its end; the next run goes on with it"


def check_stop(stop: threading.Event) -> None:
    if stop.is_set():
        raise T3AError("stopped before the end. What was classified is saved; run the same command again to go on.")


class Part(NamedTuple):
    reading: Reading  # with the row as it stands after these frames
    share: float = 1.0  # of the file, that is done

    @property
    def last(self) -> bool:
        return not self.reading.record.unfinished


class Task(NamedTuple):
    file: CardFile
    camera: str
    import_key: int
    detections: FileDetections | None = None
    after: int = -1  # the number of the last frame that is done already
    in_full: bool = False  # as `Clip` had it by then

    def resumed(self, row: FileRecord, after: int) -> "Task":
        file = replace(self.file, time=row.time, time_source=row.time_source)  # a copy may have another time
        return self._replace(file=file, after=after, in_full=after >= 0 and row.status == "unfinished_in_full")

    def following(self, part: Part) -> "Task":
        record, frames = part.reading
        task = self._replace(file=replace(self.file, digest=record.digest or ""))
        return task.resumed(record, frames[-1].number or 0)


@dataclass(frozen=True)
class FileReader:
    """The work on a file that holds no state, so any number of threads or machines may do it."""

    root: Path
    observer: Observer
    crop: Crop | None
    fps: float = 1.0
    stop: threading.Event = field(default_factory=threading.Event)  # abandons a clip, by raising

    def parts(self, task: Task) -> Generator[Part, None, None]:
        """A file that fails is a row with its reason, and never an exception."""
        file = task.file
        record = FileRecord(
            task.camera, file.path, file.fingerprint, task.import_key, file.time, file.time_source, "unread",
            file.error, file.video,
        )  # fmt: skip
        if file.error:
            yield Part(Reading(record, []))
            return
        frames: list[Observation] = []
        digest, rate, damage = Digest(), None, None
        whole = file.digest if len(file.digest) > HEAD else ""  # the digest, by which an unfinished clip is known too
        try:
            try:
                for frame, clip, share in self._frames(task, digest):
                    rate = clip.frame_rate if clip else None
                    if clip and len(frames) == PART:  # not until now, so that the last part has a frame too
                        self._check_unchanged(file)
                        whole = whole or file_digest(self.root / file.name)
                        status = "unfinished_in_full" if clip.in_full else "unfinished"
                        so_far = replace(record, status=status, error=UNFINISHED, frame_rate=rate, digest=whole)
                        yield Part(Reading(so_far, frames), share)
                        frames = []
                    frames.append(frame)
            except FrameError as error:
                damage = str(error)
                whole = whole or (file_digest(self.root / file.name) if frames else "")  # decoding may stop sooner
            self._check_unchanged(file)
        except OSError as error:
            yield Part(Reading(replace(record, error=unread(error)), []))
            return
        status = "error" if not frames and task.after < 0 else "partial" if damage else "ok"
        damage = damage or ("the clip holds no frames" if status == "error" else None)
        whole = whole or digest.text
        record = replace(record, status=status, error=damage, frame_rate=rate, digest=whole, stamp=file.stamp)
        yield Part(Reading(record, frames))

    def _check_unchanged(self, file: CardFile) -> None:
        """After the read, so that a file which is still being copied is neither taken nor called damaged."""
        if not same_size_and_time((self.root / file.name).stat(), file.stamp):
            raise OSError(None, "it changed after the scan")

    def _frames(self, task: Task, digest: Digest) -> Iterator[tuple[Observation, Clip | None, float]]:
        """Yield each frame with its clip, and the share of that which lies before it."""
        file, found = task.file, task.detections
        assert file.time and file.time_source
        if not (size := size_of(file.fingerprint)):
            raise FrameError("the file is empty")
        observe = partial(self.observer.observe, crop=self.crop)
        if not file.video:
            with file_content(self.root / file.name) as content:
                digest.add_still(content)
                seen = observe(content, file.time, file.time_source, detections=found.frames[None] if found else None)
            yield seen, None, 0.0
            return
        boxes: Mapping[int, tuple[Detection, ...]] = found.of_clip(self.fps) if found else {}
        read = 0

        def on_packet(packet: bytes) -> None:
            nonlocal read
            check_stop(self.stop)  # also here, since there may be no frame for a long way
            digest.add(packet)
            read += len(packet)

        clip = Clip(self.root / file.name, self.fps, on_packet, boxes, after=task.after, in_full=task.in_full)
        for number, seconds, pixels in clip:
            check_stop(self.stop)
            time = file.time + timedelta(milliseconds=round(seconds * 1000))
            seen = observe(pixels, time, file.time_source, number=number, detections=boxes.get(number))
            yield seen, clip, min(seconds / clip.duration if clip.duration > 0 else read / size, 0.99)
