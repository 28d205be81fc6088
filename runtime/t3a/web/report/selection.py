"""Which of a camera's frames each gallery would show first, found without holding them all."""

import heapq
import logging
from dataclasses import dataclass, field

from t3a.base.errors import StoreError
from t3a.store import Results, adjuster_state, summaries
from t3a.web.report.privacy import private_frames
from t3a.web.report.tally import Tally

log = logging.getLogger(__name__)

PICTURES = 24  # in a gallery


@dataclass(slots=True)
class Gallery:
    """Counts the frames that belong in it, and keeps the highest-ranked of those that can be shown."""

    total: int = 0
    people: int = 0  # left out for privacy
    dropped: int = 0  # whose thumbnails retention removed
    _heap: list[tuple[float, int]] = field(default_factory=list)

    def offer(self, seq: int, rank: float, private: bool, pictured: bool) -> None:
        self.total += 1
        if private:
            self.people += 1
        elif not pictured:
            self.dropped += 1
        elif len(self._heap) < PICTURES:
            heapq.heappush(self._heap, (rank, seq))
        else:
            heapq.heappushpop(self._heap, (rank, seq))

    def ranked(self) -> list[int]:
        return [seq for _, seq in sorted(self._heap, reverse=True)]


@dataclass
class Selection:
    classes: dict[str, Gallery]
    changed: Gallery
    unsure: Gallery
    reviewed: Gallery
    supports: dict[str, Gallery]
    supports_error: str | None = None


def select(results: Results, tally: Tally, *, people: bool) -> Selection:
    """Rank a camera's frames. Without `people`, those that may show one are left out."""
    name = tally.camera.name
    private = set() if people else private_frames(results, name)
    try:
        supports, error = {label: seqs for label, seqs in adjuster_state.supports(results, name).items() if seqs}, None
    except StoreError as damage:  # the sightings are still worth having
        supports, error = {}, "The adjuster's state could not be loaded."
        log.warning("%s", damage)
    classes, by_support = ({label: Gallery() for label in labels} for labels in (tally.classes, supports))
    selection = Selection(classes, Gallery(), Gallery(), Gallery(), by_support, error)
    supported = {seq: (label, -place) for label, seqs in supports.items() for place, seq in enumerate(seqs)}

    best = set(tally.best)
    answers = summaries.pictured_answers(results, name)
    for label, seq, id, confidence, changed, revision, pictured in answers:
        state = seq in private, bool(pictured)
        # Best frames first, so that one long burst does not fill a gallery. The rest of the rank is drawn from the id,
        # which spreads a selection over the season and keeps it the same from one report to the next.
        rank = (seq in best) + int(id[-8:], 16) / 16**8
        selection.classes[label].offer(seq, rank, *state)
        if changed:
            selection.changed.offer(seq, rank, *state)
        if revision:
            selection.reviewed.offer(seq, revision, *state)
        else:
            selection.unsure.offer(seq, -confidence, *state)
        if seq in supported:
            supported_label, place = supported.pop(seq)
            selection.supports[supported_label].offer(seq, place, *state)
    for seq, (label, place) in supported.items():  # whose very rows are gone
        selection.supports[label].offer(seq, place, False, False)
    return selection
