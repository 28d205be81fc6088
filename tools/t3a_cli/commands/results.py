"""`t3a results`: a results folder as tables, as the formats of other tools, or as sorted files."""

import logging
from contextlib import ExitStack
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a_cli.progress import show_progress

if TYPE_CHECKING:
    from t3a.store import Results

log = logging.getLogger(__name__)


class Format(str, Enum):
    csv = "csv"
    events = "events"
    megadetector = "megadetector"
    camtrap_dp = "camtrap-dp"
    copies = "copies"
    links = "links"
    data = "data"


class SamplingDesign(str, Enum):
    simple_random = "simpleRandom"
    systematic_random = "systematicRandom"
    clustered_random = "clusteredRandom"
    experimental = "experimental"
    targeted = "targeted"
    opportunistic = "opportunistic"


class CaptureMethod(str, Enum):
    activity_detection = "activityDetection"
    time_lapse = "timeLapse"


PICTURES = (Format.copies, Format.links, Format.data)
FORMAT_HELP = (
    "csv: a row for each frame. events: a row for each sighting. megadetector: JSON for Timelapse. camtrap-dp: a "
    "package for GBIF. copies, links: files in a folder for each label. data: reviewed frames, for `t3a train`."
)


def _camtrap(help: str, metavar: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(help=help, metavar=metavar, case_sensitive=False, rich_help_panel="Camtrap DP")


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    format: Annotated[Format, typer.Option(metavar="FORMAT", case_sensitive=False, help=FORMAT_HELP)] = Format.csv,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The file or folder to write. Without it, text goes to stdout.")
    ] = None,
    camera: Annotated[str | None, typer.Option(metavar="NAME", help="Only this camera.")] = None,
    relative_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Start paths here: the folder that Timelapse opens.")
    ] = None,
    gap: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The pause that ends an event.", show_default="60")
    ] = None,
    deployments: Annotated[Path | None, _camtrap("Columns: camera, latitude, longitude, utc_offset.", "CSV")] = None,
    species: Annotated[Path | None, _camtrap("Columns: label, scientificName; if not in the above.", "CSV")] = None,
    title: Annotated[str | None, _camtrap("The project's title.")] = None,
    contact: Annotated[str | None, _camtrap("The person or organisation to ask about the data.", "NAME")] = None,
    sampling_design: Annotated[SamplingDesign | None, _camtrap("How the places were chosen.")] = None,
    capture_method: Annotated[CaptureMethod | None, _camtrap("By default, activityDetection.")] = None,
) -> None:
    """Write results for a spreadsheet, Timelapse or GBIF, or sort the files by label. Corrections are applied."""
    survey = {"deployments": deployments, "species": species, "title": title, "contact": contact}
    choices = {"sampling-design": sampling_design, "capture-method": capture_method}
    unused = {
        **({} if format is Format.camtrap_dp else survey | choices),
        "relative-to": relative_to if format in PICTURES else None,
        "gap": None if format in (Format.events, Format.camtrap_dp) else gap,
    }
    for option, value in unused.items():
        if value is not None:
            raise typer.BadParameter(f"it has no effect on --format {format.value}", param_hint=f"--{option}")
    if out is None and format in (*PICTURES, Format.camtrap_dp):
        raise typer.BadParameter(f"--format {format.value} writes a folder; name one", param_hint="--out")
    if gap is not None and not gap >= 0:
        raise typer.BadParameter(f"{gap} is not a number of seconds, 0 or more", param_hint="--gap")

    from t3a.outputs.frames_csv import stored_path, write_frames
    from t3a.outputs.predictions import is_edited, tables_in
    from t3a.store import Results
    from t3a.store.database import DATABASE
    from t3a.store.places import open_places
    from t3a.text.names import match

    if out and out.resolve() == (folder / DATABASE).resolve():
        raise typer.BadParameter(f"{out} is the store itself; name another file", param_hint="--out")
    with Results.open(folder) as results, ExitStack() as stack:
        if out and out.resolve() in tables_in(folder.resolve()) and is_edited(results, out):
            raise typer.BadParameter(f"{out} has been edited; rename it, or name another file", param_hint="--out")
        if camera is not None:
            camera = results.camera(match(camera, [one.name for one in results.cameras()]) or camera).name
        if out and format in PICTURES:
            print(_write_pictures(results, format, out, camera))
            return
        places = None
        if relative_to or format in (Format.megadetector, Format.camtrap_dp):
            places = stack.enter_context(open_places(results, relative_to))
        name = places.name if places else stored_path
        if format is Format.csv:
            write_frames(results, out, camera=camera, name=name, bom=True)
        elif format is Format.events:
            from t3a.outputs.events_csv import write_events

            write_events(results, out, camera=camera, name=name, gap=gap)
        elif format is Format.megadetector:
            from t3a.outputs.megadetector import write_megadetector

            write_megadetector(results, out, camera=camera, name=name)
        elif out:
            from t3a.outputs.camtrap_dp import Survey, write_camtrap_dp

            design = sampling_design.value if sampling_design else None
            method = (capture_method or CaptureMethod.activity_detection).value
            about = Survey(deployments, species, title, contact, design, method)
            write_camtrap_dp(results, out, about, camera=camera, name=name, gap=gap)
    if places and places.root and not relative_to:
        log.info("Paths start at %s. For another folder, use --relative-to.", places.root)
    if places and places.displaced:
        log.warning(
            "%s files have a mark (~) in their names, since a later card had other files at the same paths. "
            "`t3a run` on the folder that now holds them records their real paths.",
            f"{places.displaced:,}",
        )
    if out:
        print(f"Wrote {out}")


def _write_pictures(results: "Results", format: Format, out: Path, camera: str | None) -> str:
    from t3a.outputs.reviewed import LABELS, write_reviewed
    from t3a.outputs.sorted_files import write_sorted

    with show_progress() as progress:
        if format is Format.data:
            count = write_reviewed(results, out, camera=camera, progress=progress)
            return f"Wrote {count:,} reviewed frames. To train on them, add {out / LABELS} to the DATA of `t3a train`."
        counts = write_sorted(results, out, links=format is Format.links, camera=camera, progress=progress)
    return f"Sorted {counts['new']:,} files into {out}; {counts['there']:,} were there already."
