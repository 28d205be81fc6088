"""Carries what an adjuster has learned to another head on the same features.

A support holds the old head's verdict, in the old head's space. So wherever its frame's features are still to be had,
the new adjuster learns from the frame again, and a new class can claim it. Any other is turned into the new space.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from t3a.adjusters.base import Adjuster
from t3a.adjusters.guarded import GuardedT3A
from t3a.adjusters.published import T3A
from t3a.adjusters.space import unit
from t3a.adjusters.supports import WEIGHT_ROW

Frames = Mapping[int, tuple[np.ndarray, float]]  # by id: features (d,), and the capture time in seconds or NaN
Places = Sequence[int | None]  # each old class's index in the new head, or None


def carry(old: Adjuster, new: Adjuster, places: Places, find: Callable[[list[int]], Frames] = lambda ids: {}) -> None:
    """`new` is of the same kind, has learned nothing, and keeps all supports if and only if `old` does.

    `find` returns those frames that it can.
    """
    new.offset = old.offset
    if isinstance(old, GuardedT3A) and isinstance(new, GuardedT3A):
        _guarded(old, new, places, find([*old.supports["ids"].tolist(), *old.corrections["ids"].tolist()]))
    elif isinstance(old, T3A) and isinstance(new, T3A):
        _published(old, new, places, find(old.supports["ids"].tolist()))


def _published(old: T3A, new: T3A, places: Places, frames: Frames) -> None:
    if old.max_supports is None:  # it keeps only sums, in which the old head's weight rows do not belong
        blank, state = T3A(old.head, None).state(), new.state()
        for name in ("support_sums", "support_counts"):
            state[name] += _by_class(old.state()[name] - blank[name], places, new)
        new.load_state(state | {"support_admitted": np.array(state["support_counts"].sum())})
    for label, row, rank, id in old.supports.oldest_first():
        if id not in frames and id != WEIGHT_ROW and (place := places[label]) is not None:
            new.supports.offer(place, row, rank, id)
    _learn_again(old, new, frames)


def _guarded(old: GuardedT3A, new: GuardedT3A, places: Places, frames: Frames) -> None:
    axes = old.head.space.axes
    turn = new.head.space.axes @ (axes / (axes**2).sum(1, keepdims=True)).T
    for label, row, _, id in old.supports.oldest_first():
        if id not in frames and (place := places[label]) is not None:
            new.supports.offer(place, unit(turn @ row), -new.supports.admitted, id)
    past, again = old.history, sum(id in frames for id in old.supports["ids"].tolist())
    if old.supports.admitted > again:  # as of before the frames that are learned once more
        points = {name: turn @ getattr(past, name) for name in ("shift", "recent_shift", "last")}
        by_class: dict[str, Any] = {
            name: _by_class(getattr(past, name), places, new) for name in ("mix", "means", "variances", "visit")
        }
        new.history = past._replace(learned=max(past.learned - again, 1), **points, **by_class)
    _learn_again(old, new, frames)
    taught = old.corrections
    for at, (id, label) in enumerate(zip(taught["ids"].tolist(), taught["labels"].tolist(), strict=True)):
        if (place := places[label]) is not None and id in frames:
            new.correct(id, frames[id][0], place)
        elif place is not None:
            error = _by_class(taught["errors"][at], places, new)
            new.corrections.put(id, place, 0, unit(turn @ taught["directions"][at]), error)


def _learn_again(old: T3A | GuardedT3A, new: Adjuster, frames: Frames) -> None:
    for *_, id in old.supports.oldest_first():
        if id in frames:
            new.step(frames[id][0][None], [frames[id][1]], ids=[id])


def _by_class(values: np.ndarray, places: Places, new: Adjuster) -> np.ndarray:
    """From (old classes, ...) to (new classes, ...). A new class gets zero."""
    moved = np.zeros((len(new.head.bias), *values.shape[1:]), values.dtype)
    moved[[place for place in places if place is not None]] = values[[place is not None for place in places]]
    return moved
