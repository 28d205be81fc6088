"""Reviewed frames as evidence. The frames that one visit has of one class are together one example."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from t3a.engine.learning.reviews import Review

ROWS = 4  # that an example's frames are averaged into, so that a long visit costs no more time than a short one
ALIKE = 0.25  # of the mean squared distance between frames; undated stills that differ by more are not one visit


@dataclass(frozen=True, eq=False)
class Examples:
    features: np.ndarray  # float32 (frames, d)
    cameras: np.ndarray  # (frames,)
    times: np.ndarray  # (frames,)
    of: np.ndarray  # (frames,): each one's example
    labels: np.ndarray  # (examples,)
    visits: np.ndarray  # (examples,)
    middles: np.ndarray  # (examples,): the frame that stands for it
    rows: np.ndarray  # float32 (rows, d): what a head is fitted to
    row_of: np.ndarray  # (rows,): each one's example
    row_shares: np.ndarray  # (rows,): of its example's frames

    @classmethod
    def of_reviews(cls, reviews: Sequence[Review], labels: np.ndarray, source: np.ndarray) -> "Examples":
        """Takes reviews in capture order with their class indices, and the source's features, to judge likeness by."""
        features = np.array([review.features for review in reviews], np.float32)
        visits = _visits(reviews, features, source)
        pairs, of, sizes = np.unique(visits * (labels.max() + 1) + labels, return_inverse=True, return_counts=True)
        order, firsts = np.argsort(of, kind="stable"), sizes.cumsum() - sizes
        places = (np.arange(len(of)) - firsts[of[order]]) * ROWS // sizes[of[order]]
        _, starts, lengths = np.unique(of[order] * ROWS + places, return_index=True, return_counts=True)
        row_of = of[order[starts]]
        return cls(
            features,
            np.unique([review.camera for review in reviews], return_inverse=True)[1],
            np.array([review.time for review in reviews]),
            of,
            pairs % (labels.max() + 1),
            pairs // (labels.max() + 1),
            order[firsts + sizes // 2],
            np.add.reduceat(features[order], starts) / lengths[:, None].astype(np.float32),
            row_of,
            lengths / sizes[row_of],
        )

    def right(self, answers: np.ndarray) -> np.ndarray:
        """From each frame's answer to the share of each example's frames that are right."""
        return np.bincount(self.of, answers == self.labels[self.of]) / np.bincount(self.of)

    def folds(self, chosen: np.ndarray, count: int) -> np.ndarray:
        """Split the chosen examples' visits into folds, class by class. Returns each example's fold, or -1."""
        sizes, fold_of = np.bincount(self.labels), dict[int, int]()
        shuffled = np.random.RandomState(0).permutation(len(self.labels))  # its stream never changes
        for at in np.lexsort((shuffled, self.labels, sizes[self.labels])):
            if chosen[at]:
                fold_of.setdefault(int(self.visits[at]), len(fold_of) % count)
        return np.array([fold_of.get(visit, -1) for visit in self.visits.tolist()])


def _visits(reviews: Sequence[Review], features: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Number the visits. A folder of pictures without capture times may read as one, though they share nothing."""
    reach = ALIKE * 2 * float((source if len(source) else features).var(0).sum())
    numbers, current, found = dict[tuple[str, int], int](), 0, []
    for at, review in enumerate(reviews):
        if review.undated and at and ((features[at] - features[at - 1]) ** 2).sum() > reach:
            current = at
        found.append(numbers.setdefault((review.visit, current * review.undated), len(numbers)))
    return np.array(found)
