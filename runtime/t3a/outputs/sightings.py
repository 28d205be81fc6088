"""Frames gathered by file and by event, and what their labels stand for."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from t3a.store import FrameRecord, ModelRecord, Results
from t3a.store.events import stored_events
from t3a.store.records import FileRecord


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


class EventFinder:
    """Finds the events of one camera's frames, quickly if they are asked for in order."""

    def __init__(self, results: Results, camera: str, gap: float | None) -> None:
        self._restart = partial(stored_events, results, camera, gap=gap)
        self._asked = math.inf

    def id_of(self, frame: FrameRecord) -> str | None:
        if frame.seq < self._asked:
            self._events = self._restart()
            self._event = next(self._events, None)
        self._asked = frame.seq
        while self._event and self._event.last.seq < frame.seq:
            self._event = next(self._events, None)
        return self._event.id if self._event and frame.label and self._event.first.seq <= frame.seq else None
