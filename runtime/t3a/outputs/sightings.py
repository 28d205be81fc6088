"""Frames gathered by file and by visit."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from t3a.adjusters.blanks import UNTUNED
from t3a.domain.records import FileRecord, FrameRecord, ModelRecord
from t3a.domain.tally import Sighting, Tally, Visit
from t3a.store import Results
from t3a.store.visits import CameraVisits


def camera_names(results: Results, camera: str | None) -> list[str]:
    return [record.name for record in results.cameras()] if camera is None else [camera]


def all_visits(results: Results, camera: str | None, gap: float | None = None) -> Iterator[Visit]:
    return (visit for name in camera_names(results, camera) for visit in CameraVisits(results, name, gap))


def by_file(results: Results, camera: str | None) -> Iterator[tuple[FileRecord, list[FrameRecord]]]:
    """Yield each file with its rows. Frames from streams have no file, and are passed over."""
    for file, frames in groupby(results.frames(camera), key=lambda frame: frame.file):
        rows = list(frames)
        every = results.frames_of(file.id) if file and file.video else rows  # a clip may have rows in two places
        if file and rows[0].seq == min(row.seq for row in every):
            yield file, every


def sightings_of(frames: Sequence[FrameRecord], model: ModelRecord) -> tuple[Sighting, ...]:
    """Judge some classified frames as a visit's are."""
    tally = Tally(frames[0], model)
    for frame in frames:
        tally.add(frame)
    return tally.visit().sightings


def file_labels(frames: Sequence[FrameRecord], model: ModelRecord) -> dict[str, FrameRecord]:
    """Return the labels of a file, each with the frame that stands for it. One that failed has none."""
    best = [one.best for one in sightings_of(frames, model) if one.frames] if frames[1:] else frames
    return {label: frame for frame in best for label in frame.labels}


def blank_threshold(results: Results, frame: FrameRecord) -> float:
    """The P(empty) above which its model and its camera's adjuster are sure."""
    return results.model_of(frame.model).tuning.blank_thresholds.get(results.camera(frame.camera).adjuster, UNTUNED)


def with_visits(results: Results, camera: str | None) -> Iterator[tuple[FrameRecord, Visit | None]]:
    """Yield each row with its visit. The row of a failed file has none."""
    for name, frames in groupby(results.frames(camera), key=lambda frame: frame.camera):
        visits = CameraVisits(results, name)
        for frame in frames:
            yield frame, visits.of(frame)
