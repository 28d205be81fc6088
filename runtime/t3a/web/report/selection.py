"""Which of a camera's frames each gallery would show first, found without holding them all."""

import heapq
import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from t3a.base.errors import StoreError
from t3a.outputs.review_priority import candidate_of, review_order
from t3a.store import Results, summaries
from t3a.store.visits import CameraVisits, find_visit, frames_of
from t3a.web.report.privacy import private_frames
from t3a.web.report.tally import Tally

log = logging.getLogger(__name__)

LEAST_CERTAIN = 300  # frames to a camera: about one sitting
MOST_OF_A_BLANK = 10  # frames


@dataclass(slots=True)
class Gallery:
    """Counts the frames that belong in it, and keeps the `room` highest-ranked of those that can be shown."""

    room: int
    total: int = 0
    people: int = 0  # left out for privacy
    dropped: int = 0  # whose thumbnails retention removed
    shown: list[int] = field(default_factory=list)  # places in the camera's list of pictures, once they are packed
    _heap: list[tuple[float, int]] = field(default_factory=list)

    def offer(self, seq: int, rank: float, private: bool, pictured: bool) -> None:
        self.total += 1
        if private:
            self.people += 1
        elif not pictured:
            self.dropped += 1
        elif len(self._heap) < self.room:
            heapq.heappush(self._heap, (rank, seq))
        else:
            heapq.heappushpop(self._heap, (rank, seq))

    def ranked(self) -> list[int]:
        return [seq for _, seq in sorted(self._heap, reverse=True)]


@dataclass
class Selection:
    classes: dict[str, Gallery]
    first: Gallery
    changed: Gallery
    unsure: Gallery
    reviewed: Gallery
    supports: dict[str, Gallery]
    supports_error: str | None = None


def select(results: Results, tally: Tally, room: int, people: Collection[str]) -> Selection:
    """Rank a camera's frames for a page with room for about `room` of them. `people` are the labels to leave out."""
    name = tally.camera.name
    private = private_frames(results, name, people) if people else set()
    try:
        supports, error = {label: seqs for label, seqs in results.supports(name).items() if seqs}, None
    except StoreError as damage:  # the sightings are still worth having
        supports, error = {}, "The adjuster's state could not be loaded."
        log.warning("%s", damage)
    selection = Selection(
        _share(room, {label: counts.frames for label, counts in tally.classes.items()}),
        Gallery(min(room, LEAST_CERTAIN)),
        Gallery(room),
        Gallery(min(room, LEAST_CERTAIN)),
        Gallery(room),
        _share(room, {label: len(seqs) for label, seqs in supports.items()}),
        error,
    )
    supported = {seq: (label, -place) for label, seqs in supports.items() for place, seq in enumerate(seqs)}

    best = set(tally.best)
    first = {seq: -place for place, seq in enumerate(islice(_to_review(results, name), LEAST_CERTAIN))}
    answers = summaries.pictured_answers(results, name)
    for seq, id, label, confidence, source_label, correction, revision, pictured in answers:
        state = seq in private, bool(pictured)
        # Best frames first, so that one long burst does not fill a gallery. The rest of the rank is drawn from the id,
        # which spreads a selection over the season and keeps it the same from one report to the next.
        rank = (seq in best) + int(id[-8:], 16) / 16**8
        selection.classes[correction or label].offer(seq, rank, *state)
        if seq in first:
            selection.first.offer(seq, first[seq], *state)
        if label != source_label:
            selection.changed.offer(seq, rank, *state)
        if correction:
            selection.reviewed.offer(seq, revision, *state)
        else:
            selection.unsure.offer(seq, -confidence, *state)
        if seq in supported:
            supported_label, place = supported.pop(seq)
            selection.supports[supported_label].offer(seq, place, *state)
    for seq, (label, place) in supported.items():  # whose very rows are gone
        selection.supports[label].offer(seq, place, False, False)
    return selection


def _to_review(results: Results, camera: str) -> Iterator[int]:
    """Yield the `seq` of the frames that stand for the unreviewed visits, in the order of their worth."""
    candidates, best = [], {}
    for visit in CameraVisits(results, camera):
        candidates.append(candidate_of(results, visit))
        best[visit.id] = {one.best.seq: None for one in visit.sightings if not one.reviewed}
    for candidate, drawn in review_order(candidates):
        blank = results.model.role_of(candidate.labels[0]) == "empty"  # it counts once all its frames are reviewed
        if drawn and blank and (found := find_visit(results, candidate.visit)):
            yield from islice((one.seq for one in frames_of(results, found) if not one.correction), MOST_OF_A_BLANK)
        else:
            yield from best[candidate.visit]


def _share(room: int, sizes: dict[str, int]) -> dict[str, Gallery]:
    """Split `room` evenly among classes, passing on what the small ones do not need."""
    galleries = {}
    for done, label in enumerate(sorted(sizes, key=sizes.__getitem__)):
        galleries[label] = Gallery(max(room // (len(sizes) - done), 1))
        room -= min(galleries[label].room, sizes[label])
    return {label: galleries[label] for label in sizes}
