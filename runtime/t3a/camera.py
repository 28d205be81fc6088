"""One camera in memory: its adjuster, and the counts that the store keeps beside it."""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from t3a.adjusters import Adjuster
from t3a.errors import FrameError
from t3a.store.arrays import Arrays
from t3a.store.records import CameraRecord, FileRecord, FrameRecord, ModelRecord, seconds_of, stable_id

TOP = 5  # classes whose probabilities the store keeps
CAPTURE_TIMES = ("exif", "container", "given")  # the others change when files are copied or a program is rerun
HALF_MAX = float(np.finfo(np.float16).max)


@dataclass(frozen=True, slots=True)
class Observation:
    """A frame after the stateless work, on its way to its camera."""

    features: np.ndarray  # float32 (d,)
    thumbnail: bytes
    time: datetime
    time_source: str
    number: int | None = None  # within a clip

    def __post_init__(self) -> None:
        if not np.isfinite(self.features).all():
            raise FrameError("the model gave features that are not finite for this frame; try the precision fp32")

    @property
    def half(self) -> np.ndarray:
        """The features as the store keeps them, and as corrections teach them."""
        return self.features.clip(-HALF_MAX, HALF_MAX).astype(np.float16)


@dataclass
class Camera:
    record: CameraRecord
    adjuster: Adjuster
    saved: Arrays | None = None  # the state that the store holds, to compare the next one with
    used: float = 0.0  # when, on the monotonic clock

    @property
    def bytes(self) -> int:
        """Estimate its memory: the adjuster's arrays, the saved copy, and the objects around them."""
        return 2 * sum(array.nbytes for array in (self.saved or {}).values()) + (32 << 10)

    def next_seq(self) -> int:
        self.record.next_seq += 1
        return self.record.next_seq - 1

    def classify(
        self, seen: Observation, model: ModelRecord, min_confidence: float, file: FileRecord | None
    ) -> tuple[FrameRecord, np.ndarray]:
        """Step the adjuster, unless it is frozen. Returns the frame's row and its probabilities (classes,)."""
        adjuster, record, rows = self.adjuster, self.record, seen.features[None]
        times = [seconds_of(seen.time) if seen.time_source in CAPTURE_TIMES else math.nan]
        logits = adjuster.predict(rows, times) if record.frozen else adjuster.step(rows, times, ids=[record.next_seq])
        probabilities = adjuster.probabilities(logits)[0]
        source_logits = adjuster.head.logits(rows)[0].astype(np.float64)
        source_odds = np.exp((source_logits - source_logits.max()) / model.tuning.temperatures.get("none", 1.0))
        order, source = np.argsort(-logits[0], kind="stable")[:TOP].tolist(), int(source_logits.argmax())
        confidence = float(probabilities[order[0]])
        empty = [model.classes.index(name) for name, role in model.roles.items() if role == "empty"]
        record.seen += 1
        record.changed += order[0] != source
        seq = self.next_seq()
        frame = FrameRecord(
            id=file.frame_id(seen.number) if file else _stream_id(record.name, seq, seen.features),
            camera=record.name,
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
        )
        return frame, probabilities


def _stream_id(camera: str, seq: int, features: np.ndarray) -> str:
    """A stream's seq comes round again if a crash loses its last frames, so the content is part of the id.

    Neighbours share its start, so that a commit writes one page of the index for them, and not one each.
    """
    return stable_id(camera, seq // 256)[:7] + stable_id(camera, seq, features[:16].tobytes().hex())[7:]
