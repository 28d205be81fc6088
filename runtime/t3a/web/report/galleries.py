"""Which of a camera's frames each gallery shows, found without holding them all."""

import base64
import heapq
import logging
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from t3a.base.errors import StoreError
from t3a.base.times import CAPTURE_TIMES
from t3a.store import Results, adjuster_state, summaries, visits
from t3a.web.report.tally import Tally

log = logging.getLogger(__name__)

PICTURES = 24  # in a gallery
MAX_ERRORS = 1000  # rows to a camera


@dataclass(slots=True)
class Gallery:
    """Counts the frames that belong in it, and keeps the highest-ranked of those that can be shown."""

    total: int = 0
    withheld: int = 0
    dropped: int = 0  # whose thumbnails retention removed
    _heap: list[tuple[float, int]] = field(default_factory=list)

    def offer(self, seq: int, rank: float, private: bool, pictured: bool) -> None:
        self.total += 1
        if private:
            self.withheld += 1
        elif not pictured:
            self.dropped += 1
        else:
            (heapq.heappush if len(self._heap) < PICTURES else heapq.heappushpop)(self._heap, (rank, seq))

    def ranked(self) -> list[int]:
        return [seq for _, seq in sorted(self._heap, reverse=True)]


def galleries_of(results: Results, tally: Tally, room: int, *, people: bool) -> dict[str, object]:
    """Return what the script reads. The galleries take turns until there are `room` pictures, each stored once."""
    camera = tally.camera.name
    try:
        supports, error = adjuster_state.supports(results, camera), None
    except StoreError as damage:  # the sightings are still worth having
        supports, error = {}, "What this camera has learned could not be loaded."
        log.warning("%s", damage)
    supported = {seq: (label, -place) for label, seqs in supports.items() for place, seq in enumerate(seqs)}
    by_label, by_support = ({label: Gallery() for label in labels} for labels in (tally.labels, supports))
    lists = {name: Gallery() for name in ("changed", "unsure", "reviewed")}

    best, private = set(tally.best), set() if people else _private_frames(results, camera)
    for label, seq, id, confidence, changed, revision, pictured in summaries.pictured_answers(results, camera):
        state = seq in private, bool(pictured)
        # Best frames first, so that one long burst does not fill a gallery. The rest of the rank is drawn from the id,
        # which spreads a selection over the season and keeps it the same from one report to the next.
        rank = (seq in best) + int(id[-8:], 16) / 16**8
        by_label[label].offer(seq, rank, *state)
        lists["reviewed" if revision else "unsure"].offer(seq, revision or -confidence, *state)
        if changed:
            lists["changed"].offer(seq, rank, *state)
        if seq in supported:
            label, place = supported.pop(seq)
            by_support[label].offer(seq, place, *state)
    for seq, (label, place) in supported.items():  # whose very rows are gone
        by_support[label].offer(seq, place, False, False)

    turns = zip_longest(*(one.ranked() for one in (*by_label.values(), *lists.values(), *by_support.values())))
    chosen = [seq for seq in dict.fromkeys(chain.from_iterable(turns)) if seq is not None][:room]
    places = {seq: place for place, seq in enumerate(chosen)}

    def packed(one: Gallery, **more: str) -> dict[str, object]:
        shown = [places[seq] for seq in one.ranked() if seq in places]
        return {"total": one.total, "withheld": one.withheld, "dropped": one.dropped, "shown": shown, **more}

    return {
        "labels": [packed(one, label=label) for label, one in by_label.items()],
        "supports": [packed(one, label=label) for label, one in by_support.items() if one.total],
        **{name: packed(one) for name, one in lists.items()},
        "supportsError": error,
        "errors": summaries.faulty_files(results, camera, min(room, MAX_ERRORS)),
        "frames": [_frame(results, camera, seq) for seq in chosen],
    }


def _private_frames(results: Results, camera: str) -> set[int]:
    private = (visit for visit in visits.after(results, camera) if visits.is_private(results, visit))
    return {frame.seq for visit in private for frame in visits.frames_of(results, visit)}


def _frame(results: Results, camera: str, seq: int) -> dict[str, object]:
    frame = results.frame_at(camera, seq)
    assert frame is not None
    time = frame.time if frame.time_source in CAPTURE_TIMES else None
    return {
        "id": frame.id,
        "seq": frame.seq,
        "file": frame.file.path if frame.file else "",
        "time": time and time.isoformat(" ", "seconds"),
        "label": frame.label,
        "confidence": round(frame.confidence or 0, 3),
        "plain": frame.source_label,
        "reviewed": bool(frame.correction),
        "jpeg": base64.b64encode(results.thumbnail(frame.id) or b"").decode(),
    }
