"""Keeps a results folder under a size, by giving up live cameras' oldest frames: first their media, then whole visits.

It never touches what was read from a card, a reviewed frame, or adjuster state.
"""

import logging
from collections.abc import Iterator
from functools import cache, partial

from t3a.domain.records import FrameRecord
from t3a.store import database, visit_table
from t3a.store.reader import Reader
from t3a.store.visits import CameraVisits
from t3a.store.writer import Writer

log = logging.getLogger(__name__)

START, UNTIL = 0.95, 0.9  # shares of the room at which trimming starts and ends
SPARED = 0.25  # the share for the newest frames' media, which goes only with their visits
MAX_LOG = 16 << 20  # bytes set aside for SQLite's write-ahead log
EXPENDABLE = (
    """corrections.label IS NULL AND (frames.file IS NULL OR import IN (SELECT key FROM imports WHERE watched))"""
)


def used_bytes(results: Reader) -> int:
    pages, free, size = (results.row(f"PRAGMA {name}")[0] for name in ("page_count", "freelist_count", "page_size"))
    return (pages - free) * size


class Retention:
    """Each step is one short transaction, for which nobody else may be using the writer."""

    def __init__(self, writer: Writer, limit: int) -> None:
        self.lost_messages = 0
        self._writer, self._results, self._limit = writer, writer.results, limit
        self._execute = writer.connection.execute
        self._chunk = min(max(limit // 200_000, 10), 500)  # frames in a step
        self._steps: Iterator[None] | None = None
        self._floor = 0  # the size at which nothing was left to drop
        log_bytes = min(limit // 6, MAX_LOG)
        self._room = limit - log_bytes - (64 << 10)  # which is for the index of the log
        with database.explained(writer.folder):
            self._execute(f"PRAGMA wal_autocheckpoint = {log_bytes // 2 // self._pragma('page_size')}")
            self._execute(f"PRAGMA journal_size_limit = {log_bytes}")
            self._execute("PRAGMA secure_delete = OFF")  # some builds would write zeros over every freed page

    def on_disk(self) -> int:
        return sum(status.st_size for status in database.statuses(self._writer.folder) if status)

    def due(self) -> bool:
        """Whether the next step drops anything. Then every camera's saved state must have learned all its frames."""
        used = used_bytes(self._results)
        if used <= UNTIL * self._room:
            self._steps, self._floor = None, 0
        elif self._steps is None and used > max(START * self._room, self._floor + (START - UNTIL) * self._room):
            self._steps = self._stages()
        return self._steps is not None

    def step(self) -> bool:
        """Return whether anything was done."""
        if self._steps is None:
            return self._shrink()
        steps, self._steps = self._steps, None  # after an error, start again from the first stage
        with self._writer.transaction():
            if next(steps, "exhausted") is None:
                self._steps = steps
        if self._steps is None:
            used = used_bytes(self._results)
            if not self._floor:
                log.warning(
                    "%s holds %.1f MB that cannot be dropped, such as cards' frames, reviewed ones and adjuster state, "
                    "and may outgrow max_size (%.1f MB). Raise max_size.",
                    *(self._writer.folder, used / 1e6, self._limit / 1e6),
                )
            self._floor = used
        return True

    def _stages(self) -> Iterator[None]:
        newest = self._results.row("SELECT frame, length(features) + length(thumbnail) FROM media ORDER BY frame DESC")
        recent = newest[0] - SPARED * self._room / max(newest[1], 1) if newest else 0
        for frames in self._oldest("frames.key < ? AND frames.key IN (SELECT frame FROM media)", recent):
            self._drop_media(frames)
            yield
        for frames in self._oldest("1"):
            self._drop_visits(frames)
            yield
        yield from self._writer.files.forget_cleared(self._chunk)
        for frames in self._oldest("frames.key IN (SELECT frame FROM media)"):
            self._drop_media(frames)
            yield
        snapshots = """UPDATE outbox SET snapshot = NULL
            WHERE rowid IN (SELECT rowid FROM outbox WHERE length(snapshot) ORDER BY rowid LIMIT ?)"""
        while self._execute(snapshots, (self._chunk // 10,)).rowcount:
            yield
        messages = "DELETE FROM outbox WHERE rowid IN (SELECT rowid FROM outbox ORDER BY rowid LIMIT ?)"
        while used_bytes(self._results) > self._room and (lost := self._execute(messages, (self._chunk,)).rowcount):
            if not self.lost_messages:
                log.warning("dropping the oldest undelivered messages, to stay under max_size")
            self.lost_messages += lost
            yield

    def _oldest(self, condition: str, *values: object) -> Iterator[list[FrameRecord]]:
        """Yield the frames that may go, a step's worth at a time."""
        clauses, after = f"WHERE frames.key > ? AND {condition} AND {EXPENDABLE} ORDER BY frames.key LIMIT ?", 0
        while frames := list(self._results.frames_where(clauses, after, *values, self._chunk)):
            (after,) = self._results.row("SELECT key FROM frames WHERE id = ?", frames[-1].id)
            yield frames

    def _drop_media(self, frames: list[FrameRecord]) -> None:
        """But for each visit's best frames."""
        visits = cache(partial(CameraVisits, self._results))
        for frame in frames:
            visit = visits(frame.camera).of(frame)
            best = visit and any(one.best.id == frame.id for one in visit.sightings)
            for table in () if best else ("media", "later_features", "pictures"):
                self._execute(f"DELETE FROM {table} WHERE frame = (SELECT key FROM frames WHERE id = ?)", (frame.id,))

    def _drop_visits(self, frames: list[FrameRecord]) -> None:
        visits = cache(partial(CameraVisits, self._results))
        kept = f"WHERE frames.camera = ? AND (moment, seq) BETWEEN (?, ?) AND (?, ?) AND NOT ({EXPENDABLE}) LIMIT 1"
        for visit in {visit.id: visit for frame in frames if (visit := visits(frame.camera).of(frame))}.values():
            if not list(self._results.frames_where(kept, self._results.key(visit.camera), *visit.first, *visit.last)):
                visit_table.remove(self._results, visit)

    def _shrink(self) -> bool:
        """Free pages are used again, so the file is cut down only when it is itself too large."""
        page = self._pragma("page_size")
        excess = self._pragma("page_count") - self._room // page
        if (pages := min(excess, self._pragma("freelist_count"), self._chunk * database.PAGE // page)) > 0:
            with database.explained(self._writer.folder):
                self._writer.connection.executescript(
                    f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(PASSIVE)"
                )
        return pages > 0

    def _pragma(self, name: str) -> int:
        return self._results.row(f"PRAGMA {name}")[0]
