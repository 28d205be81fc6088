"""The default adjuster: T3A's supports as evidence beside the head, instead of in its place."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

import numpy as np

from t3a.adjusters.base import Adjuster
from t3a.adjusters.corrections import Corrections
from t3a.adjusters.damage import Arrays, take
from t3a.adjusters.gallery import Evidence, Gallery, Shift
from t3a.adjusters.head import Head
from t3a.adjusters.rhythm import RECENT, Rhythm
from t3a.adjusters.softmax import log_softmax, softmax
from t3a.adjusters.space import ComparisonSpace, unit

SOFTENING = 1.25  # the head and the gallery judge the same feature, so their sum overstates both
SMOOTHING = 0.1  # the share of an even class mix that is added to the recent one and to the source's
# The recent class mix counts for less on a frame unlike the last, which may be a rare animal, than on a look-alike.
MIX_WEIGHT_UNLIKE, MIX_WEIGHT_ALIKE = 0.8, 1.3
CARRY = 0.5  # the weight of the last answer, for a frame that looks exactly like the last
CORRECTION, CORRECTION_SHARPNESS = (
    6.0,
    2.0,
)  # in logits, and per usual step: how a correction sways frames that resemble it
OVERRULE, OVERRULE_SHARPNESS = 9.0, 8.0  # the odds by which it decides its own frame, and how fast they fall
SIGHTING = 0.3  # what a correction adds to the recent class mix, at first
_NEVER = 1e-300


class GuardedT3A(Adjuster):
    """T3A (Iwasawa and Matsuo, 2021), made safe for streams that are neither shuffled nor balanced.

    The head always keeps its say, and T3A's templates are added to it as evidence (`Gallery`). Where frames come in
    random order, the nearest supports vote too. Where they come in runs, as from a fixed camera, those would only share
    a background, so the recent class mix and the last answer count instead (`Rhythm`). Repeated frames teach nothing.
    `step` scores each row and then learns from it; `predict` takes each row alone, without the frames just before it.
    Both return log-probabilities. docs/adaptation.md has the whole method.
    """

    name = "guarded"
    teachable = True

    _space: ComparisonSpace
    _empty: int | None
    _rhythm: Rhythm
    _gallery: Gallery
    _corrections: Corrections

    def __init__(self, head: Head, max_supports: int | None = None, *, temperature: float = 1.0) -> None:
        """`max_supports` is for each class. By default it is 100, or fewer where there are over 40 classes."""
        super().__init__(head, usual_supports(head) if max_supports is None else max_supports, temperature=temperature)

    def _start(self) -> None:
        assert self.max_supports is not None
        self._space = self.head.space
        self._empty = self.head.empty if len(self.head.bias) > 1 else None
        self._rhythm = Rhythm.start(self._space)
        self._gallery = Gallery(self._space, self.max_supports)
        self._corrections = Corrections(len(self.head.bias), self._space.width)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = copy.copy(self._rhythm), copy.copy(self._gallery.shift)
        for record in before:
            vars(record).update({name: copy.copy(value) for name, value in vars(record).items()})
        try:
            with self._gallery.supports.all_or_nothing():
                yield
        except BaseException:
            self._rhythm, self._gallery.shift = before
            self._gallery.refresh()
            raise

    def _step(self, rows: np.ndarray, logits: np.ndarray, times: np.ndarray, ids: np.ndarray) -> np.ndarray:
        for row, own, time, frame in zip(rows, logits, times.tolist(), ids.tolist(), strict=True):
            point, logs = self._space.place(row), log_softmax(own)
            direction, evidence = unit(point), self._gallery.consult(point, logs)
            self._rhythm.answer, own[:] = self._answer(direction, logs, evidence, time)
            new = self._rhythm.follow(point, direction, logs, time) and not evidence.duplicate
            if new and self._gallery.learn(point, logs, evidence, frame):
                self._rhythm.settled = 0
        return logits

    def _predict(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        logits = self.head.logits(rows)
        for row, own in zip(rows, logits, strict=True):
            point, logs = self._space.place(row), log_softmax(own)
            own[:] = self._answer(unit(point), logs, self._gallery.consult(point, logs), None)[1]
        return logits

    def _answer(
        self, direction: np.ndarray, logs: np.ndarray, evidence: Evidence, time: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return log-probabilities to carry over, and to report. `time` is NaN if unknown, None for a frame alone."""
        rhythm, taught, empty = self._rhythm, self._corrections, self._empty
        coherence, maturity = rhythm.coherence, 0.0 if rhythm.stuck else self._gallery.weight
        weight = maturity * (1 - coherence) * rhythm.variety(self._space.shares)
        trust = weight + maturity * coherence
        scores, recent = logs + trust * evidence.templates + weight * evidence.detail, rhythm.recent
        if len(taught):
            distances = rhythm.distance(taught["directions"], direction)
            nearness = np.exp(-CORRECTION_SHARPNESS * distances)
            scores += CORRECTION / (1 + nearness.sum()) * (nearness @ taught["errors"])
            fresh = np.bincount(taught["labels"], np.exp((taught["given"] - rhythm.frames) / RECENT), len(logs))
            recent = recent + SIGHTING * fresh / max(1, fresh.sum())
        scores /= 1 + SOFTENING * trust
        closeness = 0.0 if time is None else rhythm.closeness(direction, time)
        if coherence and time is not None:
            even = SMOOTHING / len(logs)
            sway = coherence * (MIX_WEIGHT_UNLIKE + (MIX_WEIGHT_ALIKE - MIX_WEIGHT_UNLIKE) * closeness)
            scores += sway * np.log((recent + even) / (self._space.shares + even))
        # An empty frame is the background of every other, so likeness cannot say whether an animal is there.
        scores = log_softmax(scores) if empty is None else _with_empty(scores, empty, logs[empty])
        if closeness:
            scores = log_softmax(scores + CARRY * closeness * (rhythm.answer - scores))
            if empty is not None and scores[empty] > logs[empty]:
                scores = _with_empty(scores, empty, logs[empty])
        if not weight and not len(taught):
            return scores, scores
        # The supports choose the class, but agree with one another too readily to say how sure it is.
        doubts = np.exp(np.minimum(logs - logs.item(scores.argmax()), 0))
        shares = (1 - weight / 2) * np.exp(scores) + weight / 2 / sum(doubts.tolist()) * doubts
        if len(taught):
            odds = np.bincount(taught["labels"], OVERRULE * np.exp(-OVERRULE_SHARPNESS * distances), len(logs))
            shares = (shares + odds) / (1 + odds.sum())
        return scores, np.log(shares + _NEVER)

    def _correct(self, frame: int, row: np.ndarray, label: int) -> None:
        logits, error = self.head.logits(row[None])[0], np.zeros(len(self.head.bias))
        if label != self._empty:  # resemblance is mostly background, so it can tell animals apart but not find them
            if self._empty is not None:
                logits[self._empty] = -np.inf
            error -= softmax(logits)
            error[label] += 1
        self._corrections.put(frame, label, self._rhythm.frames, unit(self._space.place(row)), error)

    def withdraw(self, id: int) -> None:
        self._corrections.remove(id)

    def support_ids(self) -> list[list[int]]:
        return [[frame for frame in frames if frame >= 0] for frames in self._gallery.supports.ids()]

    def support_counts(self) -> list[int]:
        return self._gallery.supports.counts.tolist()

    def _records(self) -> dict[str, Rhythm | Shift]:
        return {"rhythm": self._rhythm, "shift": self._gallery.shift}

    def _state(self) -> dict[str, np.ndarray]:
        arrays = self._gallery.supports.state() | self._corrections.state()
        for prefix, record in self._records().items():
            for field in fields(record):
                value = getattr(record, field.name)
                arrays[f"{prefix}_{field.name}"] = np.asarray(value, np.int64 if field.type is int else None)
        return arrays

    def _restore(self, arrays: Arrays) -> None:
        self._start()
        for prefix, record in self._records().items():
            for field in fields(record):
                name, like = f"{prefix}_{field.name}", np.asarray(getattr(record, field.name))
                given = {name: np.nan_to_num(arrays[name])} if name == "rhythm_time" and name in arrays else arrays
                take(
                    given, name, like.dtype.type, *like.shape, within=(0, math.inf) if like.dtype == np.int64 else None
                )
                array = np.array(arrays[name])
                setattr(record, field.name, array if array.ndim else array.item())
        self._corrections.restore(arrays)
        self._gallery.supports.restore(arrays)
        self._gallery.refresh()


def usual_supports(head: Head) -> int:
    """Every frame is compared with every support, so their total is capped."""
    return min(100, max(4, 4000 // len(head.bias)))


def _with_empty(scores: np.ndarray, empty: int, log_empty: float) -> np.ndarray:
    """Return log-probabilities that give the empty class `log_empty`, and share out the rest by `scores`."""
    scores[empty] = -np.inf
    logs = log_softmax(scores) + math.log(max(-math.expm1(log_empty), _NEVER))
    logs[empty] = log_empty
    return logs
