"""From a frame to an observation: all the work that holds no state, and all that can be wrong with a frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from t3a.adjusters.head import HeadOutput, head_output
from t3a.base.errors import FrameError
from t3a.base.times import CAPTURE_TIMES, is_placeholder, seconds_of
from t3a.media import Crop, Frame, Picture, prepare
from t3a.media.box import Box, Detection
from t3a.media.view_signature import Sight, glance_of, sight_of
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.looking import NOT_FINITE, Seen, look

HALF_MAX = float(np.finfo(np.float16).max)


@dataclass(frozen=True, slots=True)
class Look:
    box: Box  # where the model looked
    features: np.ndarray  # float32 (d,)
    output: HeadOutput | None = None  # without it, the camera has to make it

    @property
    def half(self) -> np.ndarray:
        """The features as the store keeps them, and as corrections teach them."""
        return self.features.clip(-HALF_MAX, HALF_MAX).astype(np.float16)


@dataclass(frozen=True, slots=True)
class Observation:
    """Plain data, which no camera and no store can refuse."""

    looks: tuple[Look, ...]  # the model's own or, with a detector, one for each animal
    thumbnail: bytes
    time: datetime
    time_source: str
    number: int | None = None  # within a clip
    detections: tuple[Detection, ...] | None = None  # animals first, in the order of `looks`; None without a detector
    glance: np.ndarray | Sight | None = None  # uint8 (48, 64, 3): all of the view, whatever the model takes of it
    model: str | None = None  # the id of the one that made it

    def __reduce__(self) -> tuple[type, tuple]:
        """A camera works out the sights of only a few glances. Another machine has the time to do so for all."""
        values = {name: getattr(self, name) for name in self.__slots__}
        if isinstance(self.glance, np.ndarray):
            values["glance"] = sight_of(self.glance)
        return Observation, tuple(values.values())

    @property
    def seconds(self) -> float:
        """The capture time as adjusters take it, or NaN."""
        return seconds_of(self.time) if self.time_source in CAPTURE_TIMES else math.nan


class Observer:
    """Any number of threads may call it; `workers` of them keep the device busy."""

    def __init__(self, model: Model, featurizer: Featurizer, *, thumbnails: bool = False) -> None:
        self._model, self._featurizer, self._thumbnails = model, featurizer, thumbnails
        self._detector, self.workers = featurizer.detector, featurizer.workers
        self._shortcut = model.shortcut

    def prepare(self, frame: Frame, *, color: str = "rgb", crop: Crop | None = None) -> Picture:
        """The first half of `observe`, for a caller that wants to see the pixels before it pays for the rest."""
        at_least = self._detector.at_least if self._detector else (0, 0)
        return prepare(frame, self._model.fit, color=color, crop=crop, at_least=at_least)

    def features(self, frame: Frame) -> np.ndarray:
        """float32 (d,), of the detector's likeliest box or else of the model's own look, for judging the head."""
        picture = self.prepare(frame)
        found = self._detector(picture.decoded.image, picture.region) if self._detector else []
        return self._look(picture, [found[0].box] if found else None)[0].features

    def observe(
        self,
        frame: Frame | Picture,
        time: datetime | None = None,
        time_source: str = "given",
        *,
        color: str = "rgb",
        crop: Crop | None = None,
        number: int | None = None,
        detections: Sequence[Detection] | None = None,
    ) -> Observation:
        """Raises FrameError for a frame that cannot be used, and OSError for a file that cannot be read."""
        time, time_source = (datetime.now().astimezone(), "clock") if time is None else (_plain(time), time_source)
        if time_source == "given" and is_placeholder(time):
            raise FrameError(f"time is {time.isoformat()}; expected one in the years 1900 to 2999")
        picture = frame if isinstance(frame, Picture) else self.prepare(frame, color=color, crop=crop)
        found: tuple[Detection, ...] | None
        if detections is not None:
            found = _in_order(detections)
            seen = self._look(picture, [one.box for one in found if one.role == "animal"])
        else:
            found, seen = self._detect(picture)
        thumbnail = (seen[0].view if seen else picture).thumbnail() if self._thumbnails else b""
        looks = tuple(Look(one.box, one.features, head_output(self._model.head, one.features)) for one in seen)
        glance = glance_of(picture.decoded.image) if self._thumbnails else None
        return Observation(looks, thumbnail, time, time_source, number, found, glance, self._model.id)

    def _look(self, picture: Picture, boxes: Sequence[Box] | None) -> list[Seen]:
        seen = look(picture, self._featurizer, self._model.manifest.cells, boxes, self._shortcut) if boxes != [] else []
        if not all(np.isfinite(one.features).all() for one in seen):
            raise FrameError(NOT_FINITE)
        return seen

    def _detect(self, picture: Picture) -> tuple[tuple[Detection, ...] | None, list[Seen]]:
        """Where no box of a doubtful detector stands, the model answers for the best one as if it had no detector."""
        if self._detector is None:
            return None, self._look(picture, None)
        about, candidates = self._detector.about, self._detector(picture.decoded.image, picture.region)
        found = _in_order([one for one in candidates if one.score >= about.threshold])
        if about.least == about.threshold or not candidates:
            return found, self._look(picture, [one.box for one in found if one.role == "animal"])
        model, clear, kept = self._model, (1 + about.threshold) / 2, []
        checked = [one for one in found if one.role == "animal" or (one.role == "vehicle" and one.score < clear)]
        seen = dict(zip(checked, self._look(picture, [one.box for one in checked]), strict=True))
        for one in found:
            label = model.classes[model.head.logits(seen[one].features[None]).argmax()] if one in seen else None
            if (role := model.roles.get(label or "")) != "empty":
                kept.append(one._replace(role=role or one.role))
            elif one.score >= clear:
                kept.append(one)
        if kept:
            return _in_order(kept), [seen[one] for one in kept if one.role == "animal"]
        return None, list(seen.values())[:1] or self._look(picture, [candidates[0].box])


def _in_order(detections: Sequence[Detection]) -> tuple[Detection, ...]:
    return tuple(sorted(detections, key=lambda one: (one.role, -one.score)))  # animal, person, vehicle


def _plain(time: datetime) -> datetime:
    """Subclasses may hold more than the store can, such as nanoseconds, or no time at all, as pandas.NaT does."""
    try:
        plain = datetime(*time.timetuple()[:6], time.microsecond, time.tzinfo, fold=time.fold)
        seconds_of(plain)
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        raise FrameError(f"time is {time!r}; expected a datetime that names a moment ({error})") from error
    return plain
