"""The formats of `t3a results` that hold no pictures, by name, for the command and for the review page."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from t3a.outputs import r_tables
from t3a.outputs.camtrap_dp import Survey, write_camtrap_dp
from t3a.outputs.effort import Effort, Occasions
from t3a.outputs.frames_csv import stored_path, write_frames
from t3a.outputs.megadetector import write_megadetector
from t3a.outputs.species import write_species
from t3a.outputs.visits_csv import write_reviews, write_visits
from t3a.store import Results
from t3a.store.deployments import kept_deployments
from t3a.store.export_paths import Places, open_places


@dataclass(frozen=True)
class Options:
    camera: str | None = None
    relative_to: Path | None = None
    gap: float | None = None
    deployments: Path | None = None
    species: str | None = None  # the one label that a table is of, or the path of Camtrap DP's table of names
    occasion: int | None = None  # days
    title: str | None = None
    contact: str | None = None
    sampling_design: str | None = None
    capture_method: str | None = None
    order: str = "time"  # of the visits
    unreviewed: str | None = None  # "keep", "drop" or "mark"; without it, a table that would rest on them is refused


def write_format(results: Results, format: str, out: Path | None, options: Options) -> Places | None:
    """Without `out`, text goes to standard output. Returns how the files were named, if not as they are stored."""
    camera, gap = options.camera, options.gap
    placed = options.relative_to or format in ("megadetector", "camtrap-dp")
    with open_places(results, options.relative_to) if placed else nullcontext() as places:
        name = places.name if places else stored_path
        if format == "csv":
            write_frames(results, out, camera=camera, name=name, bom=True)
        elif format == "visits" and options.order != "confirm":
            write_visits(results, out, camera=camera, name=name, gap=gap, order=options.order)
        elif format == "species":
            write_species(results, out, camera=camera)
        elif format == "reviews":
            write_reviews(results, out, camera=camera)
        elif format == "megadetector":
            write_megadetector(results, out, camera=camera, name=name)
        elif format == "camtrap-dp":
            assert out
            names = Path(options.species) if options.species else None
            method = options.capture_method or Survey.capture_method
            about = Survey(
                options.deployments or kept_deployments(results.folder),
                names,
                options.title,
                options.contact,
                options.sampling_design,
                method,
            )
            write_camtrap_dp(results, out, about, camera=camera, name=name, gap=gap)
        else:
            effort, days = Effort(results, options.deployments, [camera] if camera else ()), options.occasion
            species, unreviewed = r_tables.species_named(options.species, results.model), options.unreviewed
            if format == "visits":
                occasions = Occasions(effort, days or 1)
                write_visits(
                    results, out, camera=camera, name=name, order="confirm", occasions=occasions, species=species
                )
            elif format == "record-table":
                r_tables.write_record_table(effort, out, species=species, unreviewed=unreviewed, gap=gap, name=name)
            elif format == "detection-history":
                r_tables.write_detection_history(
                    results.model, effort, out, species=species, days=days or 1, unreviewed=unreviewed
                )
            elif days:
                r_tables.write_effort_by_occasion(effort, out, days=days)
            else:
                r_tables.write_effort(effort, out)
    return places
