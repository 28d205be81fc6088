"""A CSV row for every event: a burst as one sighting."""

from collections.abc import Callable
from pathlib import Path

from t3a.outputs.file_writer import rounded, writing_table
from t3a.outputs.frames_csv import stored_path
from t3a.outputs.sightings import camera_names
from t3a.store import Results
from t3a.store.events import stored_events
from t3a.store.records import FileRecord

HEADER = (
    "camera", "start", "end", "label", "confidence", "frames", "best_file", "best_frame", "best_id", "time_source",
    "uncertain", "reviewed", "event",
)  # fmt: skip


def write_events(
    results: Results,
    path: Path | None,
    *,
    camera: str | None = None,
    name: Callable[[FileRecord], str] = stored_path,
    gap: float | None = None,
) -> None:
    with writing_table(path, HEADER, bom=True) as add:
        for one in camera_names(results, camera):
            for event in stored_events(results, one, gap=gap):
                best = event.best
                where = name(best.file) if best.file else None
                row = (
                    one, event.start.isoformat(), event.end.isoformat(), event.label, rounded(best.confidence),
                    event.frames, where, best.number, best.id, event.first.time_source,
                    best.uncertain, bool(best.correction), event.id,
                )  # fmt: skip
                add(row)
