"""One camera in memory: its adjuster, and the counts that the store keeps beside it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from t3a.adjusters import Adjuster
from t3a.observer import Observation
from t3a.store.arrays import Arrays
from t3a.store.records import CameraRecord, FileRecord, FrameRecord, ModelRecord, stable_id

TOP = 5  # classes whose probabilities the store keeps
MAX_REPLAY = 256  # frames between checkpoints


class Answer(NamedTuple):
    row: FrameRecord
    probabilities: np.ndarray  # float32 (classes,)


class Camera:
    def __init__(self, model: ModelRecord, record: CameraRecord, adjuster: Adjuster, saved: Arrays | None = None):
        self.record, self.adjuster, self._model = record, adjuster, model
        self.saved = saved  # the state that the store holds, to compare the next one with
        self.used = 0.0  # when, on the monotonic clock
        self._checkpoint = saved or adjuster.state()
        self._learned: list[tuple[np.ndarray, list[float], int]] = []  # since the checkpoint

    @property
    def bytes(self) -> int:
        """Estimate its memory: the adjuster's arrays, their copy, and the objects around them."""
        return 2 * sum(array.nbytes for array in self._checkpoint.values()) + (32 << 10)

    def checkpoint(self) -> Arrays:
        """Return a copy of the adjuster's state. Call it after any change but `answer`."""
        self._checkpoint, self._learned = self.adjuster.state(), []
        return self._checkpoint

    def to_save(self) -> tuple[CameraRecord, Arrays]:
        """Return copies of its record and its state, as they are now."""
        self.record.drift, self.record.supports = self.adjuster.drift(), self.adjuster.support_counts()
        return replace(self.record, settings=dict(self.record.settings)), self.checkpoint()

    def answer(self, frames: Sequence[Observation], min_confidence: float, file: FileRecord | None) -> list[Answer]:
        """Answer all of the frames or, if anything interrupts that, learn from none of them."""
        if len(self._learned) >= MAX_REPLAY:
            self.checkpoint()
        record, learned = self.record, len(self._learned)
        try:
            answers = [
                self._answer(seen, seq, min_confidence, file) for seq, seen in enumerate(frames, record.next_seq)
            ]
        except BaseException:
            del self._learned[learned:]
            self.adjuster.load_state(self._checkpoint)
            for rows, times, seq in self._learned:
                self.adjuster.step(rows, times, ids=[seq])
            raise
        record.next_seq += len(answers)
        record.seen += len(answers)
        record.changed += sum(row.model_label != row.source_label for row, _ in answers)
        return answers

    def failure(self, file: FileRecord) -> FrameRecord:
        """Return the row of a file that failed. The adjuster never meets it."""
        seq, self.record.next_seq = self.record.next_seq, self.record.next_seq + 1
        return FrameRecord(
            file.frame_id(None), file.camera, seq, self._model.id, file.time, file.time_source, file=file
        )

    def teach(self, seq: int, features: np.ndarray | None, label: str | None) -> None:
        """A new species, or a frame without features, cannot teach, but still replaces an earlier correction."""
        if features is not None and label in self._model.classes:
            self.adjuster.correct(seq, features.astype(np.float32), self._model.classes.index(label))
        else:
            self.adjuster.withdraw(seq)

    def _answer(self, seen: Observation, seq: int, min_confidence: float, file: FileRecord | None) -> Answer:
        adjuster, model, (look,) = self.adjuster, self._model, seen.looks
        rows, times = look.features[None], [seen.seconds]
        if self.record.frozen:
            logits = adjuster.predict(rows, times)
        else:
            logits = adjuster.step(rows, times, ids=[seq])
            self._learned.append((rows, times, seq))
        probabilities = adjuster.probabilities(logits)[0]
        source_logits = adjuster.head.logits(rows)[0].astype(np.float64)
        source_odds = np.exp((source_logits - source_logits.max()) / model.tuning.temperatures.get("none", 1.0))
        order, source = np.argsort(-logits[0], kind="stable")[:TOP].tolist(), int(source_logits.argmax())
        confidence = float(probabilities[order[0]])
        empty = [model.classes.index(name) for name, role in model.roles.items() if role == "empty"]
        row = FrameRecord(
            id=file.frame_id(seen.number) if file else _stream_id(self.record.name, seq, look.features),
            camera=self.record.name,
            seq=seq,
            model=model.id,
            time=seen.time,
            time_source=seen.time_source,
            model_label=model.classes[order[0]],
            model_confidence=confidence,
            source_label=model.classes[source],
            source_confidence=float(1 / source_odds.sum()),
            model_uncertain=confidence < min_confidence,
            top=tuple((model.classes[index], round(float(probabilities[index]), 4)) for index in order),
            empty_probability=min(float(probabilities[empty].sum()), 1.0),
            number=seen.number,
            file=file,
            box=look.box,
        )
        return Answer(row, probabilities)


def _stream_id(camera: str, seq: int, features: np.ndarray) -> str:
    """A stream's seq comes round again if a crash loses its last frames, so the content is part of the id.

    Neighbours share its start, so that a commit writes one page of the index for them, and not one each.
    """
    return stable_id(camera, seq // 256)[:7] + stable_id(camera, seq, features[:16].tobytes().hex())[7:]
