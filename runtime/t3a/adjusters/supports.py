"""T3A's support set: for each class, the M frames of the best rank, and the template that they make."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from t3a.adjusters.damage import ROUNDING, Arrays, require, take, take_directions
from t3a.adjusters.space import unit

NO_FRAME = -1  # the id of a frame that was given none
WEIGHT_ROW = -2  # the id of a support that is a row of the head


class Supports:
    """Slots are handed out as needed and then overwritten in place, so a step changes few bytes of the state."""

    def __init__(self, anchors: np.ndarray, limit: int | None, growth: float = 0.0) -> None:
        """A class's template is the sum of its row of `anchors` (classes, width) and its supports, at unit length.

        Each support adds `growth` times the anchor as well.
        """
        classes, width = anchors.shape
        self.limit, self._anchors, self._growth = limit, anchors, growth
        self.sums = np.zeros((classes, width))
        self.counts = np.zeros(classes, np.int64)
        self.templates = self._all_templates()
        self.admitted = 0
        self._used = 0
        self._columns: dict[str, np.ndarray] = {
            "rows": np.zeros((0, width), np.float32),
            "labels": np.zeros(0, np.int64),
            "ranks": np.zeros(0),  # lower is better
            "arrivals": np.zeros(0, np.int64),  # how many were admitted before it
            "ids": np.zeros(0, np.int64),
        }
        self._overwritten: list[tuple[np.ndarray, int, np.ndarray]] = []

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][: self._used]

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
            raise
        finally:
            self._overwritten = []

    def offer(self, label: int, row: np.ndarray, rank: float, frame: int) -> None:
        """Admit a float32 row if its class has room or holds a worse one."""
        total, count = self.sums[label], self.counts[label] + 1
        if self.limit is not None:
            if count <= self.limit:
                slot = self._new_slot(self.limit * len(self.counts))
            elif rank < self["ranks"][slot := self._best_first(label)[-1]]:
                total, count = total - self["rows"][slot], count - 1
            else:
                return
            values: tuple[ArrayLike, ...] = (row, label, rank, self.admitted, frame)
            for column, value in zip(self._columns.values(), values, strict=True):
                self._write(column, slot, value)
        self._write(self.sums, label, total + row)
        self._write(self.counts, label, count)
        self._write(self.templates, label, self._template(label))
        self.admitted += 1

    def _template(self, label: int) -> np.ndarray:
        return unit((1 + self._growth * int(self.counts[label])) * self._anchors[label] + self.sums[label])

    def _all_templates(self) -> np.ndarray:
        return np.array([self._template(label) for label in range(len(self.sums))], np.float32)

    def _write(self, array: np.ndarray, index: int, value: ArrayLike) -> None:
        self._overwritten.append((array, index, array[index].copy()))
        array[index] = value

    def _new_slot(self, most: int) -> int:
        if self._used == len(self._columns["ids"]):
            extra = min(max(self._used // 2, 16), most - self._used)
            self._columns = {
                name: np.concatenate([column, np.zeros((extra, *column.shape[1:]), column.dtype)])
                for name, column in self._columns.items()
            }
        self._used += 1
        return self._used - 1

    def _best_first(self, label: int) -> np.ndarray:
        """Return a class's slots by rank, and of equals the oldest first."""
        slots = np.flatnonzero(self["labels"] == label)
        return slots[np.lexsort((self["arrivals"][slots], self["ranks"][slots]))]

    def ids(self) -> list[list[int]]:
        """Return the ids of each class's frames that were given one, best first."""
        ranked = (self["ids"][self._best_first(label)] for label in range(len(self.counts)))
        return [ids[ids >= 0].tolist() for ids in ranked]

    def oldest_first(self) -> Iterator[tuple[int, np.ndarray, float, int]]:
        """Yield each support as it was offered."""
        for slot in np.argsort(self["arrivals"]).tolist():
            yield int(self["labels"][slot]), self["rows"][slot], float(self["ranks"][slot]), int(self["ids"][slot])

    def state(self) -> dict[str, np.ndarray]:
        return {
            "support_sums": self.sums,
            "support_counts": self.counts,
            "support_admitted": np.array(self.admitted, np.int64),
            **{f"support_{name}": self[name] for name in self._columns},
        }

    def restore(self, arrays: Arrays) -> None:
        classes, width = self.sums.shape
        self.sums = take(arrays, "support_sums", np.float64, classes, width)
        self.counts = take(arrays, "support_counts", np.int64, classes, within=(0, self.limit or np.inf))
        self.admitted = int(take(arrays, "support_admitted", np.int64))
        require(self.counts.sum() <= self.admitted, "support_counts exceed support_admitted")
        self._used = used = int(self.counts.sum()) if self.limit else 0
        rows = take_directions(arrays, "support_rows", None, width)
        require(len(rows) == used, f"support_counts add up to {used}, but there are {len(rows)} rows")
        self._columns = {
            "rows": rows,
            "labels": take(arrays, "support_labels", np.int64, used, within=(0, classes - 1)),
            "ranks": take(arrays, "support_ranks", np.float64, used),
            "arrivals": take(arrays, "support_arrivals", np.int64, used, within=(0, self.admitted - 1)),
            "ids": take(arrays, "support_ids", np.int64, used),
        }
        require(len(set(self["arrivals"].tolist())) == used, "support_arrivals repeat")
        if self.limit is None:
            require(self.admitted == self.counts.sum(), "support_counts do not add up to support_admitted")
            lengths = np.hypot.reduce(self.sums, axis=1)
            require((lengths <= self.counts * (1 + ROUNDING)).all(), "support_sums are too long for support_counts")
        else:
            counts = np.bincount(self["labels"], minlength=classes)
            require((counts == self.counts).all(), "support_labels and support_counts differ")
            sums = [rows[self["labels"] == label].sum(0, np.float64) for label in range(classes)]
            require(np.abs(sums - self.sums).max() < 1e-6, "support_rows, by support_labels, differ from support_sums")
        self.templates = self._all_templates()
