"""The frames whose class a person has given. Nothing else holds their effect, so withdrawing one undoes it."""

import numpy as np

from t3a.adjusters.damage import Arrays, require, take, take_directions

MAX_CORRECTIONS = 500  # beyond this, the class with the most corrections gives up its oldest


class Corrections:
    def __init__(self, classes: int, width: int) -> None:
        self._columns: dict[str, np.ndarray] = {
            "ids": np.zeros(0, np.int64),
            "labels": np.zeros(0, np.int64),
            "given": np.zeros(0, np.int64),  # how many frames the camera had learned from by then
            "directions": np.zeros((0, width), np.float32),
            "errors": np.zeros((0, classes), np.float32),  # the true class, less the head's probabilities
        }

    def __len__(self) -> int:
        return len(self._columns["ids"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name]

    def put(self, frame: int, label: int, given: int, direction: np.ndarray, error: np.ndarray) -> None:
        slots = np.flatnonzero(self["ids"] == frame)
        if not len(slots) and len(self) >= MAX_CORRECTIONS:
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

    def restore(self, arrays: Arrays) -> None:
        ids = take(arrays, "correction_ids", np.int64, None)
        count, width, classes = len(ids), self["directions"].shape[1], self["errors"].shape[1]
        require(len(set(ids.tolist())) == count <= MAX_CORRECTIONS, "correction_ids repeat, or are too many")
        self._columns = {
            "ids": ids,
            "labels": take(arrays, "correction_labels", np.int64, count, within=(0, classes - 1)),
            "given": take(arrays, "correction_given", np.int64, count, within=(0, np.inf)),
            "directions": take_directions(arrays, "correction_directions", count, width),
            "errors": take(arrays, "correction_errors", np.float32, count, classes, within=(-1, 1)),
        }
