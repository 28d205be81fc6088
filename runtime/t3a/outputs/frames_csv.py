"""A CSV row for every frame, and for every file that failed. `predictions.csv` is this too."""

from collections.abc import Callable, Iterator
from pathlib import Path

from t3a.domain.records import FileRecord, FrameRecord
from t3a.domain.reviews import DETAILS
from t3a.outputs.file_writer import Cell, rounded, writing_table
from t3a.outputs.sightings import with_visits
from t3a.store import Results

HEADER = (
    "camera", "file", "frame", "time", "status", "label", "confidence", "source_label", "source_confidence", "error",
    "id", "time_source", "uncertain", "model_label", "model_confidence", "reviewed", "partial",
    "x", "y", "width", "height", "count", "visit", "visit_label", "animals", "recorded_time",
    "model", "first_model", "first_label", "first_confidence", "by", *DETAILS, "revision",
)  # fmt: skip


def stored_path(file: FileRecord) -> str:
    return file.path


def write_frames(
    results: Results,
    path: Path | None,
    *,
    camera: str | None = None,
    name: Callable[[FileRecord], str] = stored_path,
    bom: bool = False,
) -> None:
    with writing_table(path, HEADER, bom=bom) as add:
        for row in frame_rows(results, camera, name):
            add(row)


def frame_rows(
    results: Results, camera: str | None = None, name: Callable[[FileRecord], str] = stored_path
) -> Iterator[tuple[Cell, ...]]:
    """Nothing in a row depends on when or in how many goes the run was made."""
    for frame, visit in with_visits(results, camera):
        file, first = frame.file, frame.first
        where, error = (name(file), file.error) if file else (None, None)
        time = frame.time.isoformat() if frame.time else None
        yield (
            frame.camera, where, frame.number, time, frame.status,
            frame.label, rounded(frame.confidence), frame.source_label, rounded(frame.source_confidence),
            error, frame.id, frame.time_source, frame.uncertain, frame.model_label,
            rounded(frame.model_confidence), bool(frame.correction), bool(file and file.partial),
            *(frame.box or (None,) * 4), frame.count,
            *((visit.id, visit.label_of(frame)) if visit else (None, None)), _animals(frame),
            frame.recorded_time.isoformat() if frame.recorded_time else None,
            frame.model, first and first.model, first and first.label, first and rounded(first.confidence),
            frame.review and frame.review.by, *map(frame.details_of(frame.label).get, DETAILS), frame.revision or None,
        )  # fmt: skip


def _animals(frame: FrameRecord) -> str:
    counts = frame.animals if frame.named or frame.subjects else {}
    return "; ".join(f"{counts[label]} {label}" if label in counts else label for label in frame.named or counts)
