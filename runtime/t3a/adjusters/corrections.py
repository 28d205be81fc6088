"""The frames whose class a person has given. Nothing else holds their effect, so withdrawing one undoes it."""

from collections.abc import Mapping

import numpy as np

MOST = 500  # beyond this, the class with the most corrections gives up its oldest


class Corrections:
    def __init__(self, classes: int, width: int) -> None:
        self._columns: dict[str, np.ndarray] = {
            "ids": np.zeros(0, np.int64),
            "labels": np.zeros(0, np.int64),
            "given": np.zeros(0, np.int64),  # how many frames the camera had seen by then
            "directions": np.zeros((0, width), np.float32),
            "errors": np.zeros((0, classes), np.float32),  # the true class, less the head's probabilities
        }

    def __len__(self) -> int:
        return len(self._columns["ids"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name]

    def put(self, frame: int, label: int, given: int, direction: np.ndarray, error: np.ndarray) -> None:
        slots = np.flatnonzero(self["ids"] == frame)
        if not len(slots) and len(self) >= MOST:
            slots = np.flatnonzero(self["labels"] == np.bincount(self["labels"]).argmax())
            slots = slots[np.lexsort((self["ids"][slots], self["given"][slots]))]
        if not len(slots):
            slots = np.array([len(self)])
            self._columns = {name: np.insert(column, len(column), 0, 0) for name, column in self._columns.items()}
        for column, value in zip(self._columns.values(), (frame, label, given, direction, error), strict=True):
            column[slots[0]] = value

    def remove(self, frame: int) -> None:
        for slot in np.flatnonzero(self["ids"] == frame):
            for name, column in self._columns.items():
                column[slot] = column[-1]
                self._columns[name] = column[:-1]

    def state(self) -> dict[str, np.ndarray]:
        return {f"correction_{name}": column for name, column in self._columns.items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._columns = {name: arrays[f"correction_{name}"] for name in self._columns}
        if len({len(column) for column in self._columns.values()}) > 1:
            raise ValueError("the corrections' columns differ in length")
        if not np.isin(self["labels"], range(self["errors"].shape[1])).all():
            raise ValueError("a correction has no class")
