"""One model, shared by any number of cameras that each adapt on their own."""

import atexit
import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import datetime
from numbers import Real
from pathlib import Path

from t3a.camera import Observation
from t3a.control import checked_name
from t3a.cores import ordered_map, usable_cores
from t3a.errors import FrameError, InputError, StoreError
from t3a.featurizer import Featurizer
from t3a.featurizer.session import Provider
from t3a.housekeeper import Housekeeper
from t3a.media import Crop, Frame, Picture
from t3a.model import Model
from t3a.owner import Owner
from t3a.store import ModelRecord
from t3a.store.writer import Writer
from t3a.stream import Prediction, Stream, Time

log = logging.getLogger(__name__)


class Runtime:
    """Runs a model folder. It is safe to call from many threads.

    `device` is "auto", "cuda" or "cpu", and `precision` is "auto", "fp32", "fp16" or "int8". `state` is a results
    folder, in which predictions are kept and cameras resume; without it, nothing is written. `providers` is passed to
    onnxruntime. `threads` is how many one inference uses on a CPU: all cores by default, which is best for one caller;
    1 is best for many.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: str = "auto",
        precision: str = "auto",
        state: str | os.PathLike[str] | None = None,
        providers: Sequence[Provider] | None = None,
        threads: int | None = None,
    ) -> None:
        self._model = opened = Model.open(model)
        with ExitStack() as stack:
            # A folder that does not exist yet is made last, so that a device that fails leaves nothing behind.
            writer = Writer(Path(state)) if state is not None and Path(state).exists() else None
            if writer:
                stack.callback(writer.close)
                precision = _resumed_precision(writer, opened, precision)
            self._featurizer = stack.enter_context(
                Featurizer(opened, device=device, precision=precision, providers=providers, threads=threads)
            )
            log.info("using %s", self._featurizer.description)
            if state is not None and writer is None:
                writer = Writer(Path(state))
                stack.callback(writer.close)
            record = ModelRecord(opened.id, self.precision, opened.classes, opened.roles, opened.tuning)
            self._owner = Owner(record, opened.head, writer)
            if writer:
                _resumed_precision(writer, opened, self.precision)
                if writer.stored_model() is None:
                    writer.bind(record, opened.head)
                writer.results.head = opened.head  # the same arrays, so all cameras share one copy
            stack.callback(self._owner.close)
            if writer:
                self._housekeeper = Housekeeper(self._owner)
                stack.callback(self._housekeeper.stop)
                atexit.register(self.close)  # a program that forgets to close keeps its last frames
                stack.callback(atexit.unregister, self.close)
            self._opened = stack.pop_all()

    @property
    def classes(self) -> tuple[str, ...]:
        return self._model.classes

    @property
    def device(self) -> str:
        """The device in use."""
        return self._featurizer.device

    @property
    def precision(self) -> str:
        """The precision in use."""
        return self._featurizer.precision

    def stream(
        self, name: str, *, adjuster: str | None = None, min_confidence: float = 0.0, crop: str | None = None
    ) -> Stream:
        """Return the camera of this name, resuming its state if it has any.

        `adjuster` is "guarded", "t3a" or "none". By default a camera keeps the one it has, and a new one is guarded.
        `crop` gives margins to cut off, such as "bottom=8%" or "top=32,bottom=64".
        """
        if not isinstance(min_confidence, Real) or not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is {min_confidence!r}; expected a number from 0 to 1")
        margins = Crop.parse(crop)
        self._owner.open_camera(checked_name("camera", name), adjuster, crop=margins.text if margins else None)
        return Stream(name, self._owner, self._observe, self._model.fit, float(min_confidence), margins)

    def classify_many(
        self, frames: Iterable[tuple[Stream, Frame] | tuple[Stream, Frame, Time]], *, color: str = "rgb"
    ) -> list[Prediction]:
        """Classify (stream, frame) or (stream, frame, time) items, of any cameras, on all cores or in GPU batches.

        The answers are those of calling `classify` on each in turn. If one frame is bad, no camera learns from any.
        """

        def look(numbered: tuple[int, Sequence]) -> tuple[Stream, Observation]:
            index, item = numbered
            if not (isinstance(item, tuple | list) and len(item) in (2, 3) and isinstance(item[0], Stream)):
                raise InputError(f"item {index} is not a (stream, frame) or (stream, frame, time) tuple")
            stream, frame, time = item[0], item[1], item[2] if len(item) == 3 else None
            if stream._owner is not self._owner:
                raise InputError(f"item {index} names a stream of another runtime")
            try:
                return stream, stream._look(frame, color, time)
            except FrameError as error:
                raise FrameError(f"item {index}: {error}") from error

        looked = list(ordered_map(look, enumerate(frames), max(self._featurizer.workers, usable_cores())))
        return [stream._step(seen) for stream, seen in looked]

    def close(self) -> None:
        """Commit, and release the write lock, the threads and the device."""
        self._opened.close()

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _observe(self, picture: Picture, time: datetime, time_source: str, number: int | None = None) -> Observation:
        features = self._featurizer(picture.pixels[None])[0]
        return Observation(features, picture.thumbnail() if self._owner.writer else b"", time, time_source, number)


def _resumed_precision(writer: Writer, model: Model, precision: str) -> str:
    """Supports only make sense beside the model and the precision that they came from."""
    stored = writer.stored_model()
    if stored is None:
        return precision
    if stored.id != model.id:
        raise StoreError(
            f"{writer.folder} was made with another model ({stored.id}) than {model.folder} ({model.id}). "
            "Use that model, or a new results folder."
        )
    if precision not in ("auto", stored.precision):
        raise StoreError(
            f"{writer.folder} was made at the precision {stored.precision}, not {precision}. "
            "Leave the precision at auto, or use a new results folder."
        )
    return stored.precision
