"""T3A as its authors ran it."""

from contextlib import AbstractContextManager

import numpy as np

from t3a.adjusters.base import Adjuster
from t3a.adjusters.damage import Arrays
from t3a.adjusters.products import row_by_row
from t3a.adjusters.softmax import entropy
from t3a.adjusters.space import unit
from t3a.adjusters.supports import WEIGHT_ROW, Supports


class T3A(Adjuster):
    """Iwasawa and Matsuo, "Test-Time Classifier Adjustment Module for Model-Agnostic Domain Generalization", 2021.

    Each class keeps the `max_supports` unit-length features that the head gave it with the least entropy, starting
    from the head's own weight rows. A logit is the feature times the unit-length sum of a class's supports.
    `step` learns from all its rows, and then scores them.

    It follows the authors' code where that differs from the paper's text, with two deviations: the sums are kept
    up to date instead of being rebuilt on each step, and `max_supports=None` really keeps all.
    """

    name = "t3a"

    def _start(self) -> None:
        self.supports = self._no_supports()
        with self._all_or_nothing():
            self._learn(self.head.weight, self.head.own_logits, np.full(len(self.head.bias), WEIGHT_ROW))

    def _no_supports(self) -> Supports:
        return Supports(np.broadcast_to(0.0, self.head.weight.shape), self.max_supports)

    def _all_or_nothing(self) -> AbstractContextManager[None]:
        return self.supports.all_or_nothing()

    def _step(self, rows: np.ndarray, logits: np.ndarray, times: np.ndarray, ids: np.ndarray) -> np.ndarray:
        self._learn(rows, logits, ids)
        return self._predict(rows, times)

    def _predict(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        return row_by_row(self.supports.templates, rows)

    def _learn(self, rows: np.ndarray, logits: np.ndarray, ids: np.ndarray) -> None:
        offers = zip(logits.argmax(1).tolist(), rows, entropy(logits).tolist(), ids.tolist(), strict=True)
        for label, row, rank, frame in offers:
            self.supports.offer(label, unit(row), rank, frame)

    def support_ids(self) -> list[list[int]]:
        return self.supports.ids()

    def support_counts(self) -> list[int]:
        kept = self.supports["labels"][self.supports["ids"] == WEIGHT_ROW]
        weight_rows = self.head.own_logits.argmax(1) if self.max_supports is None else kept
        return (self.supports.counts - np.bincount(weight_rows, minlength=len(self.head.bias))).tolist()

    def _state(self) -> dict[str, np.ndarray]:
        return self.supports.state()

    def _restore(self, arrays: Arrays) -> None:
        self.supports = self._no_supports()
        self.supports.restore(arrays)
