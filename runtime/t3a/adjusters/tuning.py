"""The settings that export chooses from source validation data, and the adjusters built from them."""

import logging
from dataclasses import dataclass, field
from types import EllipsisType

import numpy as np

from t3a.adjusters.base import Adjuster, PlainHead
from t3a.adjusters.guarded import GuardedT3A, usual_supports
from t3a.adjusters.head import Head
from t3a.adjusters.published import T3A
from t3a.adjusters.softmax import log_softmax
from t3a.adjusters.source_stats import SourceStats
from t3a.errors import InputError

log = logging.getLogger(__name__)

ADJUSTERS: dict[str, type[Adjuster]] = {"none": PlainHead, "t3a": T3A, "guarded": GuardedT3A}
SUPPORT_CHOICES = (100, 50, 20, None, 5, 1)  # the paper's grid; of equally good ones, the first is taken
PAPER_BATCH = 32


@dataclass(frozen=True)
class Tuning:
    """T3A's M, and the temperature that calibrates each adjuster, by name."""

    max_supports: int | None = 100
    temperatures: dict[str, float] = field(default_factory=dict)
    calibrated: bool = False


def make_adjuster(
    name: str, head: Head, tuning: Tuning, *, budget: int | None = None, max_supports: int | EllipsisType | None = ...
) -> Adjuster:
    """Build an adjuster by name. `budget`, in bytes of supports, lowers M to fit; `max_supports` sets M outright."""
    if name not in ADJUSTERS:
        raise InputError(f"the adjuster is {name!r}; expected one of {', '.join(ADJUSTERS)}")
    if isinstance(max_supports, EllipsisType):
        max_supports = tuning.max_supports if name == "t3a" else usual_supports(head)
        if budget is not None and max_supports is not None and name != "none":
            one_each = head.weight if name == "t3a" else head.view.points
            max_supports = min(max_supports, max(1, budget // one_each.nbytes))
    return ADJUSTERS[name](head, max_supports, temperature=tuning.temperatures.get(name, 1.0))


def tune(head: Head, features: np.ndarray, labels: np.ndarray, validation: np.ndarray, domains: np.ndarray) -> Tuning:
    """Choose M and the temperatures from the source sample's validation rows, each domain as a stream of its own.

    Takes features (n, d) in capture order, labels (n,), a boolean mask (n,) and domain indices (n,).
    """
    rows, labels, validation = head.rows(features), np.asarray(labels), np.asarray(validation, bool)
    if not validation.any():
        return Tuning()
    if head.source is not None and not validation.all():
        # Statistics that had seen the validation rows would make the guarded adjuster look surer than it is.
        head = Head(head.weight, head.bias, SourceStats.fit(rows[~validation], labels[~validation]), head.empty)
    rng = np.random.default_rng(0)
    recorded = [np.flatnonzero(validation & (domains == domain)) for domain in np.unique(domains[validation])]
    shuffled = [rng.permutation(stream) for stream in recorded]

    def accuracy(max_supports: int | None) -> float:
        answers = (
            _in_batches(T3A(head, max_supports), rows[stream]).argmax(1) == labels[stream] for stream in shuffled
        )
        return float(np.mean([right.mean() for right in answers]))

    def temperature(name: str, streams: list[np.ndarray]) -> float:
        logits = [_in_batches(make_adjuster(name, head, Tuning(best)), rows[stream]) for stream in streams]
        return fit_temperature(np.concatenate(logits), labels[np.concatenate(streams)])

    best = max(SUPPORT_CHOICES, key=accuracy)
    # The guarded adjuster uses a camera's order, but a listing by class is no camera's.
    lifelike = [mixed if class_by_class(labels[own]) else own for own, mixed in zip(recorded, shuffled, strict=True)]
    temperatures = {name: temperature(name, lifelike if name == "guarded" else shuffled) for name in ADJUSTERS}
    return Tuning(best, temperatures, calibrated=True)


def class_by_class(labels: np.ndarray) -> bool:
    """Say whether there are several labels, and each comes in one unbroken run."""
    return 1 < len(np.unique(labels)) == 1 + np.count_nonzero(labels[1:] != labels[:-1])


def _in_batches(adjuster: Adjuster, rows: np.ndarray) -> np.ndarray:
    return np.concatenate([adjuster.step(rows[at : at + PAPER_BATCH]) for at in range(0, len(rows), PAPER_BATCH)])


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
