"""Moves the origin's head as far towards the reviews as the source sample allows. docs/learning.md has the formula."""

from collections.abc import Sequence

import numpy as np

from t3a.adjusters.softmax import softmax
from t3a.domain.records import UNKNOWN
from t3a.engine.learning.examples import Examples
from t3a.engine.learning.origin import Origin
from t3a.engine.learning.regression import fit_change

PENALTY = 0.1
REVIEW_WORTH = 4.0  # source rows
LABEL_SHARE = 0.5  # of a source row's target; the rest is the head's own answer
CONTRAST = 0.25  # the least weight of what else the new cameras show, beside that of the new classes' reviews
UNREVIEWED_WORTH = 0.5  # without a source sample: all the unreviewed frames together, beside all the reviews

Linear = tuple[np.ndarray, np.ndarray]  # a weight (classes, d) and a bias (classes,)


class Refit:
    """Only the classes that have reviews change, so a head of a thousand classes takes no longer than one of ten."""

    def __init__(self, origin: Origin, classes: int, examples: Examples, unreviewed: Sequence[np.ndarray]) -> None:
        self._origin, self._classes, self._examples = origin, classes, examples
        self._changing = np.unique(examples.labels)
        self._fixed = np.setdiff1d(np.arange(classes), self._changing)
        self._unknown = origin.classes.index(UNKNOWN) if UNKNOWN in origin.classes else -1
        self._named = self._new_names_for_the_unknown()
        source = origin.source.features
        needed = classes > len(origin.classes) if len(source) else len(self._fixed)
        others = np.array(unreviewed if needed else (), np.float32).reshape(-1, source.shape[1])
        self._source, self._unreviewed = slice(len(source)), slice(len(source), len(source) + len(others))
        self._features = np.concatenate([source, others, examples.rows])
        shares = np.concatenate([np.ones(self._unreviewed.stop), examples.row_shares])
        self._centre = np.average(self._features, 0, shares).astype(np.float32)
        rows = self._features - self._centre
        # One scale for all features, so that the penalty suits any backbone and its geometry is kept.
        self._scale = float(np.average((rows**2).sum(1), 0, shares)) ** 0.5 or 1.0
        self._rows = np.hstack([rows / self._scale, np.ones((len(rows), 1), np.float32)])

    def __call__(self, learning: np.ndarray, turn: int | None = None) -> Linear:
        """Fit to the examples in the mask `learning`, and to the source rows outside `turn`."""
        examples, source, changing = self._examples, self._origin.source, self._changing
        weight, bias = self._start(turn)
        logits = self._features @ weight.T + bias
        known, first = len(self._origin.classes), self._unreviewed.stop
        worth, targets = REVIEW_WORTH * learning, np.zeros(logits.shape)
        if first:
            targets[:first, :known] = softmax(logits[:first, :known])
        held, unreviewed = targets[self._source], targets[self._unreviewed]
        if len(held):
            # A class keeps the weight that the head gives it, and so the balance that it was trained with.
            say = held.sum(0)[source.labels] / np.bincount(source.labels)[source.labels]
            held *= 1 - LABEL_SHARE
            held[np.arange(len(held)), source.labels] += LABEL_SHARE * say
            held *= (source.turns != turn)[:, None]
            if self._named:  # the sample's unknown animals may be these very ones
                held[source.labels == self._unknown] = 0
            mass, new = held.sum(0) + np.bincount(examples.labels, worth, self._classes), examples.labels >= known
            boost = np.maximum(mass[:known].mean() / np.maximum(mass, 1e-9), 1)  # a new class has no source rows
            worth = worth * np.where(new, boost[examples.labels], 1)
            # Where reviews show little but a new class, their cameras' backgrounds would come to mean that class.
            together = max(CONTRAST * worth[new].sum() - worth[~new].sum(), 0)
        else:
            unreviewed[:, changing] = 0
            together = UNREVIEWED_WORTH * worth.sum()
        unreviewed *= together / max(len(unreviewed), 1)
        rows = first + np.arange(len(examples.row_of))
        targets[rows, examples.labels[examples.row_of]] = worth[examples.row_of] * examples.row_shares
        if len(self._fixed):  # as one class
            logits = np.column_stack([logits[:, changing], np.logaddexp.reduce(logits[:, self._fixed], 1)])
            targets = np.column_stack([targets[:, changing], targets[:, self._fixed].sum(1)])
        change = fit_change(self._rows, logits, targets, PENALTY, len(changing))
        weight[changing] += change[:, :-1] / self._scale
        bias[changing] += change[:, -1] - change[:, :-1] @ self._centre / self._scale
        return weight, bias

    def _new_names_for_the_unknown(self) -> list[int]:
        """The new classes of which the origin calls half or more `unknown`."""
        if self._unknown < 0:
            return []
        origin, labels = self._origin, self._examples.labels[self._examples.row_of]
        unknown = (self._examples.rows @ origin.weight.T + origin.bias).argmax(1) == self._unknown
        return [at for at in self._changing if at >= len(origin.classes) and unknown[labels == at].mean() >= 0.5]

    def _start(self, turn: int | None) -> Linear:
        """A new class starts as `unknown` where that was its name, or else as the mean of the others."""
        weight, bias = self._origin.linear(turn)
        table = np.column_stack([weight, bias])
        mean = table.sum(0) / max(len(table), 1)
        table = np.vstack([table, np.tile(mean, (self._classes - len(table), 1))])
        table[self._named] = table[self._unknown]
        return table[:, :-1].copy(), table[:, -1].copy()
