"""The default adjuster: the head keeps its say, and what a camera has seen is added to it as evidence."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

import numpy as np

from t3a.adjusters.base import Adjuster
from t3a.adjusters.constants import Constants
from t3a.adjusters.corrections import Corrections
from t3a.adjusters.damage import Arrays
from t3a.adjusters.head import Head, HeadOutput
from t3a.adjusters.history import History
from t3a.adjusters.migration import from_version_1
from t3a.adjusters.products import product
from t3a.adjusters.softmax import log_softmax, softmax
from t3a.adjusters.space import unit
from t3a.adjusters.supports import Column, Supports

VOTED_CLASSES = 8  # a support keeps its votes for this many classes, so that its size does not grow with the head
_TINY = 1e-30


class Evidence(NamedTuple):
    """One frame, weighed. Scores are (classes,), in units of the head's margin."""

    logits: np.ndarray  # the head's, less their mean
    margin: float
    point: np.ndarray
    direction: np.ndarray  # with the camera's shift removed
    cosines: np.ndarray  # to each support
    own: np.ndarray  # scores from the head and the templates
    scores: np.ndarray  # with the neighbours and the class mix added


class GuardedT3A(Adjuster):
    """T3A (Iwasawa and Matsuo, 2021), made safe for streams that are neither shuffled nor balanced.

    Templates and supports do not replace the head, but are added to it, as are the camera's mix of classes and the
    earlier frames of the same visit. No term learns from its own verdict, so a mistake cannot lock itself in.
    `step` scores each row and then learns from it; `predict` takes each row alone, outside any visit.
    Both return log-probabilities. docs/adaptation.md has the formula.
    """

    name = "guarded"
    state_version = 2
    teachable = True
    constants: ClassVar[Constants] = Constants()

    def __init__(self, head: Head, max_supports: int | None = None, *, temperature: float = 1.0) -> None:
        """`max_supports` is for each class. By default it is 100, or fewer where there are over 40 classes."""
        super().__init__(head, usual_supports(head) if max_supports is None else max_supports, temperature=temperature)

    def _start(self) -> None:
        classes, width = len(self.head.bias), self.head.space.width
        self._voted = min(classes, VOTED_CLASSES)
        self._empty = self.head.empty if classes > 1 else None
        ballot = {
            "classes": Column(np.int64, (self._voted,), (0, classes - 1)),
            "votes": Column(np.float32, (self._voted,), (0, 1)),
        }
        self._supports = Supports(classes, width, self.max_supports, ballot)
        self._history = History.start(classes, width, 2 * self.constants.coherence)
        self._corrections = Corrections(classes, width)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = self._history
        try:
            with self._supports.all_or_nothing():
                yield
        except BaseException:
            self._history = before
            raise

    def _step(self, rows: np.ndarray, logits: np.ndarray, times: np.ndarray, ids: np.ndarray) -> np.ndarray:
        for row, answer, time, frame in zip(rows, logits, times.tolist(), ids.tolist(), strict=True):
            answer[:] = self._step_at(self.head.space.place(row), answer, time, frame)
        return logits

    def _step_one(self, row: np.ndarray, output: HeadOutput, time: float, frame: int) -> np.ndarray:
        point = self.head.space.centred(output.projection)
        return self._step_at(point, output.logits, time, frame).astype(np.float32)

    def _step_at(self, point: np.ndarray, logits: np.ndarray, time: float, frame: int) -> np.ndarray:
        c, past, admitted = self.constants, self._history, self._supports.admitted
        step, pause = _distance(point, past.last), abs(time - past.time)
        timely = 1.0 if math.isnan(pause) else math.exp(-pause / c.visit_seconds)
        link = math.exp(-((step / self._usual_step) ** 2)) if math.isnan(pause) else timely
        link *= min(1, max(0, past.coherence / c.coherence - 1))
        start = max(past.visit_start, admitted - c.recent) if link > 0.5 else admitted
        seen, visit = self._weigh(point, logits, start), link * c.visit_decay * past.visit
        answer = self._answer(seen, visit)
        belief = softmax(c.belief_sharpness * seen.scores)
        repeat = c.repeat * (self._usual_step if past.learned > 1 else c.least_step)
        if step > repeat:
            past = self._learn(seen, belief, frame, step, timely)
        else:
            belief *= step / repeat
        self._history = past._replace(visit=visit + belief, visit_start=start, time=time)
        return answer

    def _predict(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        logits = self.head.logits(rows)
        for row, answer in zip(rows, logits, strict=True):
            seen = self._weigh(self.head.space.place(row), answer, self._supports.admitted)
            answer[:] = self._answer(seen, np.zeros(len(answer)))
        return logits

    @property
    def _maturity(self) -> float:
        return self._history.learned / (self._history.learned + self.constants.warm_up)

    @property
    def _usual_step(self) -> float:
        return max(self._history.step, self.constants.least_step)

    def _weigh(self, point: np.ndarray, logits: np.ndarray, visit_start: int) -> Evidence:
        """Weigh a frame. Supports that arrived from `visit_start` on are of its own visit, and have no vote."""
        c, space, past = self.constants, self.head.space, self._history
        logits = np.subtract(logits, math.fsum(logits.tolist()) / len(logits), dtype=np.float64)
        margin = space.margin or past.lead or float(logits.max())
        margin = max(margin * (c.unaided + (1 - c.unaided) * space.trust), _TINY)
        direction = unit(point - past.shift)
        own = (logits - c.bias_weight * past.bias) / margin
        aided = 1 if space.margin else c.unaided  # a head's rows are poor templates, and offset less of the mix
        own += aided * c.template_weight * self._maturity * product(space.directions, direction)
        cosines = product(self._supports.rows[: self._supports.used], direction)
        scores = own + c.neighbour_weight * np.log1p(self._votes(cosines, visit_start))
        scores += aided * c.mix_weight * np.log1p(len(own) / c.warm_up * past.mix)
        return Evidence(logits, margin, point, direction, cosines, own, scores)

    def _votes(self, cosines: np.ndarray, visit_start: int) -> np.ndarray:
        """Return the supports' votes, as if every class had all the supports: else the largest would take the rest."""
        c, count, size = self.constants, len(cosines), len(self.head.bias)
        classes, votes = self._supports.columns["classes"][:count].ravel(), self._supports.columns["votes"][:count]
        nearness = np.exp(c.neighbour_sharpness * (cosines - c.neighbour_reach))
        if visit_start < self._supports.admitted:
            nearness *= self._supports.columns["arrivals"][:count] < visit_start
        near = np.bincount(classes, (nearness[:, None] * votes).ravel(), size)
        return near * (count + size * c.warm_up) / (np.bincount(classes, votes.ravel(), size) + c.warm_up)

    def _answer(self, seen: Evidence, visit: np.ndarray) -> np.ndarray:
        """Return log-probabilities, given the weighed beliefs about the visit's earlier frames."""
        c, taught, scores = self.constants, self._corrections, seen.scores.copy()
        if earlier := sum(visit.tolist()):
            carried = c.visit_weight * np.log1p(len(visit) * visit)
            scores += np.maximum(carried, carried.max() - c.visit_limit)
        if len(taught):
            distances = np.maximum(1 - product(taught["directions"], unit(seen.point)), 0) / self._usual_step
            nearness = np.exp(-c.correction_sharpness * distances)
            scores += c.correction_weight / (1 + nearness.sum()) * (nearness @ taught["errors"])
        # The terms all judge much the same picture, so their plain sum would overstate them.
        scores *= seen.margin / (1 + self._maturity) / (1 + c.visit_softening * earlier / (1 + earlier))
        if self._empty is not None:
            # An empty frame is the background of every other, so likeness cannot say whether an animal is there.
            scores[self._empty] += _log_odds(seen.logits, self._empty) - _log_odds(scores, self._empty)
        if not len(taught):
            return log_softmax(scores)
        odds = np.bincount(taught["labels"], c.overrule_odds * np.exp(-c.overrule_sharpness * distances), len(scores))
        return np.log((softmax(scores) + odds) / (1 + odds.sum()) + _TINY)

    def _learn(self, seen: Evidence, belief: np.ndarray, frame: int, step: float, timely: float) -> History:
        """Keep a frame as a support, and return the history with it. `timely` is 1 if it closely follows the last."""
        c, space, past = self.constants, self.head.space, self._history
        votes = softmax(c.vote_sharpness * seen.own)
        classes = np.argsort(-votes, kind="stable")[: self._voted]
        newest = -self._supports.admitted
        self._supports.offer(int(classes[0]), seen.direction, newest, frame, classes, votes[classes])

        learned, lead = past.learned + 1, float(seen.logits.max())
        # Without statistics the source's middle is unknown, so there is nothing to start from.
        rate = 1 / min(learned + (c.warm_up if space.margin else 0), c.horizon)
        # A shift draws frames towards the middle, and shrinks the head's lead with them.
        shown = (min(1, lead / seen.margin) * softmax(c.belief_sharpness * seen.own)).astype(np.float32)
        coherence, pairs = past.coherence, past.pairs
        if len(seen.cosines) > 1:
            to_last = float(seen.direction.dot(unit(past.last - past.shift)))
            excess = to_last - (float(seen.cosines.sum()) - to_last) / (len(seen.cosines) - 1)
            pairs = min(pairs + timely, c.recent)
            coherence += timely * (min(excess, 1) - coherence) / (pairs + c.warm_up)
        return past._replace(
            learned=learned,
            shift=past.shift + rate * (seen.point - product(space.points.T, shown) - past.shift),
            bias=past.bias + rate * (seen.logits - product(space.logits.T, shown) - past.bias)
            if space.margin
            else past.bias,
            mix=(1 - 1 / c.horizon) * past.mix + belief,
            lead=past.lead + (lead - past.lead) / (min(learned, c.horizon) if past.lead else 1),
            step=past.step + (step - past.step) / min(past.learned, c.horizon) if past.learned else past.step,
            coherence=coherence,
            pairs=pairs,
            last=seen.point,
        )

    def _correct(self, frame: int, row: np.ndarray, label: int) -> None:
        logits, error = self.head.logits(row[None])[0], np.zeros(len(self.head.bias))
        if label != self._empty:  # resemblance is mostly background, so it can tell animals apart but not find them
            if self._empty is not None:
                logits[self._empty] = -np.inf
            error -= softmax(logits)
            error[label] += 1
        self._corrections.put(frame, label, self._history.learned, unit(self.head.space.place(row)), error)

    def withdraw(self, id: int) -> None:
        self._corrections.remove(id)

    def support_ids(self) -> list[list[int]]:
        return [[frame for frame in frames if frame >= 0] for frames in self._supports.ids()]

    def support_counts(self) -> list[int]:
        return self._supports.counts.tolist()

    def _state(self) -> dict[str, np.ndarray]:
        return self._supports.state() | self._corrections.state() | self._history.state()

    def _restore(self, arrays: Arrays) -> None:
        self._start()
        if arrays["version"] == 1:
            arrays = from_version_1(arrays, self._history, self._voted)
        self._history = self._history.restored(arrays)
        self._corrections.restore(arrays)
        self._supports.restore(arrays)


def usual_supports(head: Head) -> int:
    """Every frame is compared with every support, so their total is capped."""
    return min(100, max(4, 4000 // len(head.bias)))


def _log_odds(logits: np.ndarray, label: int) -> float:
    others = logits.copy()
    others[label] = -np.inf
    return logits[label] - np.logaddexp.reduce(others)


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    lengths = math.sqrt(float(one.dot(one)) * float(other.dot(other)))
    return min(2.0, max(0.0, 1 - float(one.dot(other)) / max(lengths, _TINY)))
