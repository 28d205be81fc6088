"""Unreviewed visits in the order of what a review is worth, with the random sample of `accuracy` mixed in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from t3a.adjusters.space import unit
from t3a.domain.tally import Visit
from t3a.outputs.accuracy import sample_key
from t3a.store import Results
from t3a.store.visits import CameraVisits, find_visit

DISAGREEMENT, RARITY, DISTANCE = 0.2, 0.2, 3.0  # weights beside doubt; docs/review.md has the formula
EVERY = 10  # visits, of which one is drawn


class Candidate(NamedTuple):
    """The little that an order needs to know of a visit."""

    visit: str
    camera: str
    labels: tuple[str, ...]
    reviewed: bool
    sample_key: float
    worth: float  # but for its rarity, which depends on the others


class Place(NamedTuple):
    candidate: Candidate
    drawn: bool  # it has this place by chance, and not by its worth


def candidate_of(results: Results, visit: Visit) -> Candidate:
    worth = 0.0
    if not visit.reviewed:
        least = min(visit.sightings, key=lambda one: one.confidence)
        worth = 1 - least.confidence
        worth += DISAGREEMENT * (least.best.source_label != least.label)
        if (features := results.features(least.best.id)) is not None:
            worth += _unlikeness(results, features, least.label)
    return Candidate(visit.id, visit.camera, tuple(visit.labels), visit.reviewed, sample_key(visit), worth)


def _unlikeness(results: Results, features: np.ndarray, label: str) -> float:
    """How far a frame lies from the source's frames of its label, in angle and in distance."""
    space, classes = results.head.space, results.model.classes
    point = space.place(features)
    cosines = space.directions @ unit(point)
    own = classes.index(label) if label in classes else cosines.argmax()
    distance = float(np.linalg.norm(point - space.points[own])) / space.width**0.5
    return 1 - float(cosines[own]) + DISTANCE * distance


def visits_to_review(results: Results, cameras: Iterable[str], order: str = "worth") -> Iterator[tuple[Visit, bool]]:
    """Yield each with whether it was drawn."""
    candidates = [candidate_of(results, visit) for camera in cameras for visit in CameraVisits(results, camera)]
    for candidate, drawn in review_order(candidates, order):
        visit = find_visit(results, candidate.visit)
        assert visit
        yield visit, drawn


def review_order(candidates: Sequence[Candidate], order: str = "worth") -> Iterator[Place]:
    """Take all the visits of some cameras, and yield the unreviewed ones. With `random`, every one is drawn.

    The turn of a drawn visit goes by how many are reviewed, so it comes also for one who asks afresh after each review.
    """
    drawn, worthiest = _at_random(candidates), _by_worth(candidates)
    given: set[str] = set()
    for place in range(sum(one.reviewed for one in candidates), len(candidates)):
        lane = drawn if order == "random" or (place + 1) % EVERY == 0 else worthiest
        turn = next(turn for turn in lane if turn.candidate.visit not in given)
        given.add(turn.candidate.visit)
        yield turn


def _at_random(candidates: Sequence[Candidate]) -> Iterator[Place]:
    """The camera with the smallest sample comes first."""
    cameras = np.unique([one.camera for one in candidates], return_inverse=True)[1]
    places = np.lexsort((np.array([one.sample_key for one in candidates]), cameras))
    ranks = np.arange(len(places)) - np.searchsorted(cameras[places], cameras[places])
    for place in places[np.argsort(ranks, kind="stable")].tolist():
        if not candidates[place].reviewed:
            yield Place(candidates[place], True)


def _by_worth(candidates: Sequence[Candidate]) -> Iterator[Place]:
    seen = Counter(one.labels for one in candidates)
    waiting = [one for one in candidates if not one.reviewed]
    worths = [one.worth + RARITY / seen[one.labels] ** 0.5 for one in waiting]
    for place in np.argsort(np.negative(worths), kind="stable").tolist():
        yield Place(waiting[place], False)
