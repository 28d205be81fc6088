"""Looks at stored frames again: at their files or, for a live visit's best frame, at the picture that was kept."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from t3a.base.cores import ordered_map
from t3a.base.errors import FrameError
from t3a.domain.records import FrameRecord
from t3a.engine.observer import Look, Observation, Observer
from t3a.media import Crop, Frame
from t3a.media.box import WHOLE, Detection
from t3a.media.clips import Clip
from t3a.media.visit_picture import Kept
from t3a.store import Results, pictures
from t3a.store.originals import original_of


class Again(NamedTuple):
    frame: FrameRecord
    seen: Observation | None = None  # None where neither features nor a picture can be had
    fresh: bool = False  # whether it comes from the picture, so that its features are not in the store yet


class Originals:
    """`kin` are the models whose stored features serve in the place of the observer's."""

    def __init__(self, results: Results, observer: Observer, kin: Sequence[str]) -> None:
        self._results, self._observer, self._kin = results, observer, kin

    def look(self, camera: str, frames: Iterable[FrameRecord], *, done: str | None = None) -> Iterator[Again]:
        """Yield the frames in their order. Of those that are reviewed or that the model `done` has answered, the one
        look that teaches is enough. Features are rounded as the store has them, so a job that resumes goes on exactly.
        """
        crop = Crop.parse(self._results.camera(camera).settings.get("crop"))
        files = (
            [self._stored(frame, done) for frame in of_file]
            for _, of_file in groupby(frames, key=lambda frame: frame.file or frame.id)
        )
        for of_file in ordered_map(lambda stored: self._fill(stored, crop), files, self._observer.workers):
            yield from of_file

    def _stored(self, frame: FrameRecord, done: str | None) -> tuple[Again, Kept | None]:
        assert frame.recorded_time and frame.time_source
        found = _detections(frame)
        animals = 1 if found is None else sum(one.role == "animal" for one in found)
        features = self._results.features(frame.id, self._kin)
        if animals and (features is None or (animals > 1 and frame.model != done)):
            return Again(frame), pictures.find(self._results, frame.id)
        looks = () if features is None else (Look(frame.box or WHOLE, features),)
        found = found[:1] if found and animals > 1 else found
        return Again(frame, Observation(looks, b"", frame.recorded_time, frame.time_source, frame.number, found)), None

    def _fill(self, stored: list[tuple[Again, Kept | None]], crop: Crop | None) -> list[Again]:
        """Complete the frames of one file. It uses no store, so any thread may."""
        lacking = {one.frame.number: one.frame for one, _ in stored if one.seen is None}
        found = {}
        with suppress(OSError, FrameError):  # the card may be pulled, and a partial clip breaks off again
            for number, picture in _pictures(list(lacking.values())):
                found[number] = self._observe(lacking[number], picture, crop)
        for one, kept in stored:
            with suppress(FrameError):
                if kept and one.frame.number not in found:
                    found[one.frame.number] = self._observe(one.frame, kept.jpeg, Crop.parse(kept.crop))
        return [found.get(one.frame.number, one) for one, _ in stored]

    def _observe(self, frame: FrameRecord, picture: Frame, crop: Crop | None) -> Again:
        assert frame.time_source
        seen = self._observer.observe(
            picture, frame.recorded_time, frame.time_source, crop=crop, detections=_detections(frame)
        )
        looks = tuple(Look(look.box, look.half.astype(look.features.dtype)) for look in seen.looks)
        return Again(frame, replace(seen, looks=looks), fresh=True)


def _pictures(frames: list[FrameRecord]) -> Generator[tuple[int | None, Frame], None, None]:
    if not frames or not (path := original_of(frames[0])):
        return
    if frames[0].number is None:
        yield None, path
        return
    numbers = {frame.number or 0 for frame in frames}
    for number, _, pixels in Clip(path, math.inf, only=numbers):
        yield number, pixels
        if number == max(numbers):
            return


def _detections(frame: FrameRecord) -> tuple[Detection, ...] | None:
    if (detected := frame.detected if frame.review else frame.subjects) is None:
        return None
    return tuple(Detection(one.box, one.role, one.score, one.species) for one in detected)
