"""Frames gathered by file and by visit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from t3a.store import FrameRecord, ModelRecord, Results
from t3a.store.records import FileRecord
from t3a.store.visits import CameraVisits, Visit


def camera_names(results: Results, camera: str | None) -> list[str]:
    return [record.name for record in results.cameras()] if camera is None else [camera]


def by_file(results: Results, camera: str | None) -> Iterator[tuple[FileRecord, list[FrameRecord]]]:
    """Yield each file with its rows. Frames from streams have no file, and are passed over."""
    for file, frames in groupby(results.frames(camera), key=lambda frame: frame.file):
        rows = list(frames)
        # A clip that was completed has rows in two places. Format 1 has no such clips, and no index to find them by.
        every = results.frames_of(file.id) if file and file.video and file.digest else rows
        if file and rows[0].seq == min(row.seq for row in every):
            yield file, every


def telling_frame(frames: Sequence[FrameRecord], model: ModelRecord) -> FrameRecord:
    """The frame whose label is its clip's: anything outranks empty, a reviewer the model, and then the votes count."""
    seen = [frame for frame in frames if frame.label and model.role_of(frame.label) != "empty"] or frames
    seen = [frame for frame in seen if frame.correction] or seen
    votes: Counter[str | None] = Counter(frame.label for frame in seen)
    return max(seen, key=lambda frame: (votes[frame.label], frame.confidence or 0.0))


def with_visits(results: Results, camera: str | None) -> Iterator[tuple[FrameRecord, Visit | None]]:
    """Yield each row with its visit. The row of a failed file has none."""
    for name, frames in groupby(results.frames(camera), key=lambda frame: frame.camera):
        visits = CameraVisits(results, name)
        for frame in frames:
            yield frame, visits.of(frame)
