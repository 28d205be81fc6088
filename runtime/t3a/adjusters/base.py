"""What every adjuster offers: checked input, calibrated probabilities, drift, and state that can be saved."""

import copy
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from numbers import Integral
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from t3a.adjusters.damage import Arrays, take
from t3a.adjusters.head import Head, HeadOutput
from t3a.adjusters.softmax import softmax
from t3a.adjusters.supports import NO_FRAME
from t3a.base.atomic import replacing
from t3a.base.errors import FrameError, InputError

DRIFT_FRAMES = 200  # drift is averaged over about this many frames


class Adjuster:
    """One camera's classifier. It is not safe to step from two threads at once."""

    name: ClassVar[str]
    state_version: ClassVar[int] = 1
    teachable: ClassVar[bool] = False  # whether corrections change its answers

    def __init__(self, head: Head, max_supports: int | None = 100, *, temperature: float = 1.0) -> None:
        if max_supports is not None and not (isinstance(max_supports, Integral) and max_supports >= 1):
            raise InputError(f"max_supports is {max_supports!r}; expected a whole number from 1, or None to keep all")
        if not 0 < temperature < math.inf:
            raise InputError(f"temperature is {temperature!r}; expected a positive number")
        self.head = head
        self.max_supports = None if max_supports is None else int(max_supports)
        self.temperature = temperature
        self.offset = np.zeros(head.weight.shape[1], np.float32)
        self._start()

    def step(self, features: ArrayLike, times: ArrayLike | None = None, *, ids: ArrayLike | None = None) -> np.ndarray:
        """Learn from features (n, d), and return float32 logits (n, classes).

        `times` are capture times in seconds, NaN where unknown. `ids` name the frames, for `support_ids` and `correct`.
        Input that cannot be used raises FrameError. A step that raises, for any reason, changes nothing.
        """
        rows = self.head.rows(features)
        seconds = _per_row("times", times, len(rows), np.float64, math.nan)
        frames = _per_row("ids", ids, len(rows), np.int64, NO_FRAME)
        logits = self.head.logits(rows)
        with all_or_nothing(self):
            for row, label in zip(rows, logits.argmax(1).tolist(), strict=True):
                self._drift_with(row, label)
            return self._step(rows, logits, seconds, frames)

    def predict(self, features: ArrayLike, times: ArrayLike | None = None) -> np.ndarray:
        """Return float32 logits (n, classes), and learn nothing."""
        rows = self.head.rows(features)
        return self._predict(rows, _per_row("times", times, len(rows), np.float64, math.nan))

    def probabilities(self, logits: ArrayLike) -> np.ndarray:
        """Return this adjuster's logits as calibrated float32 probabilities."""
        return softmax(np.asarray(logits, np.float64) / self.temperature).astype(np.float32)

    def correct(self, id: int, feature: ArrayLike, label: int) -> None:
        """Record that the frame `id`, with this feature (d,), shows class `label`. The same id again changes it."""
        row = self.head.rows(np.expand_dims(feature, 0))[0]
        if not isinstance(label, Integral) or label not in range(len(self.head.bias)):
            raise InputError(f"label is {label!r}; expected a class index from 0 to {len(self.head.bias) - 1}")
        self._correct(int(id), row, int(label))

    def withdraw(self, id: int) -> None:
        """Forget the correction of frame `id`, if there is one."""

    def support_ids(self) -> list[list[int]]:
        """Return, for each class, the ids of the frames that are kept as its supports."""
        return [[] for _ in self.head.bias]

    def support_counts(self) -> list[int]:
        """Return, for each class, how many frames support it."""
        return [0] * len(self.head.bias)

    def drift(self) -> float:
        """Return how far recent frames lie, on average, from the source's frames of the same classes.

        0 is like the source, and 1 is as far as a source frame lies from its own class's mean.
        Without source statistics there is nothing to compare with, and it stays 0.
        """
        return 0.0 if self.head.source is None else float(np.linalg.norm(self.offset) / self.head.source.radius)

    def state(self) -> dict[str, np.ndarray]:
        """Return a copy of all that was learned, as named arrays."""
        return {name: np.array(array) for name, array in state_in_place(self).items()}

    def load_state(self, arrays: Arrays) -> None:
        """Go on from a `state()` of the same kind of adjuster, head and M. A state that is refused changes nothing."""
        self._check_origin(arrays)
        loaded = copy.copy(self)
        loaded.offset = take(arrays, "offset", np.float32, len(self.offset))
        loaded._restore(arrays)
        vars(self).update(vars(loaded))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state to one .npz file, atomically."""
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, **self.state())  # type: ignore[arg-type]

    def load(self, path: str | os.PathLike[str]) -> None:
        """Go on from a file that `save` wrote."""
        try:
            with Path(path).open("rb") as file:
                arrays = dict(np.lib.npyio.NpzFile(file))
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged, or is not a file that an adjuster saved ({error})") from error
        self.load_state(arrays)

    def _drift_with(self, row: np.ndarray, label: int) -> None:
        if (source := self.head.source) is not None and source.counts[label]:
            self.offset = self.offset + (row - source.means[label] - self.offset) / DRIFT_FRAMES

    def _check_origin(self, arrays: Arrays) -> None:
        if (name := take(arrays, "adjuster", np.uint8, None).tobytes().decode(errors="replace")) != self.name:
            raise InputError(f"the state is that of the {name!r} adjuster, and cannot be loaded into {self.name!r}")
        if (version := take(arrays, "version", np.int64, within=(1, math.inf))) > self.state_version:
            raise InputError(f"the adjuster's state has version {version}; expected {self.state_version}. Upgrade t3a")
        classes, width, limit = take(arrays, "shape", np.int64, 3).tolist()
        if (classes, width, limit or None) != (*self.head.weight.shape, self.max_supports):
            raise InputError(
                f"the state has {classes} classes, {width} features and max_supports={limit or None}, but this adjuster"
                f" has {len(self.head.bias)}, {len(self.offset)} and {self.max_supports}. Build it as it was saved"
            )

    # What follows is the plain head's behaviour, which the other adjusters replace.

    def _start(self) -> None:
        """Set up the state of a camera that has seen nothing."""

    def _all_or_nothing(self) -> AbstractContextManager[None]:
        """Return a context that undoes what `_step` learned in it, if it raises."""
        return nullcontext()

    def _step(self, rows: np.ndarray, logits: np.ndarray, times: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return logits

    def _step_one(self, row: np.ndarray, output: HeadOutput, time: float, frame: int) -> np.ndarray:
        return self._step(row[None], output.logits[None], np.array([time]), np.array([frame]))[0]

    def _predict(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self.head.logits(rows)

    def _end_visit(self) -> None:
        """Carry nothing of the frames so far into the next one's answer."""

    def _correct(self, frame: int, row: np.ndarray, label: int) -> None:
        """Learn from a checked correction."""

    def _state(self) -> dict[str, np.ndarray]:
        return {}

    def _restore(self, arrays: Arrays) -> None:
        """Check the arrays that `_state` named, and copy them into new objects: the old stay in use if this fails."""


class PlainHead(Adjuster):
    """The source head as it was trained: the baseline."""

    name = "none"


# What follows is for the runtime's cameras, which spare each frame the checks and copies of the public methods.


@contextmanager
def all_or_nothing(adjuster: Adjuster) -> Iterator[None]:
    """Undo every `step_from_output` inside, if it raises."""
    offset = adjuster.offset
    try:
        with adjuster._all_or_nothing():
            yield
    except BaseException:
        adjuster.offset = offset
        raise


def step_from_output(
    adjuster: Adjuster, row: np.ndarray, output: HeadOutput, time: float, frame: int, *, alone: bool = False
) -> np.ndarray:
    """`step` for one float32 feature (d,), to the same bits. Call it inside `all_or_nothing`.

    A frame that is answered `alone` still teaches, but its visit's earlier frames have no say in it.
    """
    if alone:
        adjuster._end_visit()
    adjuster._drift_with(row, int(output.logits.argmax()))
    return adjuster._step_one(row, output, time, frame)


def state_in_place(adjuster: Adjuster) -> dict[str, np.ndarray]:
    """`state()` without the copy, so the next step changes it."""
    return adjuster._state() | {
        "version": np.array(adjuster.state_version, np.int64),
        "adjuster": np.frombuffer(adjuster.name.encode(), np.uint8),
        "shape": np.array([*adjuster.head.weight.shape, adjuster.max_supports or 0], np.int64),
        "offset": adjuster.offset,
    }


def _per_row(name: str, values: ArrayLike | None, rows: int, dtype: type, default: float) -> np.ndarray:
    if values is None:
        return np.array([default] * rows, dtype)
    array = np.atleast_1d(values)
    if array.shape != (rows,) or (rows and not np.can_cast(array.dtype, dtype, "same_kind")):
        raise FrameError(
            f"{name} are {array.dtype} of shape {array.shape}; expected {np.dtype(dtype)} ({rows},), one for each row"
        )
    return array.astype(dtype)
