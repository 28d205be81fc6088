"""T3A's support set: for each class, the M frames of the best rank."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from t3a.adjusters.damage import ROUNDING, Arrays, require, take, take_directions

NO_FRAME = -1  # the id of a frame that was given none
WEIGHT_ROW = -2  # the id of a support that is a row of the head


class Column(NamedTuple):
    """Something that is kept for each support."""

    dtype: type
    shape: tuple[int, ...] = ()
    within: tuple[float, float] | None = None


class Supports:
    """Slots are handed out as needed and then overwritten in place, so a step changes few bytes of the state."""

    def __init__(self, classes: int, width: int, limit: int | None, extra: dict[str, Column] | None = None) -> None:
        self.limit = limit
        self._layout = {
            "labels": Column(np.int64, within=(0, classes - 1)),
            "ranks": Column(np.float64),  # lower is better
            "arrivals": Column(np.int64, within=(0, np.inf)),  # how many were admitted before it
            "ids": Column(np.int64),
        } | (extra or {})
        self.sums = np.zeros((classes, width))
        self.counts = np.zeros(classes, np.int64)
        self.admitted = 0
        self.used = 0
        self.rows: np.ndarray = np.zeros((0, width), np.float32)
        self.columns: dict[str, np.ndarray] = {
            name: np.zeros((0, *column.shape), column.dtype) for name, column in self._layout.items()
        }
        self._heaps: dict[int, list[tuple[float, int, int]]] = {}  # by class, each made when it is first needed
        self._overwritten: list[tuple[np.ndarray, int, np.ndarray]] = []

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the offers made inside, if it raises. It costs a copy of what they overwrite, and no more."""
        before, self._overwritten = dict(vars(self)), []
        try:
            yield
        except BaseException:
            for array, index, value in reversed(self._overwritten):
                array[index] = value
            vars(self).update(before)
            self._heaps = {}
            raise
        finally:
            self._overwritten = []

    def offer(self, label: int, row: np.ndarray, rank: float, frame: int, *extra: np.ndarray) -> bool:
        """Admit a row if its class has room or holds a worse one, and say whether it was admitted."""
        total, count = self.sums[label], self.counts[label] + 1
        if self.limit is not None:
            heap = self._heap(label)
            if len(heap) < self.limit:
                slot = self._new_slot()
            elif rank < -heap[0][0]:
                slot = heapq.heappop(heap)[2]
                total, count = total - self.rows[slot], count - 1
            else:
                return False
            heapq.heappush(heap, (-rank, -self.admitted, slot))
            self._write(self.rows, slot, row)
            row = self.rows[slot]  # as rounded, so that taking it out later leaves nothing behind
            values: tuple[np.ndarray | float, ...] = (label, rank, self.admitted, frame, *extra)
            for column, value in zip(self.columns.values(), values, strict=True):
                self._write(column, slot, value)
        self._write(self.sums, label, total + row)
        self._write(self.counts, label, count)
        self.admitted += 1
        return True

    def _write(self, array: np.ndarray, index: int, value: np.ndarray | float) -> None:
        self._overwritten.append((array, index, array[index].copy()))
        array[index] = value

    def _new_slot(self) -> int:
        assert self.limit is not None
        if self.used == len(self.rows):
            extra = min(max(self.used // 2, 16), self.limit * len(self.counts) - self.used)
            self.rows = _longer(self.rows, extra)
            self.columns = {name: _longer(column, extra) for name, column in self.columns.items()}
        self.used += 1
        return self.used - 1

    def ids(self) -> list[list[int]]:
        """Return each class's frame ids, best first."""
        ids = self.columns["ids"]
        return [[int(ids[slot]) for *_, slot in sorted(self._heap(k), reverse=True)] for k in range(len(self.counts))]

    def state(self) -> dict[str, np.ndarray]:
        return {
            "support_sums": self.sums,
            "support_counts": self.counts,
            "support_admitted": np.array(self.admitted, np.int64),
            "support_rows": self.rows[: self.used],
            **{f"support_{name}": column[: self.used] for name, column in self.columns.items()},
        }

    def restore(self, arrays: Arrays) -> None:
        classes, width = self.sums.shape
        self.sums = take(arrays, "support_sums", np.float64, classes, width)
        self.counts = take(arrays, "support_counts", np.int64, classes, within=(0, self.limit or np.inf))
        self.admitted = int(take(arrays, "support_admitted", np.int64))
        require(self.counts.sum() <= self.admitted, "support_counts exceed support_admitted")
        self.used = int(self.counts.sum()) if self.limit else 0
        self.rows = take_directions(arrays, "support_rows", None, width)
        require(
            len(self.rows) == self.used, f"support_counts add up to {self.used}, but there are {len(self.rows)} rows"
        )
        self.columns = {
            name: take(arrays, f"support_{name}", dtype, self.used, *shape, within=within)
            for name, (dtype, shape, within) in self._layout.items()
        }
        require((self.columns["arrivals"] < self.admitted).all(), "support_arrivals exceed support_admitted")
        if self.limit is None:
            require(self.admitted == self.counts.sum(), "support_counts do not add up to support_admitted")
            lengths = np.hypot.reduce(self.sums, axis=1)
            require((lengths <= self.counts * (1 + ROUNDING)).all(), "support_sums are too long for support_counts")
        else:
            labels, sums = self.columns["labels"], np.zeros_like(self.sums)
            require(
                (np.bincount(labels, minlength=classes) == self.counts).all(),
                "support_labels and support_counts differ",
            )
            require(len(set(self.columns["arrivals"].tolist())) == self.used, "support_arrivals repeat")
            for label in np.flatnonzero(self.counts).tolist():
                np.add.reduce(self.rows[labels == label], 0, np.float64, sums[label])
            require(np.abs(sums - self.sums).max() < 1e-6, "support_rows, by support_labels, differ from support_sums")
        self._heaps = {}

    def _heap(self, label: int) -> list[tuple[float, int, int]]:
        """Its top is the next to go: the worst rank, and of equals the newest."""
        if label not in self._heaps:
            slots = np.flatnonzero(self.columns["labels"][: self.used] == label)
            ranks, arrivals = ((-self.columns[name][slots]).tolist() for name in ("ranks", "arrivals"))
            self._heaps[label] = sorted(zip(ranks, arrivals, slots.tolist(), strict=True))
        return self._heaps[label]


def _longer(array: np.ndarray, extra: int) -> np.ndarray:
    return np.concatenate([array, np.zeros((extra, *array.shape[1:]), array.dtype)])
