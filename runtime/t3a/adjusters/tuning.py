"""The settings that export chooses from source validation data, and the adjusters built from them."""

import logging
from dataclasses import dataclass, field
from types import EllipsisType

import numpy as np

from t3a.adjusters.base import Adjuster, PlainHead
from t3a.adjusters.guarded import GuardedT3A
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
        max_supports = tuning.max_supports if name == "t3a" else 100
        if budget is not None and max_supports is not None and name != "none":
            max_supports = min(max_supports, max(1, budget // head.weight.nbytes))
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
    streams = [rng.permutation(np.flatnonzero(validation & (domains == k))) for k in np.unique(domains[validation])]

    def replay(name: str, max_supports: int | None) -> list[np.ndarray]:
        adjusters = (ADJUSTERS[name](head, max_supports) for _ in streams)
        return [_in_batches(adjuster, rows[stream]) for adjuster, stream in zip(adjusters, streams, strict=True)]

    def accuracy(max_supports: int | None) -> float:
        pairs = zip(replay("t3a", max_supports), streams, strict=True)
        return float(np.mean([np.mean(logits.argmax(1) == labels[stream]) for logits, stream in pairs]))

    best = max(SUPPORT_CHOICES, key=accuracy)
    truth = labels[np.concatenate(streams)]
    temperatures = {
        name: fit_temperature(np.concatenate(replay(name, best if name == "t3a" else 100)), truth) for name in ADJUSTERS
    }
    return Tuning(best, temperatures, calibrated=True)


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
