"""A CSV row for every visit, and for every further species in it; and the log of reviews."""

import logging
from collections import Counter
from pathlib import Path

from t3a.base.names import listing
from t3a.domain.reviews import DETAILS
from t3a.outputs.effort import Effort, Occasions
from t3a.outputs.file_writer import rounded, writing_table
from t3a.outputs.options import Options
from t3a.outputs.r_tables import species_named
from t3a.outputs.review_priority import visits_to_review
from t3a.outputs.sightings import all_visits, camera_names
from t3a.store import Results, reviews

logger = logging.getLogger(__name__)

HEADER = (
    "visit", "camera", "start", "end", "label", "count", "frames", "best_id", "confidence", "reviewed",
    "uncertain", "label_frames", "best_file", "best_frame", "time_source",
)  # fmt: skip
LOG = (
    "revision",
    "time",
    "by",
    "camera",
    "visit",
    "frame",
    "label",
    "count",
    "of",
    "action",
    *DETAILS,
    "source",
    "undoes",
)


def write_visits(results: Results, path: Path | None, options: Options) -> None:
    """Any `order` but time has only the unreviewed visits, and says of each whether it was drawn, or is needed."""
    undated, camera, order = Counter[str](), options.camera, options.order
    occasions = Occasions(Effort.asked(results, options), options.occasion or 1) if order == "confirm" else None
    species = species_named(options.species, results.model) if occasions else None
    why = {"time": (), "confirm": ("needed",)}.get(order, ("drawn",))
    ordered = visits_to_review(results, camera_names(results, camera), order, occasions, species)
    with writing_table(path, (*HEADER, *why, "by", *DETAILS), bom=True) as add:
        for visit, flag in ordered if why else ((visit, False) for visit in all_visits(results, camera, options.gap)):
            undated.update([] if visit.dated else [visit.camera])
            for seen in visit.sightings:
                best = seen.best
                row = (
                    visit.id, visit.camera, visit.start.isoformat(), visit.end.isoformat(), seen.label, seen.count,
                    visit.frames, best.id, rounded(seen.confidence), seen.reviewed, seen.uncertain, seen.frames,
                    options.name(best.file) if best.file else None, best.number, visit.time_source,
                    *[flag] * len(why), seen.by, *map(seen.details.get, DETAILS),
                )  # fmt: skip
                add(row)
    if undated:
        logger.warning(
            "%s visits at %s are of files that hold no capture time, so their count is rough",
            *(f"{undated.total():,}", listing(undated, len(undated))),
        )


def write_reviews(results: Results, path: Path | None, options: Options) -> None:
    """A row for each label of each entry, the oldest first."""
    with writing_table(path, LOG, bom=True) as add:
        for name, one in reviews.log(results, "WHERE coalesce(name = ?, 1)", options.camera):
            action = "undo" if one.undoes else "label" if one.animals else "withdraw"
            for at, animal in enumerate([*one.animals.items()] or [(None, None)]):
                details = (None if at else one.details.get(key) for key in DETAILS)
                row = (one.revision, one.time, one.by, name, one.visit, one.frame, *animal)
                add((*row, "visit" if one.whole else "frame", action, *details, one.source, one.undoes))
