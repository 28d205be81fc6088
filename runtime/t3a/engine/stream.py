"""One camera, as a program sees it."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from numbers import Real
from typing import Any

import numpy as np

from t3a.base.cores import ordered_map, usable_cores
from t3a.base.errors import FrameError, InputError
from t3a.base.names import checked_label
from t3a.data.detections import given_boxes
from t3a.domain.reviews import NewReview, details_of
from t3a.engine.cameras.camera import Answer
from t3a.engine.cameras.commands import AddReviews, Command, Freeze, Reset
from t3a.engine.observer import Observation
from t3a.engine.pipeline import Pipeline
from t3a.media import Crop, Frame
from t3a.media.box import Box

Time = datetime | float | None
Boxes = Iterable[Sequence[float] | Mapping[str, Any]] | np.ndarray | None


@dataclass(frozen=True)
class Prediction:
    """One frame's answer. `label` is the best guess, also when it is `uncertain`."""

    id: str
    camera: str
    time: datetime
    label: str
    confidence: float
    uncertain: bool  # the confidence is below the stream's `min_confidence`, or else the model's
    source_label: str  # what the model says without adaptation
    source_confidence: float
    probabilities: dict[str, float]  # by class name, in the model's order
    _seq: int = field(repr=False, compare=False)
    _features: np.ndarray | None = field(repr=False, compare=False)  # float16 (d,), so that a correction needs no store
    box: Box | None = None  # where the model looked; None if `boxes` held no animal
    count: int | None = None  # of animals, where `boxes` were given
    animals: tuple[tuple[str, float, Box], ...] = ()  # the label, confidence and box of each


class Stream:
    """Get one from `Runtime.stream`. Frames are learned from in the order in which they are classified."""

    def __init__(self, name: str, pipeline: Pipeline, min_confidence: float | None, crop: Crop | None) -> None:
        self.name = name
        self._pipeline, self._cameras = pipeline, pipeline.cameras
        self._min_confidence, self._crop = min_confidence, crop
        self._closed = False

    def classify(self, frame: Frame, *, color: str = "rgb", time: Time = None, boxes: Boxes = None) -> Prediction:
        """Classify a frame, and learn from it.

        `frame` is a uint8 array (height, width, 3) in `color` order or (height, width), a Pillow image, encoded bytes
        or a path. `time` is when it was captured, as a datetime or in seconds since 1970. `boxes` are a detector's:
        each an animal's (x, y, width, height) as shares of the picture, or one of MegaDetector's dicts.
        Raises FrameError for a frame that cannot be used, and then the camera's state is as it was.
        """
        return self._answer(self._observe(frame, color, time, boxes))

    def correct(
        self,
        seen: Prediction | str,
        label: str | None,
        *,
        new_species: bool = False,
        by: str | None = None,
        sex: str | None = None,
        life_stage: str | None = None,
        behavior: str | None = None,
        comment: str | None = None,
    ) -> None:
        """Say what a frame shows, which teaches this camera from now on. None withdraws a correction.

        `seen` is a prediction or, where the runtime has `state`, its id. With `new_species`, a label that the model
        lacks is recorded for retraining. Who says so, and the details, go into the log of reviews in `state`.
        """
        self._check_open()
        if not isinstance(seen, Prediction | str):
            raise InputError(f"the frame to correct is of type {type(seen).__name__}; expected a Prediction or its id")
        id = seen if isinstance(seen, str) else seen.id
        if self._pipeline.folder:
            review = NewReview(
                id, {} if label is None else {label: None}, by, details_of(sex, life_stage, behavior, comment)
            )
            self._command(AddReviews([review], new_species, self.name))
        elif isinstance(seen, str):
            raise InputError("without `state`, no frames are kept; pass the Prediction itself, not its id")
        elif seen.camera != self.name:
            raise InputError(f"frame {id} is from camera {seen.camera!r}; correct it on that camera's stream")
        else:
            label = None if label is None else checked_label(label, self._cameras.model.labels, new_species)
            self._cameras.teach(self.name, seen._seq, seen._features, label)

    def freeze(self) -> None:
        """Stop learning from frames. Corrections still teach."""
        self._command(Freeze(self.name))

    def unfreeze(self) -> None:
        self._command(Freeze(self.name, False))

    def reset(self) -> None:
        """Forget all that was learned. Stored predictions and corrections stay on record."""
        self._command(Reset(self.name))

    def close(self) -> None:
        """Save this camera and free its memory. Without `state`, it is forgotten."""
        if not self._closed:
            self._cameras.release(self.name)
            self._closed = True

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _observe(self, frame: Frame, color: str, time: Time = None, boxes: Boxes = None) -> Observation:
        """Do the work that holds no state, on the caller's thread."""
        self._check_open()
        captured, found = _capture_time(time), None if boxes is None else given_boxes(boxes)
        try:
            return self._pipeline.observer.observe(frame, captured, color=color, crop=self._crop, detections=found)
        except (OSError, FrameError) as error:
            if not isinstance(frame, str | os.PathLike):
                raise
            raise FrameError(f"{frame}: {error.strerror if isinstance(error, OSError) else error}") from error

    def _answer(self, seen: Observation) -> Prediction:
        self._check_open()
        (answer,) = self._cameras.answer(self.name, [seen], self._min_confidence)
        return prediction_of(answer, seen)

    def _command(self, command: Command) -> None:
        self._check_open()
        self._cameras.carry_out(command)

    def _check_open(self) -> None:
        self._cameras.committer.check_open()
        if self._closed:
            raise InputError(f"the stream {self.name!r} is closed; open it again with Runtime.stream")


def prediction_of(answer: Answer, seen: Observation) -> Prediction:
    row, probabilities = answer
    assert row.model_label and row.source_label
    return Prediction(
        row.id, row.camera, row.time or seen.time, row.model_label, row.model_confidence or 0.0, row.model_uncertain,
        row.source_label, row.source_confidence or 0.0,
        probabilities, row.seq, seen.looks[0].half if seen.looks else None, row.box, row.count,
        tuple((*one.top[0], one.box) for one in row.subjects or () if one.role == "animal"),
    )  # fmt: skip


def classify_many(pipeline: Pipeline, items: Iterable[Sequence], color: str) -> list[Prediction]:
    """Observe all of the items first, so that a bad one stops them before any camera has learned."""

    def observe(numbered: tuple[int, Sequence]) -> tuple[Stream, Observation]:
        index, item = numbered
        if not (isinstance(item, tuple | list) and len(item) in (2, 3, 4) and isinstance(item[0], Stream)):
            raise InputError(f"item {index} is not a (stream, frame) tuple, perhaps followed by a time and boxes")
        stream, frame, *rest = item
        if stream._pipeline is not pipeline:
            raise InputError(f"item {index} names a stream of another runtime")
        try:
            return stream, stream._observe(frame, color, *rest)
        except FrameError as error:
            raise FrameError(f"item {index}: {error}") from error

    observed = list(ordered_map(observe, enumerate(items), max(pipeline.observer.workers, usable_cores())))
    return [stream._answer(seen) for stream, seen in observed]


def _capture_time(time: Time) -> datetime | None:
    if time is None or isinstance(time, datetime):
        return time
    if isinstance(time, Real) and math.isfinite(time) and 0 <= time < 1e11:
        return datetime.fromtimestamp(float(time), timezone.utc)
    raise FrameError(f"time is {time!r}; expected a datetime, seconds since 1970, or None")
