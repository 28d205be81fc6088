"""The default adjuster: the head keeps its say, and what a camera has shown is added to it as evidence."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

import numpy as np

from t3a.adjusters.base import Adjuster
from t3a.adjusters.constants import Constants
from t3a.adjusters.corrections import Corrections
from t3a.adjusters.damage import ROUNDING, Arrays
from t3a.adjusters.head import Head, HeadOutput
from t3a.adjusters.history import History
from t3a.adjusters.migration import migrated
from t3a.adjusters.products import product
from t3a.adjusters.softmax import log_softmax, softmax
from t3a.adjusters.space import unit
from t3a.adjusters.supports import Supports
from t3a.base.times import paused

_TINY = 1e-30


class Evidence(NamedTuple):
    """One frame, weighed alone. Arrays of (classes,) are in units of `margin`."""

    margin: float
    point: np.ndarray
    direction: np.ndarray  # with the camera's shift removed
    logits: np.ndarray  # the head's, less their mean
    likeness: np.ndarray  # to each template
    trust: float  # how far the templates act, from 0 to 1
    scores: np.ndarray


class GuardedT3A(Adjuster):
    """T3A (Iwasawa and Matsuo, 2021), made safe for streams that are neither shuffled nor balanced.

    Templates are anchored to the source's classes, as the means of StatA are (Zanella et al., 2025). They are added
    to the head, and only as far as the camera has shown both a shift and more than one class. How often a class has
    come never counts. The earlier frames of the same visit are added too.
    `step` scores each row and then learns from it; `predict` takes each row alone, outside any visit.
    Both return log-probabilities. docs/adaptation.md has the formula.
    """

    name = "guarded"
    state_version = 3
    teachable = True
    constants: ClassVar[Constants] = Constants()

    def __init__(self, head: Head, max_supports: int | None = None, *, temperature: float = 1.0) -> None:
        """`max_supports` is for each class. By default it is 100, or fewer where there are over 40 classes."""
        super().__init__(head, usual_supports(head) if max_supports is None else max_supports, temperature=temperature)

    def _start(self) -> None:
        c, sources = self.constants, self.head.space.directions
        classes, width = sources.shape
        self._empty = self.head.empty if classes > 1 else None
        # Templates choose their own supports, so mistakes do not average out, and a fixed anchor would be outgrown.
        growth = c.prior / c.recent if self.head.space.margin else 0.0  # the head's rows are too poor an anchor
        self.supports = Supports(c.recent * sources, self.max_supports, growth)
        self.history = History.start(classes, width)
        self.corrections = Corrections(classes, width)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = self.history
        try:
            with self.supports.all_or_nothing():
                yield
        except BaseException:
            self.history = before
            raise

    def _step(self, rows: np.ndarray, logits: np.ndarray, times: np.ndarray, ids: np.ndarray) -> np.ndarray:
        for row, answer, time, frame in zip(rows, logits, times.tolist(), ids.tolist(), strict=True):
            answer[:] = self._step_at(self.head.space.place(row), answer, time, frame)
        return logits

    def _step_one(self, row: np.ndarray, output: HeadOutput, time: float, frame: int) -> np.ndarray:
        return self._step_at(self.head.space.centred(output.projection), output.logits, time, frame).astype(np.float32)

    def _step_at(self, point: np.ndarray, logits: np.ndarray, time: float, frame: int) -> np.ndarray:
        c, past, seen = self.constants, self.history, self._weigh(point, logits)
        timed, follows = not math.isnan(time - past.time), past.learned > 0 and not paused(past.time, time)
        to_last = float(seen.direction.dot(unit(past.last - past.shift)))
        if not past.pairs:  # a clock is believed until the frames say otherwise
            past = past._replace(coherence=2 * c.coherence * timed)
        kept = follows * self._link(past.coherence, to_last, seen.logits, timed) * (1 - 1 / c.few)
        visit, earlier = kept * past.visit, kept * past.earlier
        carried = np.maximum(visit - visit.max(), -c.weight)
        answer = self._answer(seen, carried, earlier)

        step = max(0.0, 1 - float(unit(point).dot(unit(past.last))))
        repeat = c.repeat * (self._usual_step if self.supports.admitted > 1 else ROUNDING)
        if step > repeat:
            # The first frames all share the shift that is yet to be learned, and would seem to be one visit.
            if follows and (timed or past.learned >= c.few):
                change = (to_last - past.coherence) / min(past.pairs + 1 + (1 if timed else c.few), c.horizon)
                past = past._replace(coherence=past.coherence + change, pairs=past.pairs + 1)
            past = self._learn(past, seen, carried, frame, step)
        worth = min(1.0, step / repeat)
        if self._empty is not None:  # an empty frame says nothing of the species
            worth *= 1 - float(softmax(logits)[self._empty])
        self.history = past._replace(visit=visit + worth * seen.scores, earlier=earlier + worth, time=time)
        return answer

    def _end_visit(self) -> None:
        self.history = self.history._replace(visit=np.zeros_like(self.history.visit), earlier=0.0)

    def _link(self, coherence: float, to_last: float, logits: np.ndarray, timed: bool) -> float:
        """How surely a frame that no pause parts from the last shows the same thing, from 0 to 1."""
        c, drop = self.constants, coherence - to_last
        if timed:  # frames of one visit can differ much, so only a clear frame that is very unlike counts as new
            drop = drop * _shown(2 * np.ptp(np.sort(logits)[-2:]), 1) - c.unlike
        return _shown(coherence, c.coherence) * min(1.0, max(0.0, 1 - drop / c.unlike))

    def _predict(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        logits = self.head.logits(rows)
        for row, answer in zip(rows, logits, strict=True):
            answer[:] = self._answer(self._weigh(self.head.space.place(row), answer), np.zeros(len(answer)), 0.0)
        return logits

    @property
    def _usual_step(self) -> float:
        return max(self.history.step, ROUNDING)

    def _weigh(self, point: np.ndarray, logits: np.ndarray) -> Evidence:
        c, space, past = self.constants, self.head.space, self.history
        logits = np.subtract(logits, math.fsum(logits.tolist()) / len(logits), dtype=np.float64)
        margin = max(space.margin or past.lead or float(logits.max()), _TINY)
        direction = unit(point - past.shift)
        likeness = c.weight * product(self.supports.templates, direction)
        logits, trust = logits / margin, self._trust(point)
        return Evidence(margin, point, direction, logits, likeness, trust, logits + trust * likeness)

    def _trust(self, point: np.ndarray) -> float:
        """The commonest class of a lopsided mix passes for a shift, so a camera must show other classes as well."""
        c, space, past = self.constants, self.head.space, self.history
        varied = _shown(space.width * past.variances.max(), c.variety) * _shown(1 - past.mix.max(), c.others)
        # Without statistics the source's middle is unknown, so templates come in slowly, and count for little.
        informed = space.trust or min(1.0, past.learned / c.horizon) / 2
        return _shown(_relative(past.shift, point), c.shift) * varied * informed**2

    def _answer(self, seen: Evidence, carried: np.ndarray, earlier: float) -> np.ndarray:
        """Return log-probabilities, given the scores that are `carried` from so many `earlier` frames of the visit."""
        c, taught, scores = self.constants, self.corrections, seen.scores + carried
        if len(taught):
            distances = np.maximum(1 - product(taught["directions"], unit(seen.point)), 0)
            nearness = np.exp(-distances / (c.repeat * self._usual_step))
            scores += c.weight / (1 + nearness.sum()) * (nearness @ taught["errors"])
        # The terms all judge much the same picture, so their plain sum would overstate them.
        scores *= seen.margin / (1 + seen.trust) / (1 + earlier / (1 + earlier))
        if self._empty is not None:
            # An empty frame is the background of every other, so likeness cannot say whether an animal is there.
            scores[self._empty] += _log_odds(seen.margin * seen.logits, self._empty) - _log_odds(scores, self._empty)
        if not len(taught):
            return log_softmax(scores)
        odds = np.bincount(taught["labels"], c.few * nearness**2, len(scores))  # it decides its own picture
        return np.log((softmax(scores) + odds) / (1 + odds.sum()) + _TINY)

    def _learn(self, past: History, seen: Evidence, carried: np.ndarray, frame: int, step: float) -> History:
        """Keep a frame as a support, and return the history with it."""
        c, space, count = self.constants, self.head.space, past.learned + 1
        # Templates label their supports before they are trusted, or a camera that the head misreads would never start.
        learned = seen.likeness + c.prior * past.mix
        label = int((seen.logits + past.learned / (past.learned + c.few) * learned + carried).argmax())
        self.supports.offer(label, seen.direction, -self.supports.admitted, frame)

        lead, total = float(seen.logits.max()), self.supports.admitted
        # A shift draws frames towards the middle, and shrinks the head's lead with them.
        unexplained = seen.point - min(1.0, lead) * space.points[label]
        worth = count + (c.few if space.margin else 0)  # without statistics there is no source to start from
        shift = past.shift + (unexplained - past.shift) / min(worth, c.horizon)
        recent = past.recent_shift + (unexplained - past.recent_shift) / min(worth, c.recent)
        cosines = product(space.directions, seen.direction)
        means = past.means + (cosines - past.means) / min(count, c.recent)
        squares = np.abs((cosines - past.means) * (cosines - means))
        now = past._replace(
            learned=count,
            shift=shift,
            recent_shift=recent,
            mix=past.mix + ((np.arange(len(means)) == label) - past.mix) / min(count, c.horizon),
            means=means,
            variances=past.variances + (squares - past.variances) / min(count + c.few, c.recent),
            lead=past.lead + (lead * seen.margin - past.lead) / (min(total, c.horizon) if past.lead else 1),
            step=past.step + (step - past.step) / min(total - 1, c.horizon) if total > 1 else past.step,
            last=seen.point,
        )
        moved = _relative(recent - shift, seen.point) > c.moved
        return now._replace(learned=1, shift=recent, pairs=0) if moved else now

    def _correct(self, frame: int, row: np.ndarray, label: int) -> None:
        logits, error = self.head.logits(row[None])[0], np.zeros(len(self.head.bias))
        if label != self._empty:  # resemblance is mostly background, so it can tell animals apart but not find them
            if self._empty is not None:
                logits[self._empty] = -np.inf
            error -= softmax(logits)
            error[label] += 1
        self.corrections.put(frame, label, self.supports.admitted, unit(self.head.space.place(row)), error)

    def withdraw(self, id: int) -> None:
        self.corrections.remove(id)

    def support_ids(self) -> list[list[int]]:
        return self.supports.ids()

    def support_counts(self) -> list[int]:
        return self.supports.counts.tolist()

    def _state(self) -> dict[str, np.ndarray]:
        return self.supports.state() | self.corrections.state() | self.history.state()

    def _restore(self, arrays: Arrays) -> None:
        self._start()
        if arrays["version"] < self.state_version:
            arrays = migrated(arrays, self.head.space)
        self.history = self.history.restored(arrays)
        self.corrections.restore(arrays)
        self.supports.restore(arrays)


def usual_supports(head: Head) -> int:
    """Their total is capped, so that a camera's state stays small beside a head of many classes."""
    return min(100, max(4, 4000 // len(head.bias)))


def _shown(value: float, least: float) -> float:
    """0 up to `least`, and 1 from twice that."""
    return min(1.0, max(0.0, float(value) / least - 1))


def _relative(offset: np.ndarray, point: np.ndarray) -> float:
    return float(offset.dot(offset)) / max(float(point.dot(point)), _TINY)


def _log_odds(logits: np.ndarray, label: int) -> float:
    others = logits.copy()
    others[label] = -np.inf
    return logits[label] - np.logaddexp.reduce(others)
