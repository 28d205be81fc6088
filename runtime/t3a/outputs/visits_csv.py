"""A CSV row for every visit, and for every further species in it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from t3a.base.names import listing
from t3a.domain.records import FileRecord
from t3a.domain.tally import Visit
from t3a.outputs.file_writer import rounded, writing_table
from t3a.outputs.frames_csv import stored_path
from t3a.outputs.review_priority import visits_to_review
from t3a.outputs.sightings import camera_names
from t3a.store import Results
from t3a.store.visits import CameraVisits

logger = logging.getLogger(__name__)

HEADER = (
    "visit", "camera", "start", "end", "label", "count", "frames", "best_id", "confidence", "reviewed",
    "uncertain", "label_frames", "best_file", "best_frame", "time_source",
)  # fmt: skip


def write_visits(
    results: Results,
    path: Path | None,
    *,
    camera: str | None = None,
    name: Callable[[FileRecord], str] = stored_path,
    gap: float | None = None,
    order: str = "time",
) -> None:
    """Any `order` but time has only the unreviewed visits, and says of each whether it was drawn."""
    undated: Counter[str] = Counter()
    with writing_table(path, HEADER if order == "time" else (*HEADER, "drawn"), bom=True) as add:
        for visit, *drawn in _in_order(results, camera_names(results, camera), gap, order):
            undated.update([] if visit.dated else [visit.camera])
            for seen in visit.sightings:
                best = seen.best
                row = (
                    visit.id, visit.camera, visit.start.isoformat(), visit.end.isoformat(), seen.label, seen.count,
                    visit.frames, best.id, rounded(seen.confidence), seen.reviewed, seen.uncertain, seen.frames,
                    name(best.file) if best.file else None, best.number, visit.time_source,
                    *drawn,
                )  # fmt: skip
                add(row)
    if undated:
        logger.warning(
            "%s visits at %s are of files that hold no capture time, so their count is rough",
            *(f"{undated.total():,}", listing(undated, len(undated))),
        )


def _in_order(
    results: Results, cameras: list[str], gap: float | None, order: str
) -> Iterable[tuple[Visit] | tuple[Visit, bool]]:
    if order == "time":
        return ((visit,) for camera in cameras for visit in CameraVisits(results, camera, gap))
    return visits_to_review(results, cameras, order)
