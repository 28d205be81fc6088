"""T3A as its authors ran it."""

from collections.abc import Iterator
from contextlib import contextmanager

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
        self._supports = Supports(len(self.head.bias), self.head.weight.shape[1], self.max_supports)
        self._templates = np.zeros_like(self.head.weight)
        with self._all_or_nothing():
            self._learn(self.head.weight, self.head.own_logits, np.full(len(self._templates), WEIGHT_ROW))

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        try:
            with self._supports.all_or_nothing():
                yield
        except BaseException:
            self._rebuild_templates()
            raise

    def _step(self, rows: np.ndarray, logits: np.ndarray, times: np.ndarray, ids: np.ndarray) -> np.ndarray:
        self._learn(rows, logits, ids)
        return self._predict(rows, times)

    def _predict(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        return row_by_row(self._templates, rows)

    def _learn(self, rows: np.ndarray, logits: np.ndarray, ids: np.ndarray) -> None:
        offers = zip(logits.argmax(1).tolist(), rows, entropy(logits).tolist(), ids.tolist(), strict=True)
        changed = {label for label, row, rank, frame in offers if self._supports.offer(label, unit(row), rank, frame)}
        for label in changed:
            self._templates[label] = unit(self._supports.sums[label])

    def support_ids(self) -> list[list[int]]:
        return [[frame for frame in frames if frame >= 0] for frames in self._supports.ids()]

    def support_counts(self) -> list[int]:
        if self.max_supports is None:
            weight_rows = np.bincount(self.head.own_logits.argmax(1), minlength=len(self._templates))
        else:
            weight_rows = np.array([frames.count(WEIGHT_ROW) for frames in self._supports.ids()])
        return (self._supports.counts - weight_rows).tolist()

    def _state(self) -> dict[str, np.ndarray]:
        return self._supports.state()

    def _restore(self, arrays: Arrays) -> None:
        self._supports = Supports(len(self.head.bias), self.head.weight.shape[1], self.max_supports)
        self._supports.restore(arrays)
        self._rebuild_templates()

    def _rebuild_templates(self) -> None:
        self._templates = np.array([unit(total) for total in self._supports.sums], np.float32)
