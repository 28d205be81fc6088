"""Reads reviewed labels back: from our own CSVs once edited, from Timelapse's, or from any `id,label`."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import checked_label, fold, listing, match, unknown
from t3a.base.tables import Column, Row, Table, read_table
from t3a.base.times import parse_time
from t3a.data.spreadsheet import FOLDER, HEADERS, file_of
from t3a.domain.records import FrameRecord
from t3a.domain.reviews import DETAILS, NewReview, checked_detail
from t3a.media.paths import storable
from t3a.outputs.sightings import camera_names
from t3a.store import Results, reviews
from t3a.store.export_paths import Place, Places, open_places

logger = logging.getLogger(__name__)

# Any of these shows that the table is ours, and that the model filled its labels in.
PREDICTED = ("model_label", "source_label", "confidence", "model_confidence", "source_confidence")
COLUMNS = {
    "id": Column(("id", "frame id")),
    "file": Column(HEADERS["file"]),
    "folder": FOLDER,
    "root": Column(("RootFolder",)),
    "time": Column(("DateTime", "time")),
    "count": Column(("count",), numbered=True),
    "by": Column(("classifiedBy", "reviewer", "by")),
    "lifeStage": Column(("lifeStage", "age class", "age")),
    "behavior": Column(("behavior", "behaviour")),
    "observationComments": Column(("observationComments", "comments", "comment", "notes")),
    **{name: Column((name,)) for name in ("camera", "frame", "reviewed", "revision", "sex", *PREDICTED)},
}
NO = frozenset({"", "false", "no", "n", "0", "falsch", "faux", "falso", "onwaar"})
YES = frozenset({"true", "yes", "y", "1", "x", "wahr", "vrai", "verdadero", "vero", "waar"})  # as Excel translates it
OUR_ID = re.compile(r"f[0-9a-f]{19}", re.IGNORECASE)
MOST_FAULTS = 10

UNCHANGED = "%s rows still have the model's label, and do not count as reviewed. To confirm one, set reviewed to true."
FAILED = "Passed over files that could not be classified: %s"
OTHER_RESULTS = (
    "the file is from other results and has no column model_label, so this label may be a guess. "
    "Set reviewed to true where you gave the label, and delete the other rows."
)
KEPT = "Passed over what would undo reviews that may be later: %s. If it is right, run this again with --overrule."
UNCOUNTED = "Passed over counts that are no whole numbers: %s"
UNDETAILED = "Passed over details that Camtrap DP has no word for, or that are of a second species or group: %s"
REPLACED = "Replaced earlier reviews: %s"


@dataclass
class Said:
    """What a table, or a file's keywords, say of one frame or clip."""

    frames: Sequence[FrameRecord]
    where: str  # for messages
    animals: dict[str, int | None]  # none withdraws
    whole_truth: bool  # it names every species, and not only the main one
    details: Mapping[str, str] = field(default_factory=dict)
    by: str | None = None
    revision: int = 0  # how far the log had got with the frame when the table was written
    guess: bool = False  # the model filled it in, and nobody has touched it


class Changes:
    """Keeps what is news to the store. If it is `careful`, nothing replaces a review that its maker had not seen."""

    def __init__(self, results: Results, source: str, *, careful: bool) -> None:
        self._results, self._source, self._careful = results, source, careful
        self._reviews: list[NewReview] = []
        self.seen = self._confirmed = 0
        self.remarks: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, said: Said) -> None:
        self.seen += 1
        frame, clip = max(said.frames, key=lambda frame: frame.revision), len(said.frames) > 1
        before = frame.review.animals if frame.review and clip else frame.named or dict.fromkeys(frame.labels[:1])
        before, main = before if frame.review else {}, next(iter(said.animals), None)
        animals = {label: count or before.get(label) for label, count in said.animals.items()}
        if not said.whole_truth and main == frame.correction:
            animals |= {label: count for label, count in before.items() if label != main}
        details = {name: text for name, text in {**frame.details_of(main), **said.details}.items() if text}
        if (animals, details) == (before, frame.details_of(main)):
            return
        conflict = f"{said.where} ({main or 'blank'}, against {frame.correction or 'a withdrawal'})"
        later = self._careful and frame.revision > said.revision and reviews.entry(self._results, frame.revision)
        if later and later.source != self._source:  # a table does not conflict with itself
            self.remarks[KEPT].append(conflict)
            return
        self.remarks[REPLACED] += [conflict] * bool(before.keys() - animals.keys())
        self._confirmed += not before and main == frame.model_label
        self._reviews.append(NewReview(frame.id, animals, said.by, details, clip, complete=True, source=self._source))

    def reviews(self) -> list[NewReview]:
        for remark, places in self.remarks.items():
            if places:
                logger.warning(remark, listing(places, len(places)))
        if self._confirmed:
            logger.info("%s labels agree with the model's, and count as reviewed", f"{self._confirmed:,}")
        return self._reviews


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

    A frames CSV may be older than a review, which it then leaves alone unless it is to `overrule`.
    """
    label = Column((label_column,) if label_column else HEADERS["label"], True, "--label-column", numbered=True)
    faults: list[str] = []
    with ExitStack() as stack:
        table = stack.enter_context(read_table(path, {**COLUMNS, "label": label}))
        if "id" not in table.headers and "file" not in table.headers:
            raise InputError(f"{path} does not say which frames it means; expected a column 'id', or 'file'")
        places = cache(lambda: stack.enter_context(open_places(results, relative_to)))
        reader = _Reader(results, table, places, exact=relative_to is not None, new_species=new_species)
        changes = Changes(results, storable(str(path.resolve())), careful=reader.ours and not overrule)
        for row in table.rows:
            try:
                reader.read(row, changes.remarks)
            except InputError as error:
                faults.append(f"line {row.line}: {error}")
                if len(faults) == MOST_FAULTS:
                    faults.append("and perhaps more")
                    break
    if faults:
        raise InputError("\n  ".join([f"nothing was corrected, because of these rows of {path}:", *faults]))
    if not reader.ours:
        table.note_unused()
    if others := [one for one in table.unused_with(results.model.find) if not one.endswith(("_label'", "'animals'"))]:
        fix = "Call a second species' column Species2, or choose another column with --label-column."
        logger.warning("%s: the labels under %s are not used. %s", path.name, ", ".join(others), fix)
    for said in reader.said.values():
        if not said.guess:
            changes.add(said)
    if unchanged := reader.unchanged + sum(said.guess for said in reader.said.values()):
        logger.info(UNCHANGED, f"{unchanged:,}")
    return changes.reviews()


class _Reader:
    def __init__(
        self, results: Results, table: Table, places: Callable[[], Places], *, exact: bool, new_species: bool
    ) -> None:
        self._results, self._model, self._places, self._exact = results, results.model, places, exact
        self._find, self._new_species = cache(results.model.find), new_species
        self._timelapse, self._keys = "folder" in table.headers, table.numbered("label")
        self._details = [name for name in DETAILS if name in table.headers]
        self.ours = any(name in table.headers for name in PREDICTED)
        # A column that a reviewer added to our table is blank wherever there was nothing to say.
        self._our_column = fold(table.headers["label"]) == "label"
        # Where the model filled the labels in, one counts only if it was changed or its row is marked as reviewed.
        self._prefilled = self._our_column if self.ours else "reviewed" in table.headers
        self._has_guess = self._prefilled and "model_label" in table.headers
        self._several = not self.ours and (self._timelapse or not self._our_column)  # a picture may have several rows
        self.said: dict[str, Said] = {}  # by frame
        self.unchanged = 0

    def read(self, row: Row, remarks: Mapping[str, list[str]]) -> None:
        typed = {key: text for key in self._keys if (text := self._find(row[key]) or row.value(key))}
        by_id = bool(row["id"] and (OUR_ID.fullmatch(row["id"]) or not row["file"]))  # other tools number their rows
        if not typed and not (by_id and self._our_column):
            return  # not looked at yet
        where, details = f"line {row.line}", {}
        for name in self._details:
            try:
                details[name] = checked_detail(name, row.value(name))
            except InputError:
                remarks[UNDETAILED].append(f"{where} ({row[name][:20]})")
        touched = not self._prefilled or len(typed) > 1 or _ticked(row) or any(details.values())
        # The row's own guess decides, since these results may have another, or no longer have the frame.
        if self._has_guess and not touched and fold(row["label"]) == fold(row["model_label"]):
            self.unchanged += bool(typed)
            return
        frames = self._by_id(row) if by_id else self._by_path(row)
        if frames[0].status == "error":
            remarks[FAILED].extend([where] * bool(typed))
            return
        agrees = all(frame.model_label == typed.get("label") for frame in frames)
        other = self.ours and _from_other_results(row, frames, self._find(row["model_label"]))
        if typed and other and not (touched or agrees or self._has_guess):
            raise InputError(OTHER_RESULTS)
        guess = agrees and not (touched or self._has_guess)
        new = Said(frames, where, {}, self._several or len(typed) > 1, guess=guess)
        new.details = {name: text for name, text in details.items() if text or self.ours}
        new.by = None if self.ours else row.value("by") or None  # in ours, it is whoever said what is now changed
        new.revision = 0 if other else _whole(row["revision"]) or 0
        for key, text in typed.items():
            count = _whole(counted := row.value(key.replace("label", "count")))
            remarks[UNCOUNTED].extend([where] * bool(counted and count is None))
            if self.ours and (count == frames[0].count or len(frames[0].labels) > 1):
                count = None
            label = self._find(text) or checked_label(text, self._model.labels, self._new_species)
            if self._model.role_of(label) != "empty" or not new.animals:
                self._count(new, label, count)
        if (said := self.said.setdefault(frames[0].id, new)) is not new:
            self._join(said, new, remarks)

    def _count(self, said: Said, label: str, count: int | None) -> None:
        """Groups of one species add up. Timelapse's counters start at 0, which is no count."""
        label = match(label, said.animals) or label
        total = (said.animals.get(label) or 0) + (count or 0)
        said.animals[label] = total if total and self._model.role_of(label) != "empty" else None

    def _join(self, said: Said, new: Said, remarks: Mapping[str, list[str]]) -> None:
        """Timelapse has a row for each species or group. A reviewer who adds one leaves the model's own alone."""
        first, second = (next(iter(one.animals), None) for one in (said, new))
        if self._several and all(label and self._model.role_of(label) != "empty" for label in (first, second)):
            for label, count in new.animals.items():
                self._count(said, label, count)
            said.guess &= new.guess
            if first == second:  # what the groups do not share holds of neither
                said.details = dict(said.details.items() & new.details.items())
            if new.details and (first, said.details) != (second, new.details):
                remarks[UNDETAILED].append(new.where)
        elif said.guess:
            self.said[new.frames[0].id] = new
        elif first != second and not new.guess:
            raise InputError(f"it gives {second!r} to the frame that {said.where} gives {first!r}. Keep one.")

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
            raise InputError(unknown("camera", row["camera"], camera_names(self._results, None)))
        if len(found) > 1 and row["root"]:
            ending = fold(f"/{row['root']}/{name}")
            found = [place for place in found if fold(place.whole).endswith(ending)] or found
        if not self._timelapse:  # our own paths start at SOURCE
            found = [place for place in found if name in (place.path, place.name)] or found
        return found


def _from_other_results(row: Row, frames: Sequence[FrameRecord], guess: str | None) -> bool:
    """Whether the row shows an answer that the model gave for none of these frames."""
    if row["model_label"]:
        return all(guess not in (frame.model_label, frame.first_label) for frame in frames)
    text = (row["model_confidence"] or row["confidence"]).replace(",", ".")
    if not re.fullmatch(r"0?\.\d{1,20}", text):  # 1 is also a reviewer's
        return False
    rounding = 10.0 ** -min(4, len(text.partition(".")[2]))
    return all(abs(float(text) - (frame.model_confidence or 0)) > rounding for frame in frames)


def _whole(text: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(r"(\d{1,18})(?:[.,]0*)?", text)) else None


def _starts(frames: Sequence[FrameRecord]) -> list[datetime]:
    """Our tables have the time after any shift of the clock, and other programs the file's own."""
    times = (time for frame in frames[:1] for time in (frame.time, frame.recorded_time))
    return [time.replace(microsecond=0, tzinfo=None) for time in times if time]


def _ticked(row: Row) -> bool:
    mark = fold(row.value("reviewed"))
    if mark not in YES and mark not in NO:
        raise InputError(f"reviewed is {row['reviewed']!r}; expected true or false.")
    return mark in YES
