"""What the store holds, as plain values."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from t3a.adjusters import Tuning
from t3a.base.names import ROLE_WORDS, bare, fold, match
from t3a.base.times import is_placeholder, seconds_of, shifted
from t3a.media.box import Box, Species
from t3a.media.paths import on_disk
from t3a.model import Model

UNKNOWN = "unknown"  # the label, and the role, of what nobody could tell
KINDS = ("animal", "person", "vehicle", "empty")  # the roles that a label can be given
UNDATED = 1e12  # the moment of files that hold no capture time, which come last

Animals = Mapping[str, int | None]  # labels, each with any count


def stable_id(*parts: str | int | None) -> str:
    """Name a thing by what it is. The leading letter keeps spreadsheets from reading an id as a number."""
    return "f" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:19]


class ListedLabel(NamedTuple):
    """An entry of a folder's list of labels."""

    name: str  # as frames and reviews store it
    role: str | None  # None until someone has said
    scientific: str | None
    becomes: str | None  # the name under which it is read


@dataclass(frozen=True)
class ModelRecord:
    id: str
    precision: str
    classes: tuple[str, ...]
    roles: dict[str, str]  # by class name: "empty", "person" or "vehicle"
    tuning: Tuning
    featurizer: str | None = None  # `Model.featurizer_id`, where it is known
    folder: str | None = None  # where it was when it was last used
    listed: tuple[ListedLabel, ...] = ()  # the folder's labels, from models, other tools and reviewers

    @classmethod
    def of(cls, model: Model, precision: str) -> "ModelRecord":
        return cls(
            model.id, precision, model.classes, model.roles, model.tuning, model.featurizer_id, str(model.folder)
        )

    def shares_featurizer(self, other: "ModelRecord") -> bool:
        return self.id == other.id or (self.featurizer is not None and self.featurizer == other.featurizer)

    def places_in(self, other: "ModelRecord") -> list[int | None]:
        """Return the index of each of its classes among those of another model of the same results folder."""
        places = {key(name): index for key in (fold, str) for index, name in enumerate(other.classes)}
        return [places.get(name, places.get(fold(name))) for name in self.classes]

    def kind_of(self, label: str) -> str | None:
        """Return its role, or None for a new label of which nobody has said what it is."""
        return self._roles.get(self.spellings.get(label, label), role_by_name(label) or "animal")

    def role_of(self, label: str) -> str:
        """Return "animal", "empty", "person", "vehicle" or "unknown"."""
        return self._roles.get(label) or self.kind_of(label) or "animal"

    def label_of(self, role: str) -> str:
        """Return the class that means empty, person or vehicle or, if the model has none, that word."""
        return next((name for name in self.classes if self.roles.get(name) == role), role)

    def find(self, typed: str) -> str | None:
        """Return the label that a name stands for, whatever its case and spacing, and also if it is a former one."""
        return match(typed, self.labels) or self.spellings.get(match(typed, self.spellings) or "")

    def class_of(self, label: str | None) -> str | None:
        """Return the class that a review with this label teaches. Of several that were merged, nobody knows which."""
        classes = [name for name in self.classes if self.spellings.get(name, name) == label]
        return label if label in classes else classes[0] if len(classes) == 1 else None

    @cached_property
    def has_empty(self) -> bool:
        return "empty" in self.roles.values()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """All that the folder knows, under their present names: the classes, those built in, and the others."""
        own = (self.spellings.get(name, name) for name in self._own)
        return tuple(dict.fromkeys([*own, *sorted(self.spellings.get(one.name, one.name) for one in self.listed)]))

    @cached_property
    def others(self) -> tuple[str, ...]:
        """The labels that only earlier models, other tools or reviewers have."""
        return self.labels[len({self.spellings.get(name, name) for name in self._own}) :]

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Stored labels that are read under another name: a new one, or else the model's or the earliest spelling."""
        names = [*self._own, *(one.name for one in self.listed)]
        usual = {fold(name): name for name in reversed(names)}
        renamed = {fold(one.name): one.becomes for one in self.listed if one.becomes}
        read = {name: renamed.get(fold(name), name if name in self.classes else usual[fold(name)]) for name in names}
        return {name: shown for name, shown in read.items() if name != shown}

    @cached_property
    def scientific(self) -> dict[str, str]:
        named = (one for one in self.listed if one.becomes in (None, one.name))
        return {self.spellings.get(one.name, one.name): one.scientific for one in named if one.scientific}

    @cached_property
    def animal_classes(self) -> list[int]:
        return [index for index, name in enumerate(self.classes) if name not in self.roles]

    @property
    def _own(self) -> tuple[str, ...]:
        return (*self.classes, *map(self.label_of, ROLE_WORDS.values()), UNKNOWN)

    @cached_property
    def _roles(self) -> dict[str, str | None]:
        listed = {one.name: one.role for one in self.listed if one.name not in self.spellings}
        classes = {name: self.roles.get(name, "animal") for name in self.classes if name not in self.spellings}
        return {**classes, **listed, UNKNOWN: UNKNOWN}


def role_by_name(label: str) -> str | None:
    return UNKNOWN if fold(label) == UNKNOWN else ROLE_WORDS.get(bare(label))


class Position(NamedTuple):
    """A frame's place in its camera's order of time."""

    moment: float  # seconds since 1970; a time without a zone counts as it reads
    seq: int


def moment_of(time: datetime | None, time_source: str | None) -> float:
    return UNDATED if time is None or time_source == "file" or is_placeholder(time) else round(seconds_of(time), 3)


class Subject(NamedTuple):
    """An animal, a person or a vehicle that a detector found in a frame."""

    box: Box
    role: str
    score: float  # the detector's confidence
    top: tuple[tuple[str, float], ...]  # its likeliest labels, highest first
    species: tuple[Species, ...] = ()  # what another tool took it for, which a later model weighs again

    @property
    def label(self) -> str:
        return self.top[0][0]


class FirstAnswer(NamedTuple):
    """What a frame was answered at the time, where a later model has reclassified it."""

    model: str
    label: str
    confidence: float
    source_label: str


class Review(NamedTuple):
    """An entry of the log: what a person said of a visit or of a frame."""

    revision: int  # its position
    time: str  # ISO 8601
    by: str | None
    visit: str  # the id that the visit had then
    frame: str  # the id of the frame or, for a whole visit, of its best one
    whole: bool  # it is of the visit, or of a clip
    animals: Animals  # the main label first; none where it takes back
    details: Mapping[str, str]  # of the main label
    source: str | None  # the table that it was read from
    undoes: int | None  # the revision of the entry that it takes back


@dataclass
class CameraRecord:
    name: str
    model: str  # that its saved state belongs to, which is an earlier one until it is next saved
    adjuster: str
    max_supports: int | None
    frozen: bool = False
    next_seq: int = 0
    seen: int = 0  # frames classified
    changed: int = 0  # of those, the ones where adaptation changed the answer
    drift: float = 0.0
    supports: list[int] = field(default_factory=list)  # a count for each class of the model in use
    # "crop", "min_confidence", "visits" (its rules), "clock", "announced", and "seed" for its frames' ids
    settings: dict[str, Any] = field(default_factory=dict)

    def shift(self, clip: bool) -> int:
        """Return the seconds by which the time of a new frame is shifted."""
        return self.settings.get("clock", {}).get("clips" if clip else "stills", 0)


@dataclass(frozen=True, slots=True)
class FileRecord:
    camera: str
    path: str  # relative to its import's root, with forward slashes
    fingerprint: str
    import_key: int
    time: datetime | None
    time_source: str | None
    # "ok"; "partial" for a damaged clip; "error" for bad content; "unread" for a failed read, which is tried again;
    # "unfinished" for a clip that the next run goes on with, or "unfinished_in_full" if it must decode every frame
    status: str
    error: str | None = None
    video: bool = False
    frame_rate: float | None = None
    id: str = ""  # at first from the camera, the path and the fingerprint; it stays when those change
    digest: str | None = None  # of its coded picture
    stamp: str | None = None  # its size and times when it was last seen; None if the next run has to read it
    replaces: str | None = field(default=None, compare=False)  # the id of a failure that goes when this is saved

    def __post_init__(self) -> None:
        if not self.id:
            object.__setattr__(self, "id", stable_id(self.camera, self.path, self.fingerprint))

    @property
    def unfinished(self) -> bool:
        return self.status in ("unfinished", "unfinished_in_full")

    @property
    def partial(self) -> bool:
        return self.status == "partial" or self.unfinished

    @property
    def classified(self) -> bool:
        return self.status == "ok" or self.partial

    def frame_id(self, number: int | None) -> str:
        """Name a new frame of this clip or, with None, this still or this failure."""
        name = (self.camera, self.path, self.fingerprint)
        return stable_id(*name, number) if self.id == stable_id(*name) else stable_id(self.id, number)


@dataclass(frozen=True, slots=True)
class FrameRecord:
    """A classified frame, or the one row of a file that failed, whose labels are None."""

    id: str
    camera: str
    seq: int  # its place in its camera's order
    model: str  # that gave the answer below
    time: datetime | None  # without a zone, unless the source gave one
    time_source: str | None  # one of CAPTURE_TIMES, "file" (last modified) or "clock" (arrival)
    model_label: str | None = None  # the adjuster's answer, which a correction leaves on record
    model_confidence: float | None = None
    source_label: str | None = None  # the plain head's answer
    source_confidence: float | None = None
    model_uncertain: bool = False
    top: tuple[tuple[str, float], ...] = ()  # the adjuster's likeliest classes, highest first
    empty_probability: float | None = None
    number: int | None = None  # the frame's index in its clip
    file: FileRecord | None = None  # None for a frame from a stream
    root: str | None = None  # the folder that `file.path` was relative to when it was last seen
    box: Box | None = None  # where the model looked
    subjects: tuple[Subject, ...] | None = None  # with the review applied; None where no detector has spoken
    shift: int = 0  # seconds that have been added to `time`, to mend a wrong clock
    first: FirstAnswer | None = None
    weight: int = 1  # the frames that it stands for, of which the others have no row
    joined: bool = False  # frames without a row lie between it and the one before
    revision: int = 0  # of the last entry in the log that touched it
    review: Review | None = None  # the entry that is in force, of it or of its visit
    correction: str | None = None  # the label that this gives it
    named: Animals = field(default_factory=dict, hash=False)  # where that is not all: each species, with any count
    reviewed_alone: bool = False  # someone has said so of this very frame
    detected: tuple[Subject, ...] | None = None  # `subjects` before the review, if there is one

    @property
    def position(self) -> Position:
        return Position(moment_of(self.time, self.time_source), self.seq)

    @property
    def taught_label(self) -> str | None:
        """What its review teaches: nothing where it shows several species, or nobody knows what."""
        return self.correction if len(self.named) < 2 and self.correction != UNKNOWN else None

    def details_of(self, label: str | None) -> Mapping[str, str]:
        """A review's details are of its main label."""
        return self.review.details if self.review and label == next(iter(self.review.animals)) else {}

    @property
    def first_label(self) -> str | None:
        """The answer given at the time."""
        return self.first.label if self.first else self.model_label

    @property
    def recorded_time(self) -> datetime | None:
        return shifted(self.time, -self.shift)

    @property
    def labels(self) -> tuple[str, ...]:
        """Its label first, and then any other that a reviewer named or a detector's boxes hold."""
        if not self.label or not (self.named or self.subjects):
            return (self.label,) if self.label else ()
        return tuple(dict.fromkeys([self.label, *(self.named or (one.label for one in self.subjects or ()))]))

    @property
    def mentioned(self) -> Iterator[str]:
        """Every label that any model, its plain head, a detector or a reviewer has given it."""
        boxed = [one.label for one in self.detected or self.subjects or ()]
        first = (self.first.label, self.first.source_label) if self.first else ()
        return filter(None, (self.model_label, self.source_label, self.correction, *self.named, *boxed, *first))

    @property
    def animals(self) -> Counter[str]:
        """How many there are of each species, by a reviewer's count or else by a detector's boxes."""
        boxed = Counter(subject.label for subject in self.subjects or () if subject.role == "animal")
        return +Counter({name: count or boxed[name] for name, count in self.named.items()}) if self.named else boxed

    @property
    def count(self) -> int | None:
        """None unless all the animals have been counted."""
        if self.named:
            return self.animals.total() if len(self.animals) == len(self.named) else None
        return None if self.subjects is None else self.animals.total()

    @property
    def status(self) -> str:
        return "error" if self.model_label is None else "ok"

    @property
    def label(self) -> str | None:
        """The reviewer's label if there is one, or else the model's."""
        return self.correction or self.model_label

    @property
    def confidence(self) -> float | None:
        return 1.0 if self.correction else self.model_confidence

    @property
    def uncertain(self) -> bool:
        return self.model_uncertain and not self.correction

    @property
    def original(self) -> Path | None:
        """Where the file was when it was last seen. The card may be gone."""
        return on_disk(self.root, self.file.path) if self.file and self.root else None
