"""The default adjuster: T3A's supports, used as evidence beside the head instead of in its place."""

from collections.abc import Mapping

import numpy as np

from t3a.adjusters.base import Adjuster
from t3a.adjusters.softmax import entropy, softmax
from t3a.adjusters.supports import Supports


class GuardedT3A(Adjuster):
    """Adds to the head's logits how near a frame lies to each class's supports, and to corrected frames."""

    name = "guarded"
    teachable = True

    def _start(self) -> None:
        self._supports = Supports(*self.head.weight.shape, self.max_supports or 100)
        self._corrections: dict[int, tuple[np.ndarray, int]] = {}

    def _step(self, rows: np.ndarray, logits: np.ndarray, times: np.ndarray, ids: np.ndarray) -> np.ndarray:
        for row, own, frame in zip(rows, logits, ids.tolist(), strict=True):
            scores = self._score(row, own)
            self._supports.offer(int(own.argmax()), row, float(entropy(own)), frame)
            own[:] = scores
        return logits

    def _predict(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        logits = self.head.logits(rows)
        for row, own in zip(rows, logits, strict=True):
            own[:] = self._score(row, own)
        return logits

    def _score(self, row: np.ndarray, logits: np.ndarray) -> np.ndarray:
        scores, source = logits.copy(), self.head.source
        if source is not None:
            templates = (self._supports.sums + 20 * source.means) / (self._supports.counts[:, None] + 20)
            scores -= 5 * ((templates - row) ** 2).sum(1) / source.radius**2
        for feature, label in self._corrections.values():
            near = np.exp(-20 * ((feature - row) ** 2).sum() / (row @ row + 1e-12))
            scores += 10 * near * (np.eye(len(logits))[label] - softmax(self.head.logits(feature[None])[0]))
        return scores

    def _correct(self, frame: int, row: np.ndarray, label: int) -> None:
        self._corrections[frame] = row, label

    def withdraw(self, id: int) -> None:
        self._corrections.pop(id, None)

    def support_ids(self) -> list[list[int]]:
        return [[frame for frame in frames if frame >= 0] for frames in self._supports.ids()]

    def support_counts(self) -> list[int]:
        return self._supports.counts.tolist()

    def _state(self) -> dict[str, np.ndarray]:
        rows = [row for row, _ in self._corrections.values()]
        return self._supports.state() | {
            "correction_ids": np.array(list(self._corrections), np.int64),
            "correction_rows": np.array(rows, np.float32).reshape(-1, self.head.weight.shape[1]),
            "correction_labels": np.array([label for _, label in self._corrections.values()], np.int64),
        }

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._supports.restore(arrays)
        taught = zip(arrays["correction_rows"], arrays["correction_labels"].tolist(), strict=True)
        self._corrections = dict(zip(arrays["correction_ids"].tolist(), taught, strict=True))
