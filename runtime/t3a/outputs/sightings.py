"""Frames gathered by file and by visit."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from t3a.domain.records import FileRecord, FrameRecord, ModelRecord
from t3a.domain.tally import Tally, Visit
from t3a.store import Results
from t3a.store.visits import CameraVisits


def camera_names(results: Results, camera: str | None) -> list[str]:
    return [record.name for record in results.cameras()] if camera is None else [camera]


def by_file(results: Results, camera: str | None) -> Iterator[tuple[FileRecord, list[FrameRecord]]]:
    """Yield each file with its rows. Frames from streams have no file, and are passed over."""
    for file, frames in groupby(results.frames(camera), key=lambda frame: frame.file):
        rows = list(frames)
        every = results.frames_of(file.id) if file and file.video else rows  # a clip may have rows in two places
        if file and rows[0].seq == min(row.seq for row in every):
            yield file, every


def clip_frame(frames: Sequence[FrameRecord], model: ModelRecord) -> FrameRecord:
    """The frame that stands for a file: its frames are judged as a visit's are."""
    if frames[0].status != "ok":
        return frames[0]
    tally = Tally(frames[0], model)
    for frame in frames:
        tally.add(frame)
    return tally.visit().sightings[0].best


def with_visits(results: Results, camera: str | None) -> Iterator[tuple[FrameRecord, Visit | None]]:
    """Yield each row with its visit. The row of a failed file has none."""
    for name, frames in groupby(results.frames(camera), key=lambda frame: frame.camera):
        visits = CameraVisits(results, name)
        for frame in frames:
            yield frame, visits.of(frame)
