"""Carries what an adjuster has learned to another head on the same features.

A support holds the old head's verdict, in the old head's space. So wherever its frame's features are still to be had,
the new adjuster learns from the frame again, and a new class can claim it. Any other is turned into the new space.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from t3a.adjusters.base import Adjuster
from t3a.adjusters.head import Head
from t3a.adjusters.source_stats import random_directions
from t3a.adjusters.supports import WEIGHT_ROW

State = dict[str, np.ndarray]
Frames = Mapping[int, tuple[np.ndarray, float]]  # by id: features (d,), and the capture time in seconds or NaN


def carry(
    old: Adjuster, new: Adjuster, places: Sequence[int | None], find: Callable[[list[int]], Frames] = lambda ids: {}
) -> None:
    """`new` is of the same kind, has learned nothing, and keeps all supports if and only if `old` does.

    `places` has each old class's index in the new head, or None. `find` returns those frames that it can.
    """
    before, state = old.state(), new.state()
    supports, corrections = (before.get(name, np.zeros(0, int)) for name in ("support_ids", "correction_ids"))
    frames = find([*supports.tolist(), *corrections.tolist()])
    found = np.isin(supports, list(frames))
    move = _Move(old.head, new.head, places)
    state["offset"] = before["offset"]
    if "support_sums" in state and old.max_supports is None:
        state |= move.sums(before, type(old)(old.head, None).state(), state)
    elif "support_sums" in state:
        state |= move.supports(before, ~found & (supports != WEIGHT_ROW), state, new.max_supports or 0)
    if "history_learned" in state:
        state |= move.history(before, int(found.sum()))
        state |= move.corrections(before)
    new.load_state(state)
    for id in supports[found][np.argsort(before["support_arrivals"][found])].tolist() if found.any() else ():
        new.step(frames[id][0][None], [frames[id][1]], ids=[id])
    for id, label in zip(corrections.tolist(), before.get("correction_labels", ()), strict=True):
        if id in frames and (place := places[label]) is not None:
            new.correct(id, frames[id][0], place)


class _Move:
    """Each method takes the old state, and returns arrays of the new."""

    def __init__(self, old: Head, new: Head, places: Sequence[int | None]) -> None:
        self._places = np.array([-1 if place is None else place for place in places])
        self._classes = len(new.bias)
        one, other = (
            head.source.whitening if head.source else random_directions(head.weight.shape[1]) for head in (old, new)
        )
        self._turn = (one / (one**2).sum(1, keepdims=True)) @ other.T

    def sums(self, before: State, blank: State, state: State) -> State:
        """For T3A without a limit, which keeps nothing else. `blank` holds the old head's own weight rows."""
        sums, counts = (
            state[name] + self._by_class((before[name] - blank[name]).T).T
            for name in ("support_sums", "support_counts")
        )
        return {"support_sums": sums, "support_counts": counts, "support_admitted": np.array(counts.sum())}

    def supports(self, before: State, chosen: np.ndarray, state: State, limit: int) -> State:
        chosen = np.flatnonzero(chosen & (self._places[before["support_labels"]] >= 0))
        chosen = chosen[np.argsort(before["support_arrivals"][chosen])]
        totals = ("support_sums", "support_counts", "support_admitted")
        moved = {name: before[name][chosen] for name in state if name.startswith("support_") and name not in totals}
        moved["support_labels"] = self._places[moved["support_labels"]]
        if "support_votes" in moved:  # the guarded adjuster's, which are ranked by age
            votes = np.zeros((len(chosen), len(self._places)), np.float32)
            np.add.at(votes, (np.arange(len(chosen))[:, None], moved["support_classes"]), moved["support_votes"])
            votes = self._by_class(votes)
            classes = np.argsort(-votes, kind="stable")[:, : state["support_votes"].shape[1]]
            moved["support_classes"], moved["support_votes"] = classes, np.take_along_axis(votes, classes, 1)
            moved["support_rows"] = self._directions(moved["support_rows"])
            moved["support_ranks"] = np.arange(len(chosen), 0, -1.0)
        both = {name: np.concatenate([state[name], column]) for name, column in moved.items()}
        best = np.argsort(both["support_ranks"], kind="stable")
        kept = np.sort(np.concatenate([best[both["support_labels"][best] == k][:limit] for k in range(self._classes)]))
        both = {name: column[kept] for name, column in both.items()}
        sums = np.zeros_like(state["support_sums"])
        np.add.at(sums, both["support_labels"], both["support_rows"])
        return both | {
            "support_arrivals": np.arange(len(kept), dtype=np.int64),
            "support_sums": sums,
            "support_counts": np.bincount(both["support_labels"], minlength=self._classes).astype(np.int64),
            "support_admitted": np.array(len(kept), np.int64),
        }

    def history(self, before: State, again: int) -> State:
        """Return it as of before the `again` frames that are to be learned once more."""
        learned = int(before["history_learned"])
        if learned <= again:
            return {}
        return {
            "history_learned": np.array(learned - again, np.int64),
            "history_shift": before["history_shift"] @ self._turn,
            "history_mix": self._by_class(before["history_mix"]) * (1 - again / learned),
            **{name: before[name] for name in ("history_step", "history_coherence", "history_pairs")},
        }

    def corrections(self, before: State) -> State:
        labels = self._places[before["correction_labels"]]
        moved = {
            "correction_ids": before["correction_ids"],
            "correction_labels": labels,
            "correction_given": 0 * labels,
            "correction_directions": self._directions(before["correction_directions"]),
            "correction_errors": self._by_class(before["correction_errors"]),
        }
        return {name: column[labels >= 0] for name, column in moved.items()}

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        """From (..., old classes) to (..., new classes). A new class gets zero."""
        moved = np.zeros((*values.shape[:-1], self._classes), values.dtype)
        moved[..., self._places[self._places >= 0]] = values[..., self._places >= 0]
        return moved

    def _directions(self, rows: np.ndarray) -> np.ndarray:
        rows = rows @ self._turn
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
