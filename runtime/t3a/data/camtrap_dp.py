"""DATA as a Camtrap DP package: its `media.csv`, labelled by its `observations.csv`."""

import logging
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import fold, listing
from t3a.base.tables import Column, Row, Table, read_table
from t3a.base.times import parse_times, seconds_of
from t3a.data.samples import MACHINE_LABELS, Columns, Sample
from t3a.data.spreadsheet import box_of
from t3a.data.uploads import Upload, placed
from t3a.media.box import Box
from t3a.media.walk import is_video

logger = logging.getLogger(__name__)

MEDIA = {
    **{name: Column((name,), True) for name in ("mediaID", "deploymentID", "filePath")},
    **{name: Column((name,)) for name in ("timestamp", "fileName", "fileMediatype")},
}
OBSERVATIONS = {
    "observationType": Column(("observationType",), True),
    **{name: Column((name,)) for name in ("mediaID", "deploymentID", "eventID", "eventStart", "eventEnd")},
    "method": Column(("classificationMethod",)),
    **{name: Column((f"bbox{name}",)) for name in Box._fields},
}
LABELS = {"blank": "empty", "human": "human", "vehicle": "vehicle", "unknown": "", "unclassified": ""}


def package_of(path: Path) -> Path | None:
    """The package's folder, where `path` is that folder, its `datapackage.json` or its `observations.csv`."""
    folder = path.parent if path.name in ("datapackage.json", "observations.csv") else path
    return folder if all((folder / name).is_file() for name in ("media.csv", "observations.csv")) else None


def read_camtrap_dp(folder: Path, columns: Columns, root: Path | None, *, alone: bool = True) -> list[Sample]:
    """The labelled stills, in the order of `media.csv`. One with several observations is there once for each."""
    media_table, media = _read(folder / "media.csv", MEDIA)
    label = _named(columns.label, "scientificName", "--label-column", alone)
    table, observations = _read(folder / "observations.csv", {**OBSERVATIONS, "label": label})
    times = _times(media_table, media, "timestamp")
    domains = _domains(folder, columns.domain, alone)
    own, events = _by_picture(table, observations, media, times)
    uploads, guesses, skipped = [], 0, defaultdict(list)
    for at, row in enumerate(media):
        deployment, address = row["deploymentID"], row["filePath"]
        if not deployment or not address:
            raise InputError(f"{media_table.where(row)} lacks its deploymentID or filePath. Fill it in, or delete it.")
        about = own[row["mediaID"]], events[at]
        # A person's word before a model's; then what was said of the picture before what was said of its event.
        reviewed = ([one for one in some if _label(one) and fold(one["method"]) != "machine"] for some in about)
        chosen = next(filter(None, [*reviewed, *([one for one in some if _label(one)] for some in about)]), [])
        if is_video(address) or fold(row["fileMediatype"]).startswith(("video", "audio")):
            skipped["are no stills"].append(address)
        elif not chosen:
            skipped["have no label"].append(address)
        elif not chosen[0].value("mediaID") and {_label(one) for one in about[0]} == {"empty"} != {_label(chosen[0])}:
            skipped["a model found blank within an animal's event"].append(address)
        else:
            guesses += fold(chosen[0]["method"]) == "machine"
            time = moment.replace(tzinfo=None) if (moment := times[at]) and columns.time != "" else None
            event = next((one["eventID"] for some in about for one in some if one.value("eventID")), None)
            for one in chosen:
                sample = Sample(
                    Path(), _label(one), folder.name if columns.domain == "" else domains.get(deployment) or deployment,
                    time, None if columns.sequence == "" else event, boxes=box_of(table, one),
                )  # fmt: skip
                uploads.append(Upload(sample, address, row["fileName"], deployment))
    for reason, names in skipped.items():
        logger.info("%s: skipped files that %s: %s", folder.name, reason, listing(names, len(names), 3))
    if guesses:
        logger.warning(MACHINE_LABELS, folder.name, guesses)
    try:
        return placed(uploads, media_table.path, root)
    except InputError:
        if root is None and all(upload.is_path for upload in uploads):  # the tables may lie beside the pictures' folder
            with suppress(InputError):
                return placed(uploads, media_table.path, folder.parent)
        raise


def _read(path: Path, columns: Mapping[str, Column]) -> tuple[Table, list[Row]]:
    with read_table(path, columns) as table:
        return table, list(table.rows)


def _named(header: str | None, usual: str, option: str, alone: bool) -> Column:
    """Among several DATA, an option may be meant for another."""
    return Column((header or usual,) if alone else (header or usual, usual), True, option)


def _times(table: Table, rows: Sequence[Row], key: str) -> list[datetime | None]:
    return parse_times([row.value(key) for row in rows], [table.where(row) for row in rows])


def _label(observation: Row) -> str:
    return LABELS.get(fold(observation["observationType"]), observation.value("label"))


def _domains(folder: Path, header: str | None, alone: bool) -> dict[str, str]:
    """Each deployment's value under that header of `deployments.csv`."""
    path = folder / "deployments.csv"
    if not header or not (alone or path.is_file()):
        return {}
    columns = {
        "id": Column(("deploymentID",), True),
        "domain": _named(header, "deploymentID", "--domain-column", alone),
    }
    return {row["id"]: row.value("domain") for row in _read(path, columns)[1]}


def _by_picture(
    table: Table, observations: Sequence[Row], media: Sequence[Row], times: Sequence[datetime | None]
) -> tuple[dict[str, list[Row]], dict[int, list[Row]]]:
    """The observations of each `mediaID`, and those of the events in whose time each row of `media` lies."""
    own, events, timed = defaultdict(list), defaultdict(list), defaultdict(list)
    for seconds, at in sorted((seconds_of(time), at) for at, time in enumerate(times) if time):
        timed[media[at]["deploymentID"]].append((seconds, at))
    for one in observations:
        if one.value("mediaID"):
            own[one["mediaID"]].append(one)
    wide = [one for one in observations if not one.value("mediaID")]
    for one, start, end in zip(wide, _times(table, wide, "eventStart"), _times(table, wide, "eventEnd"), strict=True):
        if not start or not end:
            raise InputError(
                f"{table.where(one)} has neither a mediaID, nor an eventStart and an eventEnd. Add either."
            )
        taken = timed[one["deploymentID"]]
        for _, at in taken[
            bisect_left(taken, (seconds_of(start),)) : bisect_right(taken, (seconds_of(end), len(media)))
        ]:
            events[at].append(one)
    return own, events
