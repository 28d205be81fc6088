"""A camera's accuracy, from a random sample of its visits.

A hash of its id gives every visit a key, and the sample is the visits with the lowest keys. It reaches only as far as
they have all been reviewed, but for a few. So it does not matter why any was reviewed, and nothing need be recorded.
"""

import hashlib
import math
from dataclasses import asdict, dataclass, replace
from heapq import nsmallest
from typing import Any, NamedTuple

import numpy as np

from t3a.domain.records import FrameRecord
from t3a.domain.tally import Visit
from t3a.outputs.sightings import all_visits, sightings_of
from t3a.store import Results, summaries
from t3a.store.visits import CameraVisits, find_visit, frames_of

Z = 1.645  # for 90%
FEWEST, MOST = 10, 1000  # reviewed visits in a sample
MOST_SKIPPED = 0.1  # of a sample
SPANS = 0.9 ** np.arange(14)  # the shares of a camera's visits, from its first on, that a sample may stand for


class Share(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Accuracy:
    adapted: Share  # of the visits whose label was right, with its 90% interval
    plain: Share  # the same without adaptation
    sample: int  # reviewed visits that it rests on
    mended: int  # those that only adaptation got right
    spoiled: int  # and those that only it got wrong
    visits: int  # that it stands for
    until: str | None  # the date of the last of those, if the camera has later ones

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"adapted": self.adapted._asdict(), "plain": self.plain._asdict()}


def sample_key(visit: Visit) -> float:
    """From 0 to 1. The ids of a stream's frames begin alike, so the id is hashed again."""
    return int.from_bytes(hashlib.sha256(f"f{visit.id[1:20]}".encode()).digest()[:6], "big") / 2**48


def accuracy_of(results: Results, camera: str) -> Accuracy | None:
    """Return None until enough of the sample has been reviewed."""
    visits, done = summaries.count_visits(results, camera, None)
    if done < min(FEWEST, visits) or not visits:
        return None
    ids, days, keys, reviewed = zip(
        *((one.id, one.end.date(), sample_key(one), one.reviewed) for one in CameraVisits(results, camera)), strict=True
    )
    span, places = choose_sample(np.array(keys), np.array(reviewed))
    if not span:
        return None
    sample = (find_visit(results, ids[place]) for place in places if reviewed[place])
    adapted, plain = np.array([_were_right(results, visit) for visit in sample if visit]).T
    return Accuracy(
        share_of(adapted, len(places), span), share_of(plain, len(places), span), len(adapted),
        int((adapted & ~plain).sum()), int((plain & ~adapted).sum()), span,
        days[span - 1].isoformat() if span < len(ids) else None,
    )  # fmt: skip


def reviews_needed(results: Results, camera: str | None) -> int:
    """How many more reviews, in the random order of one camera or of all, are sure to give figures."""
    drawn = nsmallest(FEWEST, all_visits(results, camera), key=sample_key)
    return sum(not visit.reviewed for visit in drawn)


def choose_sample(keys: np.ndarray, reviewed: np.ndarray, spans: np.ndarray = SPANS) -> tuple[int, np.ndarray]:
    """Take a camera's visits in order of time. Return for how many of them the sample stands, or 0, and their places.

    New visits with low keys break the sample until they are reviewed, and meanwhile it stands for the earlier ones.
    The choice never looks at what the reviews said.
    """
    best = 0.0, 0, np.zeros(0, int)
    for span in np.ceil(len(keys) * spans).astype(int).tolist():
        places = np.argsort(keys[:span])[:MOST]
        sizes, skipped = np.arange(1, len(places) + 1), np.cumsum(~reviewed[places])
        widths = Z / np.sqrt(sizes) + skipped / sizes  # about that of the interval, at an accuracy of a half
        merits = span / widths**2 * ((sizes - skipped >= min(FEWEST, len(keys))) & (skipped <= MOST_SKIPPED * sizes))
        if merits.max() > best[0]:
            best = merits.max(), span, places[: merits.argmax() + 1]
    return best[1:]


def share_of(right: np.ndarray, drawn: int, visits: int) -> Share:
    """`right` is for the reviewed among those `drawn`. The others count as wrong in `low`, and as right in `high`."""
    hits = int(right.sum())
    low, high = _wilson(hits / drawn, drawn, visits)[0], _wilson(1 - (len(right) - hits) / drawn, drawn, visits)[1]
    return Share(*(round(share, 4) for share in (hits / len(right), low, high)))


def _wilson(share: float, drawn: int, visits: int) -> tuple[float, float]:
    """The score interval (Wilson, 1927), narrowed for drawing without replacement."""
    spread = Z**2 / drawn * (visits - drawn) / max(visits - 1, 1)
    reach = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return max((share + spread / 2 - reach) / (1 + spread), 0.0), (share + spread / 2 + reach) / (1 + spread)


def first_labels(results: Results, visit: Visit, *, plain: bool = False) -> list[str]:
    """The labels that a visit had before any review or later model; with `plain`, before adaptation too."""
    if not (plain or visit.revision or any(one.best.first for one in visit.sightings)):
        return visit.labels
    frames = [_as_answered(frame) for frame in frames_of(results, visit)]
    if plain and any(frame.model_label != frame.source_label for frame in frames):
        # Of the plain head's probabilities, the store keeps only the highest.
        frames = [
            replace(one, model_label=one.source_label, model_confidence=one.source_confidence, top=(), subjects=None)
            for one in frames
        ]
    return [one.label for one in sightings_of(frames, results.model)]


def _as_answered(frame: FrameRecord) -> FrameRecord:
    frame = replace(frame, review=None, correction=None, named={}, subjects=frame.detected or frame.subjects)
    if not frame.first:
        return frame
    _, label, confidence, source = frame.first
    return replace(frame, model_label=label, model_confidence=confidence, source_label=source, top=(), subjects=None)


def _were_right(results: Results, visit: Visit) -> list[bool]:
    """Whether its first label is one of those that it has now: adapted, and plain."""
    return [first_labels(results, visit, plain=plain)[0] in visit.labels for plain in (False, True)]
