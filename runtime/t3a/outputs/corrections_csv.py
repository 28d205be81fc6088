"""Reads reviewed labels back: from the report's download, from our own CSVs once edited, or from Timelapse's."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from t3a.control import checked_label
from t3a.data.spreadsheet import FOLDER, HEADERS, file_of
from t3a.errors import InputError
from t3a.outputs.places import Place, Places, open_places
from t3a.outputs.sightings import role_of
from t3a.store import FrameRecord, Results
from t3a.text.names import fold, listing, match, unknown
from t3a.text.tables import Column, Row, Table, read_table
from t3a.text.times import parse_time

logger = logging.getLogger(__name__)

COLUMNS = {
    "id": Column(("id", "frame id")),
    "camera": Column(("camera",)),
    "file": Column(HEADERS["file"]),
    "frame": Column(("frame",)),
    "folder": FOLDER,
    "root": Column(("RootFolder",)),
    "time": Column(("DateTime", "time")),
    "reviewed": Column(("reviewed",)),
    # Any of these shows that the labels were filled in by the model, and not by a reviewer.
    "predicted": Column(("model_label", "source_label", "confidence", "model_confidence", "source_confidence")),
}
NO = frozenset({"", "false", "no", "n", "0", "falsch", "faux", "falso", "onwaar"})
YES = frozenset({"true", "yes", "y", "1", "x", "wahr", "vrai", "verdadero", "vero", "waar"})  # as Excel translates it
OUR_ID = re.compile(r"f[0-9a-f]{19}", re.IGNORECASE)
MOST_FAULTS = 10


def read_corrections(
    results: Results,
    path: Path,
    *,
    label_column: str | None = None,
    relative_to: Path | None = None,
    new_species: bool = False,
) -> list[tuple[str, str | None]]:
    """Return (frame id, label) for each frame that the file changes; None withdraws. One faulty row refuses it all."""
    label = Column((label_column,) if label_column else HEADERS["label"], True, "--label-column")
    wanted: dict[str, tuple[str | None, int, bool]] = {}  # the label, its line, and whether it is news to the store
    faults: list[str] = []
    with ExitStack() as stack:
        table = stack.enter_context(read_table(path, {**COLUMNS, "label": label}))
        if "id" not in table.headers and "file" not in table.headers:
            raise InputError(f"{path} does not say which frames it means; expected a column 'id', or 'file'")
        places = cache(lambda: stack.enter_context(open_places(results, relative_to)))
        reader = _Reader(results, table, places, exact=relative_to is not None, new_species=new_species)
        for row in table.rows:
            try:
                for frame, new in reader.read(row):
                    other, line, _ = wanted.setdefault(frame.id, (new, row.line, new != frame.correction))
                    if other != new:
                        raise InputError(f"it gives {new!r} to the frame that line {line} gives {other!r}. Keep one.")
            except InputError as error:
                faults.append(f"line {row.line}: {error}")
                if len(faults) == MOST_FAULTS:
                    faults.append("and perhaps more")
                    break
    if faults:
        raise InputError("\n  ".join([f"nothing was corrected, because of these rows of {path}:", *faults]))
    if reader.failed:
        lines = listing(reader.failed, len(reader.failed))
        logger.warning("Passed over files that could not be classified, on lines %s", lines)
    if reader.unchanged:
        logger.info(
            "%s rows still have the model's label, and do not count as reviewed. To confirm one, set reviewed to true.",
            f"{reader.unchanged:,}",
        )
    if reader.confirmed:
        logger.info("%s labels agree with the model's, and count as reviewed", f"{reader.confirmed:,}")
    return [(id, new) for id, (new, _, news) in wanted.items() if news]


class _Reader:
    def __init__(
        self, results: Results, table: Table, places: Callable[[], Places], *, exact: bool, new_species: bool
    ) -> None:
        self._results, self._places, self._exact = results, places, exact
        self._label = cache(lambda typed: checked_label(typed, results.model.classes, new_species))
        self._cameras = [camera.name for camera in results.cameras()]
        self._class = cache(lambda typed: match(typed, results.model.classes))
        self._timelapse = "folder" in table.headers
        # A column that a reviewer added to our table is blank wherever there was nothing to say.
        self._our_column = fold(table.headers["label"]) == "label"
        # Where the model filled the labels in, one counts only if it was changed or its row is marked as reviewed.
        self._prefilled = self._our_column if "predicted" in table.headers else "reviewed" in table.headers
        self.unchanged = 0
        self.confirmed = 0
        self.failed: list[int] = []

    def read(self, row: Row) -> list[tuple[FrameRecord, str | None]]:
        typed = row["label"] if self._class(row["label"]) else row.value("label")
        by_id = bool(row["id"] and (OUR_ID.fullmatch(row["id"]) or not row["file"]))  # other tools number their rows
        if not typed and not by_id:
            return []  # not looked at yet
        frames = self._by_id(row) if by_id else self._by_path(row)
        if frames[0].status == "error":
            self.failed += [row.line] * bool(typed)
            return []
        if not typed:
            return [(frames[0], None)] if self._our_column else []
        unchanged = all(frame.model_label == self._class(typed) for frame in frames)
        if unchanged and self._prefilled and not _ticked(row):
            self.unchanged += 1
            return []
        known = frames[0].correction
        label = known if known and fold(known) == fold(typed) else self._label(typed)
        self.confirmed += unchanged and not known
        return [(frame, label) for frame in self._showing(frames, label)]

    def _by_id(self, row: Row) -> list[FrameRecord]:
        if frame := self._results.frame(row["id"].lower()):
            return [frame]
        raise InputError(f"no frame has the id {row['id']!r}. Is this the right results folder?")

    def _by_path(self, row: Row) -> list[FrameRecord]:
        name = file_of(row).removeprefix("./")
        if not name:
            raise InputError("it has a label, but neither an id nor a file.")
        found = self._candidates(row, name)
        if not found:
            raise InputError(f"no file {name!r} has been classified. Check its camera and folders.")
        choices = [self._places().frames(place) for place in found]
        if len(choices) > 1:
            with suppress(InputError):
                time = parse_time(row["time"]).replace(microsecond=0, tzinfo=None)
                choices = [frames for frames in choices if _starts(frames) == time] or choices
        if len(choices) > 1:
            wholes = sorted({place.whole for place in found})
            if len(wholes) == 1:
                raise InputError(f"{len(found)} cards had a file at {wholes[0]}. Add its DateTime or id as a column.")
            raise InputError(
                f"{name!r} could be {listing(wholes, len(wholes), 3)}. "
                "Give the folder where the paths start with --relative-to, or add a column camera, DateTime or id."
            )
        frames = [frame for frame in choices[0] if not row["frame"] or str(frame.number) == row["frame"]]
        if not frames:
            raise InputError(f"the store has no frame {row['frame']} of {name!r}. The frames CSV lists those it has.")
        return frames

    def _candidates(self, row: Row, name: str) -> list[Place]:
        places = self._places()
        found = places.ending(places.root + name if self._exact else name) or places.named(name)
        if row["camera"] and (camera := match(row["camera"], self._cameras)):
            found = [place for place in found if place.camera == camera]
        elif row["camera"] and not self._timelapse:
            raise InputError(unknown("camera", row["camera"], self._cameras))
        if len(found) > 1 and row["root"]:
            ending = fold(f"/{row['root']}/{name}")
            found = [place for place in found if fold(place.whole).endswith(ending)] or found
        if not self._timelapse:  # our own paths start at SOURCE
            found = [place for place in found if name in (place.path, place.name)] or found
        return found

    def _showing(self, frames: Sequence[FrameRecord], label: str) -> Sequence[FrameRecord]:
        """A clip's animal is seldom in every frame, and the empty ones would teach the camera wrongly."""
        model = self._results.model
        if role_of(label, model) == "empty":
            return frames
        occupied = [frame for frame in frames if role_of(frame.label or "", model) != "empty"]
        return occupied or [min(frames, key=lambda frame: frame.empty_probability or 0.0)]


def _starts(frames: Sequence[FrameRecord]) -> datetime | None:
    return frames[0].time.replace(microsecond=0, tzinfo=None) if frames and frames[0].time else None


def _ticked(row: Row) -> bool:
    mark = fold(row.value("reviewed"))
    if mark not in YES and mark not in NO:
        raise InputError(f"reviewed is {row['reviewed']!r}; expected true or false.")
    return mark in YES
