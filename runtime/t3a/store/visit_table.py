"""Keeps the table of visits in step with the frames and the reviews, inside the transaction that changes those."""

import json
from collections.abc import Iterable, Iterator, Sequence

from t3a.domain.records import FrameRecord, Position
from t3a.domain.tally import Tally, Visit
from t3a.domain.visits import Cutter, VisitRules
from t3a.store import database
from t3a.store.reader import Reader
from t3a.store.visits import END, START, around, frames_between, frames_of


def retally(results: Reader, frames: Iterable[FrameRecord]) -> None:
    """Bring the visits of these frames up to date with their answers and reviews, neither of which moves a cut."""
    visit = None
    for frame in sorted(frames, key=lambda frame: (frame.camera, frame.position)):
        if not (visit and visit.holds(frame)) and (visit := around(results, frame)):
            tally = None
            for one in frames_of(results, visit):
                (tally := tally or Tally(one, results.model)).add(one)
            assert tally
            _replace(results, visit.camera, visit.first, visit.last, [tally.visit()])


def recut(results: Reader, camera: str, changed: Sequence[Position] = (START, END)) -> Cutter | None:
    """Cut visits anew from before the first place at which frames have come or gone, until they fall as they did.

    Returns the cutter, if it has come to the camera's last frame.
    """
    key, first, last = results.key(camera), min(changed), max(changed)
    query = "SELECT moment, seq FROM visits WHERE camera = ? AND (moment, seq) < (?, ?) ORDER BY 1 DESC, 2 DESC LIMIT 2"
    earlier = [Position(*row) for row in results.rows(query, key, *first)]
    start = earlier[-1] if earlier else START  # a cut may rest on the first frames that follow it
    cutter, ended = Cutter(VisitRules.of(results.camera(camera)), results.model), list[Visit]()
    for frame in frames_between(results, camera, start):
        if not (visit := cutter.add(frame)):
            continue
        query = "SELECT 1 FROM visits WHERE camera = ? AND (moment, seq) = (?, ?)"
        if visit.first > last and results.row(query, key, *visit.first):  # from here on, nothing is other than it was
            _replace(results, camera, start, visit.first._replace(seq=visit.first.seq - 1), ended)
            return None
        if len(ended := [*ended, visit]) >= database.AT_ONCE:
            _replace(results, camera, start, visit.last, ended)
            start, ended = visit.last._replace(seq=visit.last.seq + 1), []
    _replace(results, camera, start, END, [*ended, *filter(None, [cutter.current()])])
    return cutter


class Appender:
    """The writer's. New frames mostly follow a camera's last, and then its last visit need not be read again."""

    def __init__(self, results: Reader) -> None:
        self._results = results
        self._cutters: dict[str, tuple[Cutter, Position, int]] = {}  # with the start and the key of the last visit

    def forget(self) -> None:
        self._cutters.clear()

    def add(self, camera: str, frames: Sequence[FrameRecord]) -> None:
        results, frames = self._results, sorted(frames, key=lambda frame: frame.position)
        cutter, start, key = self._cutters.pop(camera, (None, START, 0))
        if cutter and cutter.last and cutter.last.position < frames[0].position and self._last(camera) == (start, key):
            ended = [*map(cutter.add, frames), cutter.current()]
            _replace(results, camera, start, END, list(filter(None, ended)))
        else:
            for stretch in self._stretches(camera, [frame.position for frame in frames]):
                cutter = recut(results, camera, stretch)
        if cutter:
            self._cutters[camera] = cutter, *self._last(camera)

    def _last(self, camera: str) -> tuple[Position, int]:
        query = "SELECT moment, seq, key FROM visits WHERE camera = ? ORDER BY moment DESC, seq DESC"
        moment, seq, key = self._results.row(query, self._results.key(camera)) or (*START, 0)
        return Position(moment, seq), key

    def _stretches(self, camera: str, places: list[Position]) -> Iterator[list[Position]]:
        """Where a clock jumps to and fro, the visits between two new frames need not be cut again."""
        query = "SELECT 1 FROM visits WHERE camera = ? AND (moment, seq) BETWEEN (?, ?) AND (?, ?) LIMIT 1 OFFSET 4"
        stretch = places[:1]
        for place in places[1:]:
            if self._results.row(query, self._results.key(camera), *stretch[-1], *place):
                yield stretch
                stretch = []
            stretch.append(place)
        yield stretch


def remove(results: Reader, visit: Visit) -> None:
    """With its frames."""
    values = results.key(visit.camera), *visit.first, *visit.last
    for table in ("frames", "visits"):
        query = f"DELETE FROM {table} WHERE camera = ? AND (moment, seq) BETWEEN (?, ?) AND (?, ?)"
        results.connection.execute(query, values)


def _replace(results: Reader, camera: str, first: Position, last: Position, visits: Sequence[Visit]) -> None:
    key, rows = results.key(camera), []
    query = "DELETE FROM visits WHERE camera = ? AND (moment, seq) BETWEEN (?, ?) AND (?, ?)"
    results.connection.execute(query, (key, *first, *last))
    for visit in visits:
        seen = [
            (one.count, one.frames, one.start.isoformat(), one.end.isoformat(), one.confidence, one.reviewed,
             one.uncertain, one.by, one.details, one.best.seq)
            for one in visit.sightings
        ]  # fmt: skip
        about = (
            visit.id, visit.start.isoformat(), visit.end.isoformat(), visit.time_source, visit.last, visit.frames,
            visit.emptiness, sorted(visit.mentioned), visit.revision, seen,
        )  # fmt: skip
        rows.append((None, key, *visit.first, visit.reviewed, json.dumps(visit.labels), json.dumps(about)))
    database.insert(results.connection, "visits", rows)
