"""One camera in memory: its adjuster, and the counts that the store keeps beside it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from t3a.adjusters import Adjuster
from t3a.adjusters.base import all_or_nothing, state_in_place, step_from_output
from t3a.adjusters.familiarity import distance
from t3a.adjusters.head import head_output
from t3a.base.times import shifted
from t3a.domain.records import CameraRecord, FileRecord, FrameRecord, ModelRecord, stable_id
from t3a.domain.visits import VisitRules
from t3a.engine.cameras.answers import is_of_no_class, is_uncertain, verdict
from t3a.engine.cameras.view import View
from t3a.engine.observer import Observation
from t3a.store import Results, reviews
from t3a.store.adjuster_state import Arrays, Saved

OBJECTS = 48 << 10  # bytes
UNFAMILIAR_LEAD = 20
UNFAMILIAR = (
    "many frames of %r are unlike those that the model was trained on, so it claims less of them, and may be wrong on "
    "the others too. Review some of its visits, and teach them with `t3a learn`"
)

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    row: FrameRecord
    probabilities: dict[str, float]  # by label, the model's classes first


class Snapshot(NamedTuple):
    record: CameraRecord
    name: str
    arrays: Arrays


class Camera:
    def __init__(self, model: ModelRecord, record: CameraRecord, adjuster: Adjuster, saved: Saved | None = None):
        self.record, self.adjuster, self._model = record, adjuster, model
        self.saved = saved  # of the state that the store holds, to compare the next one with
        self.view: View | None = None  # until it is first needed
        self.snapshots: list[Snapshot] = []  # for the next commit
        self.worked = False  # whether it has had a frame since it was loaded
        self.used = 0.0  # when, on the monotonic clock
        self._lead = 0  # of its unfamiliar frames, which count double, over the others

    @property
    def bytes(self) -> int:
        """Estimate its memory: the adjuster's arrays, `saved`, and the objects around them."""
        if self.saved is None:
            return sum(array.nbytes for array in state_in_place(self.adjuster).values()) + OBJECTS
        return self.saved.size + OBJECTS

    def summary(self) -> CameraRecord:
        """Return a copy of its record, as it is now."""
        self.record.drift, self.record.supports = self.adjuster.drift(), self.adjuster.support_counts()
        return replace(self.record, settings=dict(self.record.settings))

    def view_in(self, results: Results) -> View:
        self.view = self.view or View(results, self.record.name)
        return self.view

    def take_snapshot(self, name: str) -> None:
        self.snapshots.append(Snapshot(self.summary(), name, self.adjuster.state()))

    def withdraw_outdated(self, results: Results, revision: int) -> None:
        """A state from then must not bring back a label that has since been changed or taken back."""
        for frame in reviews.reviewed_since(results, self.record.name, revision):
            self.adjuster.withdraw(frame.seq)

    def answer(
        self, frames: Sequence[Observation], min_confidence: float | None, file: FileRecord | None
    ) -> list[Answer]:
        """Answer all of the frames or, if anything interrupts that, learn from none of them."""
        record = self.record
        with all_or_nothing(self.adjuster):
            answers = [
                self._answer(seen, seq, min_confidence, file) for seq, seen in enumerate(frames, record.next_seq)
            ]
        record.settings["min_confidence"] = min_confidence  # for the day when its frames are reclassified
        record.next_seq += len(answers)
        record.seen += len(answers)
        self.worked = True
        record.changed += sum(row.model_label != row.source_label for row, _ in answers)
        return answers

    def failure(self, file: FileRecord) -> FrameRecord:
        """Return the row of a file that failed. The adjuster never meets it."""
        seq, self.record.next_seq = self.record.next_seq, self.record.next_seq + 1
        time = shifted(file.time, shift := self.record.shift(file.video))
        return FrameRecord(
            file.frame_id(None), file.camera, seq, self._model.id, time, file.time_source, file=file, shift=shift
        )

    def teach(self, seq: int, features: np.ndarray | None, label: str | None) -> None:
        """A new species, or a frame without features, cannot teach, but still replaces an earlier review."""
        if features is not None and label in self._model.classes:
            self.adjuster.correct(seq, features.astype(np.float32), self._model.classes.index(label))
        else:
            self.adjuster.withdraw(seq)

    def _answer(self, seen: Observation, seq: int, min_confidence: float | None, file: FileRecord | None) -> Answer:
        # Only the surest animal teaches. The others are answered first, without a time, so it cannot sway them.
        logits, plain = [self.adjuster.predict(look.features[None])[0] for look in seen.looks[1:]], None
        unfamiliar = False
        for look in seen.looks[:1]:
            output = look.output or head_output(self.adjuster.head, look.features)
            if self.record.frozen or is_of_no_class(seen, self._model):
                logits.insert(0, self.adjuster.predict(look.features[None], [seen.seconds])[0])
            else:
                features = np.ascontiguousarray(look.features, np.float32)
                alone = self._watches_state(seen, file)
                logits.insert(0, step_from_output(self.adjuster, features, output, seen.seconds, seq, alone=alone))
            plain, unfamiliar = output.logits, self._is_unfamiliar(output.projection)
        fields, probabilities = verdict(seen, logits, plain, self.adjuster, self._model, unfamiliar)
        named = bool(seen.detections and seen.detections[0].species)  # by another tool, which may know such frames
        row = FrameRecord(
            id=file.frame_id(seen.number)
            if file
            else _stream_id(self.record.settings.get("seed", self.record.name), seq, seen),
            camera=self.record.name,
            seq=seq,
            model=self._model.id,
            time=shifted(seen.time, shift := self.record.shift(bool(file and file.video))),
            shift=shift,
            time_source=seen.time_source,
            model_uncertain=(unfamiliar and min_confidence is None and not named)
            or is_uncertain(
                fields["model_label"], fields["model_confidence"], min_confidence, self.adjuster, self._model
            ),
            number=seen.number,
            file=file,
            **fields,
        )
        return Answer(row, probabilities)

    def _watches_state(self, seen: Observation, file: FileRecord | None) -> bool:
        """A state's visit lasts while its label does, so a visit that swayed the label would keep itself going."""
        burst = file is not None and file.time_source != "file"
        return not (self._model.has_empty or burst or seen.detections) and VisitRules.of(self.record).continuous

    def _is_unfamiliar(self, projection: np.ndarray) -> bool:
        """Warns once, after a stretch in which more than a third of the frames are."""
        limit, head = self._model.tuning.max_distance, self.adjuster.head
        unfamiliar = limit is not None and head.source is not None and distance(head, projection) > limit
        if self._lead < UNFAMILIAR_LEAD:
            self._lead = max(self._lead + (2 if unfamiliar else -1), 0)
            if self._lead >= UNFAMILIAR_LEAD:
                log.warning(UNFAMILIAR, self.record.name)
        return unfamiliar


def _stream_id(camera: str, seq: int, seen: Observation) -> str:
    """A stream's seq comes round again if a crash loses its last frames, so the content is part of the id.

    Neighbours' ids follow one another, so that a commit writes one page of the index for them, and not one each.
    """
    content = seen.looks[0].features[:16].tobytes() if seen.looks else seen.thumbnail
    return f"{stable_id(camera, seq >> 12)[:6]}{seq & 0xFFF:03x}{stable_id(camera, seq, content.hex())[9:]}"
