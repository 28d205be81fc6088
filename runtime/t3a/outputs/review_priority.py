"""Unreviewed visits in the order of what a review is worth, with the random sample of `accuracy` mixed in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from t3a.adjusters.space import unit
from t3a.domain.tally import Visit
from t3a.outputs.accuracy import sample_key
from t3a.outputs.effort import Occasions
from t3a.store import Results
from t3a.store.visits import CameraVisits, find_visit

DISAGREEMENT, RARITY, DISTANCE = 0.2, 0.2, 3.0  # weights beside doubt; docs/review.md has the formula
STRANGE = 0.1  # what a unit of worth adds to the chance of a miss: the model gives no odds for a species that it lacks
EVERY = 10  # visits, of which one is drawn


class Candidate(NamedTuple):
    """The little that an order needs to know of a visit."""

    visit: str
    camera: str
    labels: tuple[str, ...]
    reviewed: bool
    sample_key: float
    worth: float  # but for its rarity, which depends on the others
    times: tuple[datetime, ...] = ()  # at which its species came and went, if they are known
    odds: Mapping[str, float] = {}  # of the animals that it may show; 1 for those that a reviewer named
    confirmed: tuple[str, ...] = ()


class Place(NamedTuple):
    candidate: Candidate
    drawn: bool  # it has this place by chance, and not by its worth
    needed: bool = False  # it is the surest visit for a presence that has no review


def candidate_of(results: Results, visit: Visit) -> Candidate:
    worth = 0.0
    if not visit.reviewed:
        least = min(visit.sightings, key=lambda one: one.confidence)
        worth = 1 - least.confidence
        worth += DISAGREEMENT * (least.best.source_label != least.label)
        if (features := results.features(least.best.id)) is not None:
            worth += _unlikeness(results, features, least.label)
    odds = {label: share for one in visit.sightings for label, share in one.best.top if not one.reviewed}
    odds |= {one.label: one.confidence for one in visit.sightings}
    return Candidate(
        visit.id, visit.camera, tuple(visit.labels), visit.reviewed, sample_key(visit), worth,
        (visit.sightings[0].start, visit.sightings[0].end) if visit.dated else (),
        {label: share for label, share in odds.items() if results.model.role_of(label) == "animal"},
        tuple(one.label for one in visit.sightings if one.reviewed),
    )  # fmt: skip


def _unlikeness(results: Results, features: np.ndarray, label: str) -> float:
    """How far a frame lies from the source's frames of its label, in angle and in distance."""
    space, classes = results.head.space, results.model.classes
    point = space.place(features)
    cosines = space.directions @ unit(point)
    own = classes.index(name) if (name := results.model.class_of(label)) else cosines.argmax()
    distance = float(np.linalg.norm(point - space.points[own])) / space.width**0.5
    return 1 - float(cosines[own]) + DISTANCE * distance


def visits_to_review(
    results: Results,
    cameras: Iterable[str],
    order: str = "worth",
    occasions: Occasions | None = None,
    species: str | None = None,
) -> Iterator[tuple[Visit, bool]]:
    """Yield each with whether it was drawn or, in the order `confirm`, whether it is needed."""
    candidates = [candidate_of(results, visit) for camera in cameras for visit in CameraVisits(results, camera)]
    for candidate, drawn, needed in review_order(candidates, order, occasions, species):
        visit = find_visit(results, candidate.visit)
        assert visit
        yield visit, drawn or needed


def review_order(
    candidates: Sequence[Candidate],
    order: str = "worth",
    occasions: Occasions | None = None,
    species: str | None = None,
) -> Iterator[Place]:
    """Take all the visits of some cameras, and yield the unreviewed ones. With `random`, every one is drawn.

    The turn of a drawn visit goes by how many are reviewed, so it comes also for one who asks afresh after each review.
    """
    if order == "confirm":
        assert occasions
        yield from _to_confirm(candidates, occasions, species)
        return
    drawn, worthiest = _at_random(candidates), _by_worth(candidates)
    given: set[str] = set()
    for place in range(sum(one.reviewed for one in candidates), len(candidates)):
        lane = drawn if order == "random" or (place + 1) % EVERY == 0 else worthiest
        turn = next(turn for turn in lane if turn.candidate.visit not in given)
        given.add(turn.candidate.visit)
        yield turn


def _at_random(candidates: Sequence[Candidate]) -> Iterator[Place]:
    """It is one sample of all the cameras, and each camera's part of it is that camera's own."""
    for one in sorted(candidates, key=lambda one: one.sample_key):
        if not one.reviewed:
            yield Place(one, True)


def _to_confirm(candidates: Sequence[Candidate], occasions: Occasions, species: str | None) -> Iterator[Place]:
    """The surest visit for each presence that lacks a review, and then those likeliest to show one that is missing."""
    claims: list[tuple[float, int, tuple[str, object]]] = []  # a visit's odds for a species at a station and occasion
    for at, one in enumerate(candidates):
        cells = {occasions.cell(one.camera, time) for time in one.times} - {None}
        odds = {label: share for label, share in one.odds.items() if species in (None, label)}
        odds |= {species: 1.0} if species in one.labels and not odds else {}  # people, or vehicles
        claims += [(share, at, (label, cell)) for label, share in odds.items() for cell in cells]
    doubt = {key: 0.0 for _, at, key in claims if key[0] in candidates[at].confirmed}  # that it will be confirmed
    needed = {}
    for share, at, key in sorted(claims, key=lambda claim: -claim[0]):
        if key not in doubt and key[0] in candidates[at].labels:
            doubt[key], needed[at] = 1 - share, True
    gains = {at: STRANGE * candidates[at].worth for _, at, _ in claims}
    for share, at, key in claims:
        gains[at] += share * doubt.get(key, 1.0)
    others = (at for at, one in enumerate(candidates) if not one.reviewed and at not in needed)
    for at in [*needed, *sorted(others, key=lambda at: -gains.get(at, 0.0))]:
        yield Place(candidates[at], False, at in needed)


def _by_worth(candidates: Sequence[Candidate]) -> Iterator[Place]:
    seen = Counter(one.labels for one in candidates)
    waiting = [one for one in candidates if not one.reviewed]
    worths = [one.worth + RARITY / seen[one.labels] ** 0.5 for one in waiting]
    for place in np.argsort(np.negative(worths), kind="stable").tolist():
        yield Place(waiting[place], False)
