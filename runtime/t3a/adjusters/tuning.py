"""The settings that export chooses from source validation data, and the adjusters built from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import EllipsisType

import numpy as np

from t3a.adjusters.base import Adjuster, PlainHead
from t3a.adjusters.blanks import blank_threshold, visit_emptiness
from t3a.adjusters.certainty import PRECISION, min_confidence
from t3a.adjusters.familiarity import distance, max_distance
from t3a.adjusters.guarded import GuardedT3A, usual_supports
from t3a.adjusters.head import Head, head_output
from t3a.adjusters.published import T3A
from t3a.adjusters.softmax import log_softmax
from t3a.adjusters.source_stats import SourceStats
from t3a.base.errors import InputError

ADJUSTERS: dict[str, type[Adjuster]] = {"none": PlainHead, "t3a": T3A, "guarded": GuardedT3A}
SUPPORT_CHOICES = (100, 50, 20, None, 5, 1)  # the paper's grid; of equally good ones, the first is taken
PAPER_BATCH = 32
MAX_FRAMES = 10_000  # that tuning replays


@dataclass(frozen=True)
class Tuning:
    """T3A's M and, for each adjuster, its temperature and the P(empty) above which a visit is surely empty."""

    max_supports: int | None = 100
    temperatures: dict[str, float] = field(default_factory=dict)
    calibrated: bool = False
    blank_thresholds: dict[str, float] = field(default_factory=dict)
    min_confidences: dict[str, float] = field(default_factory=dict)  # below its adjuster's, an answer is uncertain
    max_distance: float | None = None  # beyond it, a frame is unlike the source

    @classmethod
    def unlabelled(cls) -> "Tuning":
        """For a head that no labelled frame has tested."""
        return cls(min_confidences=dict.fromkeys(ADJUSTERS, PRECISION))


def make_adjuster(
    name: str, head: Head, tuning: Tuning, *, budget: int | None = None, max_supports: int | EllipsisType | None = ...
) -> Adjuster:
    """Build an adjuster by name. `budget`, in bytes of supports, lowers M to fit; `max_supports` sets M outright."""
    if name not in ADJUSTERS:
        raise InputError(f"the adjuster is {name!r}; expected one of {', '.join(ADJUSTERS)}")
    if isinstance(max_supports, EllipsisType):
        max_supports = tuning.max_supports if name == "t3a" else usual_supports(head)
        if budget is not None and max_supports is not None and name != "none":
            one_each = head.weight if name == "t3a" else head.space.points
            max_supports = min(max_supports, max(1, budget // one_each.nbytes))
    return ADJUSTERS[name](head, max_supports, temperature=tuning.temperatures.get(name, 1.0))


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Labelled frames, and a head that was fitted without them. Each domain is one camera, in capture order."""

    head: Head
    features: np.ndarray  # (n, d)
    labels: np.ndarray  # (n,)
    domains: np.ndarray  # (n,)
    times: np.ndarray  # (n,): seconds, NaN where unknown


def tune(
    head: Head,
    features: np.ndarray,
    labels: np.ndarray,
    validation: np.ndarray,
    domains: np.ndarray,
    *,
    times: np.ndarray | None = None,
    left_out: Sequence[LeftOut] = (),
) -> Tuning:
    """Choose M on the source sample's validation rows, as the paper does, and a temperature for each adjuster.

    Takes features (n, d) in capture order, labels (n,), a boolean mask (n,), domain indices (n,) and seconds (n,).
    Temperatures are fitted on `left_out`: source domains, each with a head that never saw it. Without those, the
    validation rows serve, which come from known cameras and so promise too much of a new one. Without
    validation rows, `left_out` chooses M too.
    """
    rows, labels, validation = head.rows(features), np.asarray(labels), np.asarray(validation, bool)
    left_out = [turn for turn in left_out if len(turn.labels)]
    if not validation.any() and not left_out:
        return Tuning.unlabelled()
    if not left_out and head.source is not None and not validation.all():
        # Statistics that had seen the validation rows would make the guarded adjuster look surer than it is.
        head = Head(head.weight, head.bias, SourceStats.fit(rows[~validation], labels[~validation]), head.empty)
    times = np.full(len(rows), np.nan) if times is None else times
    held_out = LeftOut(head, *(column[validation] for column in (rows, labels, domains, times)))
    best = _best_max_supports([held_out] if validation.any() else left_out)
    cameras = _cameras(left_out or [held_out])
    unseen = [
        (turn.head, row) for turn, rows in cameras if left_out and turn.head.source for row in turn.features[rows]
    ]
    distances = [distance(other, head_output(other, row).projection) for other, row in unseen]
    tuning = Tuning(best, calibrated=True, max_distance=max_distance(distances))
    for name in ADJUSTERS:
        logits = [_in_batches(make_adjuster(name, turn.head, Tuning(best)), turn, rows) for turn, rows in cameras]
        truth = np.concatenate([turn.labels[rows] for turn, rows in cameras])
        tuning.temperatures[name] = fit_temperature(np.concatenate(logits), truth)
        odds = make_adjuster(name, head, tuning).probabilities(np.concatenate(logits))
        tuning.min_confidences[name] = min_confidence(odds.max(1), odds.argmax(1) == truth)
        if left_out and head.empty is not None and (truth != head.empty).any():
            tuning.blank_thresholds[name] = _blank_threshold(make_adjuster(name, head, tuning), cameras, logits)
    return tuning


def _cameras(turns: Sequence[LeftOut]) -> list[tuple[LeftOut, np.ndarray]]:
    """Return each camera's rows, in order. Where there are too many in all, each gives the start of its stream."""
    share = min(1, MAX_FRAMES / sum(len(turn.labels) for turn in turns))
    cameras = [(turn, np.flatnonzero(turn.domains == domain)) for turn in turns for domain in np.unique(turn.domains)]
    return [(turn, _part(turn, rows, share)) for turn, rows in cameras]


def _part(turn: LeftOut, rows: np.ndarray, share: float) -> np.ndarray:
    if np.isnan(turn.times[rows]).all() and class_by_class(turn.labels[rows]):  # a listing, and no camera's order
        rows = np.random.default_rng(0).permutation(rows)
    return rows[: math.ceil(share * len(rows))]


def _best_max_supports(turns: Sequence[LeftOut]) -> int | None:
    rng = np.random.default_rng(0)
    shuffled = [(turn, rng.permutation(rows)) for turn, rows in _cameras(turns)]

    def accuracy(max_supports: int | None) -> float:
        right = (
            _in_batches(T3A(turn.head, max_supports), turn, rows).argmax(1) == turn.labels[rows]
            for turn, rows in shuffled
        )
        return float(np.mean([one.mean() for one in right]))

    return max(SUPPORT_CHOICES, key=accuracy)


def _blank_threshold(
    adjuster: Adjuster, cameras: Sequence[tuple[LeftOut, np.ndarray]], logits: Sequence[np.ndarray]
) -> float:
    empty = adjuster.head.empty
    visits = [
        visit_emptiness(adjuster.probabilities(answers)[:, empty], turn.labels[rows] != empty, turn.times[rows])
        for (turn, rows), answers in zip(cameras, logits, strict=True)
    ]
    return blank_threshold(np.concatenate(visits))


def class_by_class(labels: np.ndarray) -> bool:
    """Say whether there are several labels, and each comes in one unbroken run."""
    return 1 < len(np.unique(labels)) == 1 + np.count_nonzero(labels[1:] != labels[:-1])


def _in_batches(adjuster: Adjuster, frames: LeftOut, order: np.ndarray) -> np.ndarray:
    batches = np.split(order, range(PAPER_BATCH, len(order), PAPER_BATCH))
    return np.concatenate([adjuster.step(frames.features[batch], frames.times[batch]) for batch in batches])


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """Return the temperature of greatest likelihood (Guo et al., 2017).

    As in Platt scaling, the labels are smoothed by one pseudo-count: a small sample without an error would otherwise
    drive the temperature to zero, and every confidence to 1.
    """
    logs = log_softmax(logits)
    doubt = 1 / (len(labels) + 2)
    wanted = ((1 - doubt) * logs[np.arange(len(labels)), labels] + doubt * logs.mean(1)).mean()
    low, high = 1e-3, 1e3
    for _ in range(30):  # the expected logit falls as the temperature rises, and meets `wanted` at the optimum
        middle = (low * high) ** 0.5
        expected = (np.exp(log_softmax(logs / middle)) * logs).sum(1).mean()
        low, high = (middle, high) if expected > wanted else (low, middle)
    return round((low * high) ** 0.5, 6)
