"""What one visit showed, judged from all its frames with hindsight.

A confirmed frame weighs what it weighed before, since it only says that the answer which was counted was right. That is
why confirming changes no count.
"""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

from t3a.store.events import EventRules, Run
from t3a.store.records import Correction, FrameRecord, ModelRecord

SURE = 0.9  # the confidence at which a frame speaks for a second species
LASTING = EventRules.lasting  # such frames in a row that it takes
BURST = 5  # frames that a reviewer's correction speaks for: where more are left with the old label, that stays too


@dataclass(frozen=True)
class Sighting:
    """One label of a visit, and so one row of its table."""

    label: str
    count: int | None  # the most animals in one frame, where a reviewer or a detector counted
    frames: int  # that have this label
    start: datetime  # of the first of those
    end: datetime
    best: FrameRecord
    confidence: float
    reviewed: bool
    uncertain: bool  # all its frames are


class Hindsight(Run):
    """Takes a visit's frames in order of time. Its size does not grow with them."""

    def __init__(self, first: FrameRecord, model: ModelRecord) -> None:
        super().__init__(first)
        self.emptiness = 1.0  # the lowest P(empty) of the frames that nobody has reviewed
        self.mentioned: set[str | None] = set()  # by the model, the plain head, a detector or a reviewer
        self.words = hashlib.sha256()  # of its reviewers
        self._role_of = model.role_of
        self._least_empty: FrameRecord | None = None  # where a missed animal would be
        self._odds: defaultdict[str, float] = defaultdict(float)  # probabilities, summed over the frames not empty
        self._showing: Counter[str] = Counter()
        self._spans: dict[str, tuple[datetime, datetime]] = {}
        self._streak: Counter[str] = Counter()
        self._lasting: set[str] = set()
        self._sure: set[str] = set()
        self._certain: set[str] = set()
        self._named: set[str] = set()  # by a reviewer, on any frame
        self._overruled: set[str] = set()
        self._relabelled = self._reclassified = self._reviewed_before = False
        self._unreviewed = self._occupied = 0
        self._counted: dict[str, int] = {}  # by a reviewer
        self._boxed: dict[str, int] = {}

    def weigh(self, frame: FrameRecord, weight: int = 1) -> None:
        """`weight` is the number of frames that it stands for, after retention has dropped the others."""
        assert frame.label and frame.time
        labels = frame.labels
        empty = self._role_of(frame.label) == "empty"
        self.add(frame, empty)
        self.frames += weight - 1
        for label in labels:
            self.offer(label, frame)
            self._showing[label] += weight
            self._spans[label] = self._spans.get(label, (frame.time,))[0], frame.time
        if not frame.uncertain:
            self._certain.update(labels)
        self.mentioned.update(frame.mentioned)
        if frame.correction:
            self.words.update(repr(Correction.on(frame)).encode())
        else:
            self._unreviewed += 1
            if not self._least_empty or (frame.empty_probability or 0.0) < self.emptiness:
                self.emptiness, self._least_empty = min(frame.empty_probability or 0.0, 1.0), frame
        self._reclassified |= frame.first_label != frame.model_label
        if empty:
            return
        self._reviewed_before |= bool(frame.correction) and frame.first is None
        self._occupied += weight
        for label, count in frame.animals.items() if frame.named or frame.subjects else ():
            most = self._counted if frame.named.get(label) else self._boxed
            most[label] = max(most.get(label, 0), count)
        self._named.update([frame.correction, *frame.named] if frame.correction else ())
        if frame.named or frame.label != frame.model_label:
            self._relabelled = True
            self._overruled.update({frame.model_label or ""}.difference(labels))
        if not frame.named:
            self._vote(frame, weight)

    def sightings(self) -> tuple[Sighting, ...]:
        """The one with the most frames first."""
        seen = [label for label in self._showing if self._role_of(label) != "empty"]
        if not seen:
            label = max(self._showing, key=self._showing.__getitem__)
            nothing = self._sighting(label, self.emptiness, not self._unreviewed)
            return (replace(nothing, best=self._least_empty or nothing.best),)
        labels = self._species(seen)
        sightings = []
        for label in sorted(labels, key=lambda label: (-self._showing[label], label)):
            own = max(self._occupied - sum(self._showing[other] for other in labels - {label}), self._showing[label])
            reviewed = label in self._named
            confidence = 1.0 if reviewed else min(self._odds[label] / own, 1.0)
            sightings.append(self._sighting(label, confidence, reviewed))
        return tuple(sightings)

    def outvoted(self, sightings: tuple[Sighting, ...]) -> tuple[str, ...]:
        """Return the labels that a reviewer confirmed on a frame, and that the visit does not have."""
        return tuple(sorted(self._named - {one.label for one in sightings}))

    def _vote(self, frame: FrameRecord, weight: int) -> None:
        own = {frame.label or "": frame.model_confidence or 0.0}
        for one in frame.subjects or ():
            if one.label != frame.label:
                own[one.label] = max(own.get(one.label, 0.0), one.top[0][1] if one.role == "animal" else one.score)
        for label, probability in (dict(frame.top) | own).items():
            self._odds[label] += weight * probability
        sure = [label for label, probability in own.items() if probability >= SURE]
        self._sure.update(sure)
        self._streak = Counter({label: self._streak[label] + weight for label in sure})
        self._lasting.update(label for label in sure if self._streak[label] >= LASTING)
        if len(sure) > 1:  # side by side in one frame, they cannot be one animal
            self._lasting.update(sure)

    def _species(self, seen: list[str]) -> set[str]:
        lasting = self._lasting.intersection(seen)
        # Nor may a later model outvote a review.
        if self._relabelled or (self._reclassified and self._reviewed_before):
            return self._named | {one for one in lasting if one not in self._overruled or self._showing[one] > BURST}
        labels = lasting | {max(seen, key=self._odds.__getitem__)}
        animals = [label for label in seen if label in self._sure and self._role_of(label) == "animal"]
        if animals and all(self._role_of(label) != "animal" for label in labels):
            labels.add(max(animals, key=self._odds.__getitem__))
        return labels

    def _sighting(self, label: str, confidence: float, reviewed: bool) -> Sighting:
        count = self._counted.get(label, self._boxed.get(label))
        frames, best = self._showing[label], self.best[label]
        return Sighting(
            label, count, frames, *self._spans[label], best, confidence, reviewed, label not in self._certain
        )
