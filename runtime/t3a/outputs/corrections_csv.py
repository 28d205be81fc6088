"""Reads reviewed labels back: from our own CSVs once edited, from Timelapse's, or from any `id,label`."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import checked_label, fold, listing, match, tidy, unknown
from t3a.base.tables import Column, Row, Table, read_table
from t3a.base.times import parse_time
from t3a.data.spreadsheet import FOLDER, HEADERS, file_of
from t3a.domain.records import FrameRecord
from t3a.domain.reviews import NewReview
from t3a.media.paths import storable
from t3a.outputs.csv_correction import CsvCorrection
from t3a.store import Results, reviews
from t3a.store.export_paths import Place, Places, open_places

logger = logging.getLogger(__name__)

# Any of these shows that the table is ours, and that the model filled its labels in.
PREDICTED = ("model_label", "source_label", "confidence", "model_confidence", "source_confidence")
COLUMNS = {
    "id": Column(("id", "frame id")),
    "camera": Column(("camera",)),
    "file": Column(HEADERS["file"]),
    "frame": Column(("frame",)),
    "folder": FOLDER,
    "root": Column(("RootFolder",)),
    "time": Column(("DateTime", "time")),
    "reviewed": Column(("reviewed",)),
    "count": Column(("count",)),
    "revision": Column(("revision",)),
    **{name: Column((name,)) for name in PREDICTED},
}
NO = frozenset({"", "false", "no", "n", "0", "falsch", "faux", "falso", "onwaar"})
YES = frozenset({"true", "yes", "y", "1", "x", "wahr", "vrai", "verdadero", "vero", "waar"})  # as Excel translates it
OUR_ID = re.compile(r"f[0-9a-f]{19}", re.IGNORECASE)
MOST_FAULTS = 10

UNCHANGED = "%s rows still have the model's label, and do not count as reviewed. To confirm one, set reviewed to true."
FAILED = "Passed over files that could not be classified, on lines %s"
OTHER_RESULTS = (
    "nothing was corrected: the file is from other results and has no column model_label, so the labels on lines {} "
    "may be guesses. Set reviewed to true where you gave the label, and delete the other rows."
)
KEPT = (
    "Passed over lines %s: they would undo reviews that may be later than this file. "
    "If the file is right, run this again with --overrule."
)
UNCOUNTED = "Passed over counts that are no whole numbers, on lines %s"
REPLACED = "Replaced earlier reviews, on lines %s"


def read_corrections(
    results: Results,
    path: Path,
    *,
    label_column: str | None = None,
    relative_to: Path | None = None,
    new_species: bool = False,
    overrule: bool = False,
) -> list[NewReview]:
    """Return a review for each frame or clip that the file changes. One faulty row refuses it all.

    A frames CSV may be older than a correction, which it then leaves alone unless it is to `overrule`.
    """
    label = Column((label_column,) if label_column else HEADERS["label"], True, "--label-column")
    wanted: dict[str, CsvCorrection] = {}
    faults: list[str] = []
    with ExitStack() as stack:
        table = stack.enter_context(read_table(path, {**COLUMNS, "label": label}))
        if "id" not in table.headers and "file" not in table.headers:
            raise InputError(f"{path} does not say which frames it means; expected a column 'id', or 'file'")
        places = cache(lambda: stack.enter_context(open_places(results, relative_to)))
        reader = _Reader(
            results, table, places, exact=relative_to is not None, new_species=new_species, overrule=overrule
        )
        for row in table.rows:
            try:
                for frames, new in reader.read(row):
                    said = wanted.setdefault(frames[0].id, CsvCorrection(frames, new, row.line, several=reader.several))
                    said.add(new, reader.count(row), results.model)
            except InputError as error:
                faults.append(f"line {row.line}: {error}")
                if len(faults) == MOST_FAULTS:
                    faults.append("and perhaps more")
                    break
    reader.check_origin()
    if faults:
        raise InputError("\n  ".join([f"nothing was corrected, because of these rows of {path}:", *faults]))
    reader.remark()
    for id, guess, count in reader.standing:  # a reviewer who adds a row for a second species leaves the first alone
        if id in wanted:
            with suppress(InputError):
                wanted[id].add(guess, count, results.model)
    return [
        NewReview(id, animals, clip=len(said.frames) > 1, complete=reader.several, source=reader.source)
        for id, said in wanted.items()
        if (animals := said.news()) is not None
    ]


class _Reader:
    def __init__(
        self,
        results: Results,
        table: Table,
        places: Callable[[], Places],
        *,
        exact: bool,
        new_species: bool,
        overrule: bool,
    ) -> None:
        self._results, self._places, self._exact = results, places, exact
        self._check_label = cache(lambda typed: checked_label(typed, results.model.labels, new_species))
        self._cameras = [camera.name for camera in results.cameras()]
        self._class = cache(lambda typed: match(typed, results.model.labels))
        self._timelapse = "folder" in table.headers
        # A column that a reviewer added to our table is blank wherever there was nothing to say.
        self._our_column = fold(table.headers["label"]) == "label"
        our_table = any(name in table.headers for name in PREDICTED)
        # Where the model filled the labels in, one counts only if it was changed or its row is marked as reviewed.
        self._prefilled = self._our_column if our_table else "reviewed" in table.headers
        self._has_guess = self._prefilled and "model_label" in table.headers
        self.several = not our_table and (self._timelapse or not self._our_column)  # a picture may have several rows
        self.standing: list[tuple[str, str | None, int | None]] = []  # the id, label and count of its unchanged rows
        self._careful, self.source = our_table and not overrule, storable(str(table.path.resolve()))
        self._unchanged = self._confirmed = 0
        self._other_results = False
        self._unmarked: list[int] = []  # lines whose label differs from the store's guess, in a table without its own
        self._remarks: dict[str, list[object]] = {remark: [] for remark in (FAILED, KEPT, REPLACED, UNCOUNTED)}

    def read(self, row: Row) -> Sequence[tuple[Sequence[FrameRecord], str | None]]:
        typed = row["label"] if self._class(row["label"]) else row.value("label")
        by_id = bool(row["id"] and (OUR_ID.fullmatch(row["id"]) or not row["file"]))  # other tools number their rows
        if not typed and not by_id:
            return []  # not looked at yet
        # The row's own guess decides, since these results may have another, or no longer have the frame.
        if self._has_guess and fold(row["label"]) == fold(row["model_label"]) and not (typed and _ticked(row)):
            self._unchanged += bool(typed)
            return []
        frames = self._by_id(row) if by_id else self._by_path(row)
        if frames[0].status == "error":
            self._remarks[FAILED] += [row.line] * bool(typed)
            return []
        if not typed:
            return [(frames[:1], None)] if self._our_column and self._may_change(row, frames[:1], None) else []
        agrees = all(frame.model_label == self._class(typed) for frame in frames)
        if self._prefilled and not self._has_guess and not _ticked(row):
            self._other_results = self._other_results or _from_other_results(row, frames)
            if agrees:
                self._unchanged += 1
                self.standing += [(frame.id, frame.model_label, self.count(row)) for frame in frames if self.several]
                return []
            self._unmarked.append(row.line)
            if self._other_results:
                return []
        known = frames[0].correction
        label = known if known and fold(known) == fold(typed) else self._class(typed) or tidy(typed)
        changes = [(frames, label)] if self._may_change(row, frames, label) else []
        if changes and label != known:
            self._check_label(label)
        self._confirmed += bool(changes and agrees and not known)
        return changes

    def count(self, row: Row) -> int | None:
        """Timelapse's counters start at 0, which is no count."""
        text = row.value("count") if self.several else ""
        if text and not (whole := re.fullmatch(r"(\d{1,5})(?:[.,]0*)?", text)):
            self._remarks[UNCOUNTED].append(row.line)
        return (int(whole[1]) or None) if text and whole else None

    def check_origin(self) -> None:
        if self._other_results and self._unmarked:
            raise InputError(OTHER_RESULTS.format(listing(self._unmarked, len(self._unmarked))))

    def remark(self) -> None:
        for remark, lines in self._remarks.items():
            if lines:
                logger.warning(remark, listing(lines, len(lines)))
        if self._unchanged:
            logger.info(UNCHANGED, f"{self._unchanged:,}")
        if self._confirmed:
            logger.info("%s labels agree with the model's, and count as reviewed", f"{self._confirmed:,}")

    def _may_change(self, row: Row, frames: Sequence[FrameRecord], label: str | None) -> bool:
        """A label that was edited looks just like one that was reviewed after the table was written, but for the
        revision in its row. A table does not conflict with itself."""
        frame = max(frames, key=lambda frame: frame.revision)
        if any(label == one.correction or (self.several and label in one.named) for one in frames):
            return True
        conflict = f"{row.line} ({label or 'blank'}, against {frame.correction or 'a withdrawal'})"
        seen = re.fullmatch(r"(\d{1,18})(?:[.,]0*)?", row["revision"])
        seen_up_to = int(seen[1]) if seen and not _from_other_results(row, frames) else 0
        later = reviews.entry(self._results, frame.revision) if self._careful and frame.revision > seen_up_to else None
        if later and later.source != self.source:
            self._remarks[KEPT].append(conflict)
            return False
        self._remarks[REPLACED] += [conflict] * bool(frame.correction)
        return True

    def _by_id(self, row: Row) -> list[FrameRecord]:
        if frame := self._results.frame(row["id"].lower()):
            return [frame]
        raise InputError(f"no frame has the id {row['id']!r}. Is this the right results folder?")

    def _by_path(self, row: Row) -> list[FrameRecord]:
        name = file_of(row).removeprefix("./")
        if not name:
            raise InputError("it has a label, but neither an id nor a file.")
        found = self._candidates(row, name) or self._candidates(row, row["file"])  # a backslash may spell out a byte
        if not found:
            raise InputError(f"no file {name!r} has been classified. Check its camera and folders.")
        choices = [self._results.frames_of(place.id) for place in found]
        if len(choices) > 1:
            with suppress(InputError):
                time = parse_time(row["time"]).replace(microsecond=0, tzinfo=None)
                choices = [frames for frames in choices if time in _starts(frames)] or choices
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
        if row["camera"] and (camera := self._results.find_camera(row["camera"])):
            found = [place for place in found if place.camera == camera.name]
        elif row["camera"] and not self._timelapse:
            raise InputError(unknown("camera", row["camera"], self._cameras))
        if len(found) > 1 and row["root"]:
            ending = fold(f"/{row['root']}/{name}")
            found = [place for place in found if fold(place.whole).endswith(ending)] or found
        if not self._timelapse:  # our own paths start at SOURCE
            found = [place for place in found if name in (place.path, place.name)] or found
        return found


def _from_other_results(row: Row, frames: Sequence[FrameRecord]) -> bool:
    """Whether the row shows an answer that the model gave for none of these frames."""
    if row["model_label"] and all(fold(frame.model_label or "") != fold(row["model_label"]) for frame in frames):
        return True
    text = (row["model_confidence"] or row["confidence"]).replace(",", ".")
    if not re.fullmatch(r"0?\.\d{1,20}", text):  # 1 is also a reviewer's
        return False
    rounding = 10.0 ** -min(4, len(text.partition(".")[2]))
    return all(abs(float(text) - (frame.model_confidence or 0)) > rounding for frame in frames)


def _starts(frames: Sequence[FrameRecord]) -> list[datetime]:
    """Our tables have the time after any shift of the clock, and other programs the file's own."""
    times = (time for frame in frames[:1] for time in (frame.time, frame.recorded_time))
    return [time.replace(microsecond=0, tzinfo=None) for time in times if time]


def _ticked(row: Row) -> bool:
    mark = fold(row.value("reviewed"))
    if mark not in YES and mark not in NO:
        raise InputError(f"reviewed is {row['reviewed']!r}; expected true or false.")
    return mark in YES
