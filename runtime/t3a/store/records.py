"""What the store holds, as plain values."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from t3a.adjusters import Tuning
from t3a.base.names import ROLE_WORDS, bare, mentions_person
from t3a.base.times import shifted
from t3a.media.box import Box, Species
from t3a.media.paths import on_disk
from t3a.model import Model


def stable_id(*parts: str | int | None) -> str:
    """Name a thing by what it is. The leading letter keeps spreadsheets from reading an id as a number."""
    return "f" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:19]


@dataclass(frozen=True)
class ModelRecord:
    id: str
    precision: str
    classes: tuple[str, ...]
    roles: dict[str, str]  # by class name: "empty", "person" or "vehicle"
    tuning: Tuning
    featurizer: str | None = None  # `Model.featurizer_id`, which format 1 did not record
    folder: str | None = None  # where it was when it was last used
    turn: int = 0  # the highest is that of the model in use
    former: dict[str, str] = field(default_factory=dict)  # the roles of the classes that only other models have had

    @classmethod
    def of(cls, model: Model, precision: str) -> "ModelRecord":
        return cls(
            model.id, precision, model.classes, model.roles, model.tuning, model.featurizer_id, str(model.folder)
        )

    def shares_featurizer(self, other: "ModelRecord") -> bool:
        return self.id == other.id or (self.featurizer is not None and self.featurizer == other.featurizer)

    def places_in(self, other: "ModelRecord") -> list[int | None]:
        """Return the index of each of its classes among those of another model of the same results folder."""
        places = {name: index for index, name in enumerate(other.classes)}
        return [places.get(name) for name in self.classes]

    def role_of(self, label: str) -> str:
        """Return "empty", "person", "vehicle" or "animal". A detector or a reviewer may add one of the first three."""
        if label in self.classes:
            return self.roles.get(label, "animal")
        return self.former.get(label) or ROLE_WORDS.get(bare(label), "animal")

    def may_be_person(self, label: str) -> bool:
        """For privacy, which goes by the name too: a class may have been exported without its role."""
        return self.role_of(label) == "person" or mentions_person(label)

    def label_of(self, role: str) -> str:
        """Return the class that means empty, person or vehicle or, if the model has none, that word."""
        return next((name for name in self.classes if self.roles.get(name) == role), role)

    @cached_property
    def all_roles(self) -> dict[str, str]:
        """`roles`, with the labels that a detector or an earlier model gives where this one has no class for them."""
        former = {name: role for name, role in self.former.items() if role != "animal"}
        return {self.label_of(role): role for role in ROLE_WORDS.values()} | former | self.roles

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """All that a frame can have been answered with: the classes, and then a detector's and earlier models'."""
        return tuple(dict.fromkeys([*self.classes, *self.all_roles, *self.former]))

    @cached_property
    def people(self) -> tuple[str, ...]:
        return tuple(filter(self.may_be_person, self.labels))

    @cached_property
    def animal_classes(self) -> list[int]:
        return [index for index, name in enumerate(self.classes) if name not in self.roles]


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


class Correction(NamedTuple):
    """A reviewer's word on one frame."""

    frame: str  # its id
    label: str | None  # None withdraws
    animals: Mapping[str, int | None] | None = None  # where the label is not all: each species, with any count

    @classmethod
    def on(cls, frame: "FrameRecord") -> "Correction":
        """Return the word that a frame holds now. Giving it again restores that exactly."""
        return cls(frame.id, frame.correction, dict(frame.named))

    def upon(self, frame: "FrameRecord") -> "Correction":
        """Return the word that a frame will hold after this one. To confirm its label takes nothing back."""
        confirms = self.animals is None and self.label == frame.correction
        return self._replace(animals=dict(frame.named if confirms else self.animals or {}))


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
    settings: dict[str, Any] = field(default_factory=dict)  # "crop", "events", "min_confidence" and the two below
    behind: int = 0  # of its last frames, how many its saved state has not learned

    @property
    def former_names(self) -> list[str]:
        return self.settings.get("former_names", [])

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
    correction: str | None = None
    new_species: bool = False
    box: Box | None = None  # where the model looked; format 1 did not record it
    subjects: tuple[Subject, ...] | None = None  # with the correction applied; None where no detector has spoken
    named: Mapping[str, int | None] = field(default_factory=dict, hash=False)  # see Correction.animals
    shift: int = 0  # seconds that have been added to `time`, to mend a wrong clock
    first: FirstAnswer | None = None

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
    def mentioned(self) -> tuple[str | None, ...]:
        """Every label that any model, its plain head, a detector or a reviewer has given it."""
        boxed = [one.label for one in self.subjects or ()]
        first = (self.first.label, self.first.source_label) if self.first else ()
        return self.model_label, self.source_label, self.correction, *self.named, *boxed, *first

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
