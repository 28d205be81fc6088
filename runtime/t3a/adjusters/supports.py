"""T3A's support set: for each class, the M frames of which the head was surest."""

import heapq
from collections.abc import Mapping

import numpy as np

NO_FRAME = -1  # the id of a frame that was given none
WEIGHT_ROW = -2  # the id of a support that is a row of the head

# Per slot: its class, its rank (lower is better), when it was admitted, and its frame's id.
_COLUMNS = {"labels": np.int64, "ranks": np.float64, "arrivals": np.int64, "ids": np.int64}


class Supports:
    """Slots are handed out as needed and then overwritten in place, so a step changes few bytes of the state."""

    def __init__(self, classes: int, width: int, limit: int | None) -> None:
        self.limit = limit
        self.sums = np.zeros((classes, width))
        self.counts = np.zeros(classes, np.int64)
        self.admitted = 0
        self.used = 0
        self.rows: np.ndarray = np.zeros((0, width), np.float32)
        self.columns: dict[str, np.ndarray] = {name: np.zeros(0, kind) for name, kind in _COLUMNS.items()}
        # One heap to a class. Its top is the next to go: the worst rank, and of equals the newest.
        self._heaps: list[list[tuple[float, int, int]]] = [[] for _ in range(classes)]

    def offer(self, label: int, row: np.ndarray, rank: float, frame: int) -> bool:
        """Admit a row if its class has room or holds a worse one, and say whether it was admitted."""
        if self.limit is not None:
            heap = self._heaps[label]
            if len(heap) < self.limit:
                slot = self._new_slot()
            elif rank < -heap[0][0]:
                slot = heapq.heappop(heap)[2]
                self.sums[label] -= self.rows[slot]
                self.counts[label] -= 1
            else:
                return False
            heapq.heappush(heap, (-rank, -self.admitted, slot))
            self.rows[slot] = row
            row = self.rows[slot]  # as rounded, so that taking it out later leaves nothing behind
            for column, value in zip(self.columns.values(), (label, rank, self.admitted, frame), strict=True):
                column[slot] = value
        self.sums[label] += row
        self.counts[label] += 1
        self.admitted += 1
        return True

    def _new_slot(self) -> int:
        assert self.limit is not None
        if self.used == len(self.rows):
            extra = min(max(self.used // 2, 16), self.limit * len(self.counts) - self.used)
            self.rows = np.pad(self.rows, ((0, extra), (0, 0)))
            self.columns = {name: np.pad(column, (0, extra)) for name, column in self.columns.items()}
        self.used += 1
        return self.used - 1

    def ids(self) -> list[list[int]]:
        """Return each class's frame ids, best first."""
        ids = self.columns["ids"]
        return [[int(ids[slot]) for *_, slot in sorted(heap, reverse=True)] for heap in self._heaps]

    def state(self) -> dict[str, np.ndarray]:
        return {
            "support_sums": self.sums,
            "support_counts": self.counts,
            "support_admitted": np.array(self.admitted, np.int64),
            "support_rows": self.rows[: self.used],
            **{f"support_{name}": column[: self.used] for name, column in self.columns.items()},
        }

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.sums, self.counts, self.rows = (arrays[f"support_{name}"] for name in ("sums", "counts", "rows"))
        self.admitted, self.used = int(arrays["support_admitted"]), len(self.rows)
        self.columns = {name: arrays[f"support_{name}"] for name in _COLUMNS}
        if any(len(column) != self.used for column in self.columns.values()):
            raise ValueError("the supports' columns differ in length")
        self._heaps = [[] for _ in self.counts]
        entries = zip(*(self.columns[name].tolist() for name in ("labels", "ranks", "arrivals")), strict=True)
        for slot, (label, rank, arrival) in enumerate(entries):
            heapq.heappush(self._heaps[label], (-rank, -arrival, slot))
