"""The formats of `t3a results` that hold no pictures, by name, for the command and for the review page."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from t3a.outputs import r_tables
from t3a.outputs.camtrap_dp import write_camtrap_dp
from t3a.outputs.frames_csv import write_frames
from t3a.outputs.megadetector import write_megadetector
from t3a.outputs.options import Options as Options
from t3a.outputs.species import write_species
from t3a.outputs.visits_csv import write_reviews, write_visits
from t3a.store import Results
from t3a.store.export_paths import Places, open_places

WRITERS: dict[str, Callable[[Results, Path | None, Options], None]] = {
    "csv": lambda results, out, asked: write_frames(results, out, camera=asked.camera, name=asked.name, bom=True),
    "visits": write_visits,
    "species": write_species,
    "reviews": write_reviews,
    "record-table": r_tables.write_record_table,
    "effort": r_tables.write_effort,
    "detection-history": r_tables.write_detection_history,
    "megadetector": lambda results, out, asked: write_megadetector(results, out, camera=asked.camera, name=asked.name),
    "camtrap-dp": write_camtrap_dp,
}


def write_format(results: Results, format: str, out: Path | None, options: Options) -> Places | None:
    """Without `out`, text goes to standard output. Returns how the files were named, if not as they are stored."""
    placed = options.relative_to or format in ("megadetector", "camtrap-dp")
    with open_places(results, options.relative_to) if placed else nullcontext() as places:
        WRITERS[format](results, out, replace(options, name=places.name) if places else options)
    return places
