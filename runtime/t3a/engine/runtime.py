"""One model, shared by any number of cameras that each adapt on their own."""

import atexit
import ctypes
import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from weakref import WeakSet

from t3a.base.errors import InputError
from t3a.base.names import checked_name
from t3a.engine.pipeline import Pipeline
from t3a.engine.stream import Boxes, Prediction, Stream, Time, classify_many
from t3a.media import Crop, Frame
from t3a.model import Model
from t3a.model.featurizer.session import Provider
from t3a.store.results import back_up

Item = tuple[Stream, Frame] | tuple[Stream, Frame, Time] | tuple[Stream, Frame, Time, Boxes]

_open_here: WeakSet[Pipeline] = WeakSet()


def _leave_to_parent() -> None:
    """A forked child must never free what it inherited: that would roll back its parent's transaction, or wait for
    threads that only the parent has."""
    for pipeline in _open_here:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pipeline))
    _open_here.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)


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
        folder = None if state is None else Path(state).absolute()
        self._pipeline = Pipeline(
            Model.open(model), folder, device=device, precision=precision, providers=providers, threads=threads
        )
        _open_here.add(self._pipeline)
        if folder:
            atexit.register(self.close)  # a program that forgets to close keeps its last frames

    @property
    def classes(self) -> tuple[str, ...]:
        return self._pipeline.model.classes

    @property
    def device(self) -> str:
        """The device in use."""
        return self._pipeline.featurizer.device

    @property
    def precision(self) -> str:
        """The precision in use."""
        return self._pipeline.featurizer.precision

    def stream(
        self, name: str, *, adjuster: str | None = None, min_confidence: float | None = None, crop: str | None = None
    ) -> Stream:
        """Return the camera of this name, resuming its state if it has any.

        `adjuster` is "guarded", "t3a" or "none". By default a camera keeps the one it has, and a new one is guarded.
        Below `min_confidence` an answer is uncertain. By default it is the one that the model derived for itself.
        `crop` gives margins to cut off, such as "bottom=8%" or "top=32,bottom=64".
        """
        if min_confidence is not None and not (isinstance(min_confidence, Real) and 0 <= min_confidence <= 1):
            raise InputError(f"min_confidence is {min_confidence!r}; expected a number from 0 to 1")
        margins = Crop.parse(crop)
        name = self._pipeline.cameras.open(
            checked_name("camera", name), adjuster, crop=margins.text if margins else None
        )
        return Stream(name, self._pipeline, None if min_confidence is None else float(min_confidence), margins)

    def classify_many(self, frames: Iterable[Item], *, color: str = "rgb") -> list[Prediction]:
        """Classify (stream, frame[, time[, boxes]]) items, of any cameras, on all cores or in GPU batches.

        The answers are those of calling `classify` on each in turn. If one frame is bad, no camera learns from any.
        """
        return classify_many(self._pipeline, frames, color)

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copy all that is in `state` to a new results folder. Frames may be classified meanwhile."""
        if self._pipeline.folder is None:
            raise InputError("without `state`, nothing is kept that could be backed up")
        self._pipeline.cameras.commit()
        back_up(self._pipeline.folder, Path(folder))

    def close(self) -> None:
        """Commit, and release the write lock, the threads and the device."""
        atexit.unregister(self.close)
        if self._pipeline in _open_here:  # in a forked child it is not, and stays its parent's to close
            self._pipeline.close()

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
