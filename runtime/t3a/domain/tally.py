"""What one visit showed: the species that people have named, and those that the model's answers add up to."""

import copy
from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from t3a.domain.records import UNDATED, UNKNOWN, FrameRecord, ModelRecord, Position, Review

SURE = 0.9  # the confidence at which a frame speaks for a second species
IN_A_ROW = 3  # such frames that it takes


@dataclass(frozen=True)
class Sighting:
    """One label of a visit, and so one row of its table."""

    label: str
    count: int | None  # the most animals in one frame, where a reviewer or a detector counted
    frames: int  # that have this label
    start: datetime  # of the first of those
    end: datetime
    confidence: float
    reviewed: bool
    uncertain: bool  # all its frames are
    by: str | None  # who reviewed it
    details: Mapping[str, str] = field(hash=False)  # that reviews gave it; of two, the later
    best: FrameRecord


@dataclass(frozen=True)
class Visit:
    id: str  # that of its first frame, under another letter
    camera: str
    start: datetime
    end: datetime
    time_source: str
    first: Position
    last: Position
    frames: int
    emptiness: float  # the lowest P(empty) of the frames that nobody has reviewed
    mentioned: frozenset[str]  # every label that anyone has given any of its frames
    revision: int  # of the last review that touched any of them, or 0
    sightings: tuple[Sighting, ...]  # one for each species, the main one first; an empty visit has its empty label

    @property
    def label(self) -> str:
        return self.sightings[0].label

    @property
    def labels(self) -> list[str]:
        return [one.label for one in self.sightings]

    @property
    def reviewed(self) -> bool:
        return all(one.reviewed for one in self.sightings)

    @property
    def dated(self) -> bool:
        """False for files that hold no capture time."""
        return self.first.moment != UNDATED

    def holds(self, frame: FrameRecord) -> bool:
        return frame.camera == self.camera and frame.status == "ok" and self.first <= frame.position <= self.last

    def label_of(self, frame: FrameRecord) -> str:
        """Of two species, the one that this frame has."""
        return frame.label if frame.label and frame.label in self.labels else self.label


class Tally:
    """Takes a visit's frames in order of time. Its size grows only with those that are reviewed."""

    def __init__(self, first: FrameRecord, model: ModelRecord, kept: Container[tuple[str, str]] = ()) -> None:
        """`kept` has frames' ids, each with a guess that no other frames can outvote."""
        self._kept = kept
        self.first = self.last = first
        self.frames = self._revision = self._unreviewed = self._voters = 0
        self.best: dict[str, FrameRecord] = {}  # by label
        self._role_of, self._emptiness = model.role_of, 1.0
        self._mentioned: set[str] = set()
        self._showing: Counter[str] = Counter()
        self._spans: dict[str, tuple[datetime, datetime]] = {}
        self._certain: set[str] = set()
        self._boxed: dict[str, int] = {}
        # What people have said
        self._named: dict[str, Review] = {}  # of a frame, by label
        self._counted: dict[str, int] = {}
        self._of_visit: dict[int, Review] = {}  # by revision
        self._reviewed: dict[str, FrameRecord] = {}  # by id
        # What the model has
        self._odds: defaultdict[str, float] = defaultdict(float)  # probabilities, summed over the frames that vote
        self._guessed: Counter[str] = Counter()
        self._streak: Counter[str] = Counter()
        self._sure: set[str] = set()
        self._lasting: set[str] = set()

    def copy(self) -> "Tally":
        twin = copy.copy(self)
        vars(twin).update({name: one.copy() for name, one in vars(self).items() if isinstance(one, dict | set)})
        return twin

    def add(self, frame: FrameRecord) -> None:
        assert frame.label and frame.time
        self.last, self._revision = frame, max(self._revision, frame.revision)
        self.frames += frame.weight
        self._mentioned.update(frame.mentioned)
        for label in frame.labels:
            if label not in self.best or self._rank(frame, label) > self._rank(self.best[label], label):
                self.best[label] = frame
            self._showing[label] += frame.weight
            self._spans[label] = self._spans.get(label, (frame.time,))[0], frame.time
        if not frame.uncertain:
            self._certain.update(frame.labels)
        for label, count in frame.animals.items() if frame.named or frame.subjects else ():
            most = self._counted if frame.named.get(label) else self._boxed
            most[label] = max(most.get(label, 0), count)
        if review := frame.review:
            self._reviewed[frame.id] = frame
            self._of_visit |= {review.revision: review} if review.whole else {}
            for label in (frame.label, *frame.named):
                if label not in self._named or self._named[label].revision < review.revision:
                    self._named[label] = review
        else:
            self._unreviewed += 1
            self._emptiness = min(self._emptiness, frame.empty_probability or 0.0)
        # A frame that was only confirmed votes as it did, so that confirming it changes nothing else.
        votes = not review or (not review.whole and frame.label == frame.model_label)
        if votes and self._role_of(frame.label) != "empty":
            self._vote(frame)

    def visit(self) -> Visit:
        first, last = self.first, self.last
        assert first.time and last.time and first.time_source
        return Visit(
            f"v{first.id[1:]}", first.camera, first.time, last.time, first.time_source, first.position, last.position,
            self.frames, self._emptiness, frozenset(self._mentioned), self._revision, self._sightings(),
        )  # fmt: skip

    def counts(self) -> dict[str, int]:
        """Return the counts that people have given."""
        settled = {label: review.animals[label] for label, review in self._settled().items()}
        return self._counted | {label: count for label, count in settled.items() if count}

    def _rank(self, frame: FrameRecord, label: str) -> tuple[bool | float, ...]:
        """The best frame of an empty visit is where a missed animal would be. Confirming changes no rank."""
        if self._role_of(label) == "empty":
            return not frame.reviewed_alone, -(frame.empty_probability or 0.0)
        shown = frame.review is not None and frame.review.whole and frame.review.frame == frame.id
        return shown and frame.label == label, frame.model_label == label, frame.model_confidence or 0.0

    def _vote(self, frame: FrameRecord) -> None:
        own = {frame.label or "": frame.model_confidence or 0.0}
        for one in frame.subjects or ():
            if one.label in frame.labels[1:]:
                own[one.label] = max(own.get(one.label, 0.0), one.top[0][1] if one.role == "animal" else one.score)
        self._voters += frame.weight
        self._guessed.update(dict.fromkeys(own, frame.weight))
        for label, probability in (dict(frame.top) | own).items():
            self._odds[label] += frame.weight * probability
        sure = [label for label, probability in own.items() if probability >= SURE]
        self._sure.update(sure)
        self._lasting.update(label for label in own if (frame.id, label) in self._kept)
        self._streak = Counter({label: self._streak[label] + frame.weight for label in sure})
        # Side by side in one frame, two cannot be one animal.
        self._lasting.update(label for label in sure if self._streak[label] >= IN_A_ROW or len(sure) > 1)

    def _guesses(self) -> list[str]:
        """The likeliest label, any that lasts, and an animal among people or vehicles. The most seen comes first."""
        if not self._guessed:
            return []
        labels = self._lasting | {max(self._guessed, key=self._odds.__getitem__)}
        animals = [label for label in self._guessed if label in self._sure and self._role_of(label) == "animal"]
        if animals and all(self._role_of(label) != "animal" for label in labels):
            labels.add(max(animals, key=self._odds.__getitem__))
        return sorted(labels, key=lambda label: (-self._guessed[label], label))

    def _settled(self) -> dict[str, Review]:
        """The labels that reviews of the visit gave. Where a visit has been cut in two since, a part that holds only
        frames of unknown content does not get them."""
        settled: dict[str, Review] = {}
        for _, review in sorted(self._of_visit.items(), reverse=True):
            for label in review.animals:
                if label in self._named or review.frame in self._reviewed:
                    settled.setdefault(label, review)
        return settled

    def _sightings(self) -> tuple[Sighting, ...]:
        settled, guesses = self._settled(), self._guesses()
        labels = dict.fromkeys([*settled, *guesses, *sorted(self._named, key=lambda label: -self._showing[label])])
        seen = [label for label in labels if self._role_of(label) not in ("empty", "unknown")]
        if not seen and UNKNOWN not in labels:
            label = max(self._showing, key=self._showing.__getitem__)
            return (self._sighting(label, self._emptiness, None if self._unreviewed else self._named[label]),)
        sightings = []
        for label in seen or [UNKNOWN]:
            review = settled.get(label) or self._named.get(label)
            others = sum(self._guessed[other] for other in guesses if other != label)
            confidence = 1.0 if review else self._odds[label] / max(self._voters - others, self._guessed[label])
            sightings.append(self._sighting(label, min(confidence, 1.0), review))
        return tuple(sightings)

    def _sighting(self, label: str, confidence: float, review: Review | None) -> Sighting:
        assert self.first.time and self.last.time
        count = self.counts().get(label) if review else None
        said = {one.review.revision: one.review for one in self._reviewed.values() if one.review and one.review.details}
        details = [one.details for _, one in sorted(said.items()) if label == next(iter(one.animals))]
        return Sighting(
            label,
            count or self._boxed.get(label),
            self._showing[label],
            *self._spans.get(label, (self.first.time, self.last.time)),
            confidence,
            review is not None,
            review is None and label not in self._certain,
            review and review.by,
            {name: text for some in details for name, text in some.items()},
            self.best.get(label) or self._reviewed[review.frame if review else ""],
        )
