"""Moves the origin's head as far towards the reviews as the source sample allows. docs/learning.md has the formula."""

from collections.abc import Sequence

import numpy as np

from t3a.adjusters.softmax import softmax
from t3a.learning.examples import Examples
from t3a.learning.origin import Origin
from t3a.learning.regression import fit_change

PENALTY = 0.1
REVIEW_WORTH = 4.0  # source rows
LABEL_SHARE = 0.5  # of a source row's target; the rest is the head's own answer
UNREVIEWED_WORTH = 0.5  # all the unreviewed frames together, beside all the reviews
NEW_BALANCE = 0.5  # from 0 to 1, how far a new class's reviews make up for having no source rows

Linear = tuple[np.ndarray, np.ndarray]  # a weight (classes, d) and a bias (classes,)


class Refit:
    """Only the classes that have reviews change, so a head of a thousand classes takes no longer than one of ten."""

    def __init__(self, origin: Origin, classes: int, examples: Examples, unreviewed: Sequence[np.ndarray]) -> None:
        self._origin, self._classes, self._examples = origin, classes, examples
        self._changing = np.unique(examples.labels)
        self._fixed = np.setdiff1d(np.arange(classes), self._changing)
        source = origin.source.features
        if not len(source) and len(self._fixed) and len(unreviewed):
            source = np.array(unreviewed, np.float32)
        self._others = len(source)
        self._features = np.concatenate([source, examples.rows])
        shares = np.concatenate([np.ones(len(source)), examples.row_shares])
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
        worth = REVIEW_WORTH * learning
        targets = np.zeros(logits.shape)
        known = len(self._origin.classes)
        if self._others:
            targets[: self._others, :known] = softmax(logits[: self._others, :known])
        if len(source.labels):
            # A class keeps the weight that the head gives it, and so the balance that it was trained with.
            say = targets.sum(0)[source.labels] / np.bincount(source.labels)[source.labels]
            targets *= 1 - LABEL_SHARE
            targets[np.arange(self._others), source.labels] += LABEL_SHARE * say
            targets[: self._others] *= (source.turns != turn)[:, None]
            mass = targets.sum(0) + np.bincount(examples.labels, worth, self._classes)
            boost = np.maximum(mass[:known].mean() / np.maximum(mass, 1e-9), 1) ** NEW_BALANCE
            worth = worth * np.where(examples.labels >= known, boost[examples.labels], 1)
        elif self._others:
            targets[:, changing] = 0
            targets *= UNREVIEWED_WORTH * worth.sum() / self._others
        rows = self._others + np.arange(len(examples.row_of))
        targets[rows, examples.labels[examples.row_of]] = worth[examples.row_of] * examples.row_shares
        if len(self._fixed):  # as one class
            logits = np.column_stack([logits[:, changing], np.logaddexp.reduce(logits[:, self._fixed], 1)])
            targets = np.column_stack([targets[:, changing], targets[:, self._fixed].sum(1)])
        change = fit_change(self._rows, logits, targets, PENALTY, len(changing))
        weight[changing] += change[:, :-1] / self._scale
        bias[changing] += change[:, -1] - change[:, :-1] @ self._centre / self._scale
        return weight, bias

    def _start(self, turn: int | None) -> Linear:
        """A new class starts as the mean of the others."""
        weight, bias = self._origin.linear(turn)
        table = np.column_stack([weight, bias])
        mean = table.sum(0) / max(len(table), 1)
        table = np.vstack([table, np.tile(mean, (self._classes - len(table), 1))])
        return table[:, :-1].copy(), table[:, -1].copy()
