"""`t3a results`: a results folder as tables, as the formats of other tools, or as sorted files."""

import logging
import shlex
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
    visits = "visits"
    species = "species"
    reviews = "reviews"
    record_table = "record-table"
    effort = "effort"
    detection_history = "detection-history"
    megadetector = "megadetector"
    camtrap_dp = "camtrap-dp"
    xmp = "xmp"
    copies = "copies"
    links = "links"
    data = "data"


class Order(str, Enum):
    time = "time"
    worth = "worth"
    random = "random"
    confirm = "confirm"


class Unreviewed(str, Enum):
    keep = "keep"
    drop = "drop"
    mark = "mark"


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


SORTED = (Format.copies, Format.links)
PICTURES = (*SORTED, Format.data)
FOR_R = (Format.record_table, Format.effort, Format.detection_history)
FORMAT_HELP = (
    "csv: a row for each frame. visits: a row for each stay and species. species: how many visits each truly made. "
    "reviews: who said what, and when. record-table, effort, detection-history: for camtrapR and unmarked. "
    "megadetector: JSON for Timelapse. camtrap-dp: a package for GBIF. xmp: keywords for digiKam. "
    "copies, links: files in a folder for each label. data: reviewed frames, for `t3a train`."
)
CHOICES = """
Review them in `t3a serve`, or list them:
  {}
Or say what is to become of them:
  --unreviewed drop  leave them out
  --unreviewed mark  write 1 for a guess and 2 for a confirmed one, as unmarked's occuFP takes them
  --unreviewed keep  count the guesses that the model is sure of as facts"""


def _seconds(gap: float | None) -> float | None:
    if gap is not None and not gap >= 0:
        raise typer.BadParameter(f"{gap} is not a number of seconds, 0 or more")
    return gap


Gap = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="The pause that ends a visit.", show_default="60", callback=_seconds),
]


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
    gap: Gap = None,
    order: Annotated[
        Order | None,
        typer.Option(
            case_sensitive=False,
            help="Of visits. worth: the unreviewed, those most worth a review first. random: those that measure "
            "accuracy. confirm: those that settle a detection history.",
            show_default="time",
        ),
    ] = None,
    unreviewed: Annotated[
        Unreviewed | None,
        typer.Option(
            case_sensitive=False,
            help="For a record table or a detection history: keep the model's sure guesses, drop all guesses, or mark "
            "them. Without it, a table that would rest on guesses is refused.",
        ),
    ] = None,
    deployments: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV", help="Columns: camera, start, end; for Camtrap DP, latitude, longitude, utc_offset."
        ),
    ] = None,
    species: Annotated[
        str | None,
        typer.Option(metavar="LABEL|CSV", help="Only this species; for Camtrap DP, a CSV of label,scientificName."),
    ] = None,
    occasion: Annotated[
        int | None,
        typer.Option(
            metavar="DAYS", min=1, max=3660, help="A detection history's (1); makes effort a matrix to match."
        ),
    ] = None,
    empty_above: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Sort a visit as empty if P(empty) is above this in all its frames.",
            show_default="the model's",
        ),
    ] = None,
    beside: Annotated[
        bool, typer.Option("--beside", help="Write the XMP sidecars beside the photos, even on a card.")
    ] = False,
    title: Annotated[str | None, _camtrap("The project's title.")] = None,
    contact: Annotated[str | None, _camtrap("The person or organisation to ask about the data.", "NAME")] = None,
    sampling_design: Annotated[SamplingDesign | None, _camtrap("How the places were chosen.")] = None,
    capture_method: Annotated[CaptureMethod | None, _camtrap("By default, activityDetection.")] = None,
) -> None:
    """Write results for a spreadsheet, R, Timelapse or GBIF, or sort the files by label. Corrections are applied."""
    package, confirm = [Format.camtrap_dp], [Format.visits] * (order is Order.confirm)
    presences = [Format.record_table, Format.detection_history]
    survey = {"title": title, "contact": contact, "sampling-design": sampling_design, "capture-method": capture_method}
    serves = {
        **{option: (value, package) for option, value in survey.items()},
        "deployments": (deployments, [*package, *FOR_R, *confirm]),
        "species": (species, [*package, *presences, *confirm]),
        "occasion": (occasion, [Format.effort, Format.detection_history, *confirm]),
        "unreviewed": (unreviewed, presences),
        "beside": (beside or None, [Format.xmp]),
        "order": (order, [Format.visits]),
        "empty-above": (empty_above, SORTED),
        "relative-to": (
            relative_to,
            [Format.csv, Format.visits, Format.record_table, Format.megadetector, Format.xmp, *package],
        ),
        "gap": (gap, [Format.visits, *presences, *package, *SORTED]),
    }
    for option, (value, formats) in serves.items():
        if value is not None and format not in formats:
            raise typer.BadParameter(f"it has no effect on --format {format.value}", param_hint=f"--{option}")
    if gap is not None and order not in (None, Order.time):
        raise typer.BadParameter("visits are reviewed as their cameras cut them; leave it out", param_hint="--gap")
    if out is None and format in (*PICTURES, Format.camtrap_dp):
        raise typer.BadParameter(f"--format {format.value} writes a folder; name one", param_hint="--out")
    if format is Format.xmp and bool(out) == beside:
        raise typer.BadParameter("name a folder for the sidecars, or else give --beside", param_hint="--out")
    if empty_above is not None and not 0 <= empty_above <= 1:
        raise typer.BadParameter(f"{empty_above} is not a probability from 0 to 1", param_hint="--empty-above")
    if out and deployments and out.resolve() == deployments.resolve():
        raise typer.BadParameter(f"{out} is your deployments file; name another", param_hint="--out")

    from t3a.base.errors import InputError
    from t3a.base.names import match
    from t3a.outputs.file_writer import is_pipe_or_device
    from t3a.outputs.formats import Options, write_format
    from t3a.outputs.keywords import write_sidecars
    from t3a.outputs.predictions import write_predictions
    from t3a.outputs.r_tables import UnreviewedError
    from t3a.store import Results
    from t3a.store.database import DATABASE, PREDICTIONS

    if out and out.resolve() == (folder / DATABASE).resolve():
        raise typer.BadParameter(f"{out} is the store itself; name another file", param_hint="--out")
    if out and out.resolve() == (folder / PREDICTIONS).resolve():
        if format is not Format.csv or camera or relative_to:
            raise typer.BadParameter(f"{out} is for the whole table of frames; name another file", param_hint="--out")
        print(f"Wrote {write_predictions(folder)}")
        return
    with Results.open(folder) as results:
        if camera is not None:
            camera = results.camera(match(camera, [one.name for one in results.cameras()]) or camera).name
        if out and format in PICTURES:
            print(_write_pictures(results, format, out, camera, gap, empty_above))
            return
        design, method = sampling_design and sampling_design.value, capture_method and capture_method.value
        options = Options(
            camera, relative_to, gap, deployments, species, occasion, title, contact, design, method,
            (order or Order.time).value, unreviewed and unreviewed.value,
        )  # fmt: skip
        if format is Format.xmp:
            print(f"Wrote {write_sidecars(results, out, options):,} sidecars")
            return
        try:
            places = write_format(results, format.value, out, options)
        except UnreviewedError as error:
            same: dict[str, object] = {"--order": "worth", "--camera": camera}
            if format is Format.detection_history:
                same |= {
                    "--order": "confirm",
                    "--deployments": deployments,
                    "--species": species,
                    "--occasion": occasion,
                }
            words = [str(word) for pair in same.items() if pair[1] for word in pair]
            listed = shlex.join(["t3a", "results", str(folder), "--format", "visits", *words])
            raise InputError(f"{error}{CHOICES.format(listed)}") from None
    if places and places.root and not relative_to:
        log.info("Paths start at %s. For another folder, use --relative-to.", places.root)
    if places and places.displaced:
        log.warning(
            "%s files have a mark (~) in their names, since a later card had other files at the same paths. "
            "`t3a run` on the folder that now holds them records their real paths.",
            f"{places.displaced:,}",
        )
    if out and not is_pipe_or_device(out):  # which may be standard output
        print(f"Wrote {out}")


def _write_pictures(
    results: "Results", format: Format, out: Path, camera: str | None, gap: float | None, empty_above: float | None
) -> str:
    from t3a.adjusters.blanks import UNTUNED
    from t3a.outputs.reviewed import LABELS, write_reviewed
    from t3a.outputs.sorted_files import write_sorted

    with show_progress() as progress:
        if format is Format.data:
            count = write_reviewed(results, out, camera=camera, progress=progress)
            return f"Wrote {count:,} reviewed frames. To train on them, add {out / LABELS} to the DATA of `t3a train`."
        counts = write_sorted(
            results,
            out,
            links=format is Format.links,
            camera=camera,
            gap=gap,
            empty_above=empty_above,
            progress=progress,
        )
    summary = f"Sorted {counts['new']:,} files into {out}; {counts['there']:,} were there already."
    if counts["empty"] or counts["doubtful"]:
        summary += (
            f" {counts['empty']:,} are of surely empty visits, and {counts['doubtful']:,} in doubtful/ need a look."
        )
        if empty_above is None and not results.model.tuning.blank_thresholds:
            log.warning(
                "This model was exported without a threshold for empty visits, so P(empty) had to be above %s. Look at "
                "a sample before you delete any; --empty-above changes it.",
                UNTUNED,
            )
    return summary
