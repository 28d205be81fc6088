"""Statistics, M, temperatures and thresholds for a learned head, derived as export derives them."""

import numpy as np

from t3a.adjusters import Head, LeftOut, SourceStats, Tuning, tune
from t3a.engine.learning.examples import Examples
from t3a.engine.learning.origin import Source
from t3a.engine.learning.refit import Refit

TURNS = 4
FEWEST = 10  # examples and source rows left out; fewer say nothing of a temperature


def fit_head(
    refit: Refit, source: Source, examples: Examples, empty: int | None, learning: np.ndarray, turn: int | None = None
) -> Head:
    """Fit weights and statistics to the examples in the mask `learning`, and to the source rows outside `turn`."""
    inside = source.turns != turn
    features = np.concatenate([source.features[inside], examples.features[examples.middles[learning]]])
    labels = np.concatenate([source.labels[inside], examples.labels[learning]])
    stats = SourceStats.fit(features, labels) if len(np.unique(labels)) > 1 else None
    return Head(*refit(learning, turn), stats, empty)


def calibrate(head: Head, refit: Refit, source: Source, examples: Examples) -> tuple[Tuning, np.ndarray]:
    """Leave out a turn of the source and a share of the visits at a time.

    Also returns each source row's answer from the head that did not see it, or -1 if all did.
    """
    turns = max(TURNS, len(source.turn_biases))
    folds = examples.folds(np.ones(len(examples.labels), bool), turns)
    answers, left_out, judged = np.full(len(source.labels), -1), [], 0
    for turn in range(turns):
        rows, learning = source.turns == turn, folds != turn
        if learning.all() and not rows.any():
            continue
        other = fit_head(refit, source, examples, head.empty, learning, turn)
        answers[rows] = other.logits(source.features[rows]).argmax(1)
        taught = np.concatenate([source.labels[~rows], examples.labels[learning]])
        rows &= np.isin(source.labels, taught)
        shown = ~learning & np.isin(examples.labels, taught)
        frames, judged = shown[examples.of], judged + rows.sum() + shown.sum()
        left_out += [
            LeftOut(other, source.features[rows], source.labels[rows], source.domains[rows], source.times[rows]),
            LeftOut(
                other,
                examples.features[frames],
                examples.labels[examples.of[frames]],
                examples.cameras[frames],
                examples.times[frames],
            ),
        ]
    if judged < FEWEST:
        return Tuning.unlabelled(), answers
    unmarked = np.zeros(len(source.labels), bool)
    return tune(head, source.features, source.labels, unmarked, source.domains, left_out=left_out), answers
