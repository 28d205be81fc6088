"""Keeps live cameras' frames within a size and an age, by giving up the oldest: first their media, then whole visits.

It never touches what was read from a card, a reviewed frame, or adjuster state.
"""

import logging
import math
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from pydantic import ByteSize, TypeAdapter, ValidationError

from t3a.base.durations import parse_shift
from t3a.base.errors import InputError
from t3a.domain.records import FrameRecord
from t3a.store import database, visit_table
from t3a.store.reader import Reader
from t3a.store.visits import CameraVisits
from t3a.store.writer import Writer

log = logging.getLogger(__name__)

DEFAULT_MAX_SIZE, MIN_MAX_SIZE = 4 * 10**9, 10**6
START, UNTIL = 0.95, 0.9  # shares of the room at which trimming starts and ends
SPARED = 0.25  # the share for the newest frames' media, which goes only with their visits
LEAST = 0.25  # the share of the size that live frames get, however much else the folder holds
OF_DISK = 0.8  # the share that they may take of what the disk has left for them
MAX_LOG = 16 << 20  # bytes set aside for SQLite's write-ahead log
ROW = 400  # bytes of a frame's row, with its indexes
EXPENDABLE = "corrections.label IS NULL AND (frames.file IS NULL OR import IN (SELECT key FROM imports WHERE watched))"
SIZES = f"""SELECT max(key), total(size) FROM (
    SELECT frames.key, ({EXPENDABLE}) * (
        {ROW} + coalesce(length(features) + length(thumbnail), 0) + coalesce(length(jpeg), 0)
    ) AS size FROM frames LEFT JOIN files ON files.id = file LEFT JOIN corrections ON corrections.frame = frames.key
    LEFT JOIN media ON media.frame = frames.key LEFT JOIN pictures ON pictures.frame = frames.key
    WHERE frames.key > ? ORDER BY frames.key LIMIT 5000)"""


def checked_size(given: object) -> int:
    with suppress(ValidationError):
        if (size := TypeAdapter(ByteSize).validate_python(given)) >= MIN_MAX_SIZE:
            return size
    raise InputError(f"{str(given)[:80]!r} is not a size of at least 1 MB, with a unit, such as '4 GB'")


def checked_age(given: object) -> int:
    """A bare number is refused: taken for seconds where days were meant, it would empty the store."""
    with suppress(InputError):
        if any(map(str.isalpha, str(given))) and (seconds := parse_shift(str(given))) > 0:
            return seconds
    raise InputError(f"{str(given)[:80]!r} is not an age in weeks, days, hours, minutes or seconds, such as '30 days'")


def capacity(folder: Path) -> int:
    """Return the bytes that a store there has, and those that its disk has free."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    return sum(status.st_size for status in database.statuses(folder) if status) + shutil.disk_usage(nearest).free


def used_bytes(results: Reader) -> int:
    pages, free, size = (results.row(f"PRAGMA {name}")[0] for name in ("page_count", "freelist_count", "page_size"))
    return (pages - free) * size


class Retention:
    """Each step is one short transaction, for which nobody else may be using the writer."""

    def __init__(self, writer: Writer, max_size: int | None = None, max_age: float | None = None) -> None:
        self.lost_messages = 0
        self._writer, self._results, self._execute = writer, writer.results, writer.connection.execute
        self._max_age, self._next_ageing = max_age, 0.0 if max_age else math.inf
        self._steps: Iterator[None] | None = None
        self._ageing = self._warned = False
        self._kept = 0  # the bytes that cannot be dropped, as last measured
        limit, disk = max_size or DEFAULT_MAX_SIZE, capacity(writer.folder)
        self._chunk = min(max(min(limit, disk) // 200_000, 10), 500)  # frames in a step
        log_bytes = min(limit // 6, disk // 10, MAX_LOG)
        self._beside = log_bytes + (64 << 10)  # which is for the index of the log
        self._size = limit - self._beside
        with database.explained(writer.folder):
            self._execute(f"PRAGMA wal_autocheckpoint = {log_bytes // 2 // self._pragma('page_size')}")
            self._execute(f"PRAGMA journal_size_limit = {log_bytes}")
            self._execute("PRAGMA secure_delete = OFF")  # some builds would write zeros over every freed page

    def on_disk(self) -> int:
        return sum(status.st_size for status in database.statuses(self._writer.folder) if status)

    def step(self) -> bool:
        """Return whether anything was done."""
        if self._steps and not self._ageing and not self._above(UNTIL):
            self._steps = None
        if self._steps is None and self._above(START):
            self._steps, self._ageing = self._by_size(), False
        elif self._steps is None and self._max_age and time.monotonic() >= self._next_ageing:
            self._steps, self._ageing = self._by_age(time.time() - self._max_age), True
            self._next_ageing = time.monotonic() + min(self._max_age / 20, 3600)
        if self._steps is None:
            return self._shrink()
        steps, self._steps = self._steps, None  # after an error, start again from the first stage
        with self._writer.transaction():
            if next(steps, "exhausted") is None:
                self._steps = steps
        return True

    @property
    def _allowance(self) -> float:
        """For what can be dropped."""
        return max(self._size - self._kept, LEAST * self._size)

    @property
    def _room(self) -> float:
        """The same, where the disk may be the tighter bound."""
        left = capacity(self._writer.folder) - self._beside - self._kept
        return min(self._allowance, max(OF_DISK * left, LEAST * MIN_MAX_SIZE / 2))

    def _above(self, share: float) -> bool:
        return used_bytes(self._results) > self._kept + share * self._room

    def _by_age(self, cutoff: float) -> Iterator[None]:
        """A time without a zone is taken as this machine's."""
        for frames in self._oldest("strftime('%s', frames.time, 'utc') + shift < ?", int(cutoff)):
            self._drop_media(frames, spare_best=False)
            self._drop_visits(frames, cutoff)
            yield

    def _by_size(self) -> Iterator[None]:
        after, expendable = 0, self._results.row("SELECT total(length(event)) FROM outbox")[0]
        while (found := self._results.row(SIZES, after))[0]:
            after, expendable = found[0], expendable + found[1]
            yield
        self._keep(used_bytes(self._results) - int(expendable))
        yield
        newest = self._results.row("SELECT frame, length(features) + length(thumbnail) FROM media ORDER BY frame DESC")
        recent = newest[0] - SPARED * self._room / max(newest[1], 1) if newest else 0
        for frames in self._oldest("frames.key < ? AND frames.key IN (SELECT frame FROM media)", recent):
            self._drop_media(frames)
            yield
        yield from self._writer.files.forget_cleared(self._chunk)
        for frames in self._oldest("1"):
            self._drop_visits(frames)
            yield
        for frames in self._oldest("frames.key IN (SELECT frame FROM media)"):
            self._drop_media(frames)
            yield
        messages = "DELETE FROM outbox WHERE rowid IN (SELECT rowid FROM outbox ORDER BY rowid LIMIT ?)"
        while self._results.row("SELECT total(length(event)) FROM outbox")[0] > self._room / 2:
            if not self.lost_messages:
                log.warning("dropping the oldest undelivered messages, for lack of room")
            self.lost_messages += self._execute(messages, (self._chunk,)).rowcount
            yield
        self._keep(used_bytes(self._results))

    def _keep(self, kept: int) -> None:
        self._kept = kept
        if not self._warned and self._room < self._size - kept:
            self._warned = True
            log.warning("the disk has room for only %.1f MB of live frames, so the oldest go early", self._room / 1e6)
        elif not self._warned and kept + self._room > self._size:
            self._warned = True
            log.warning(
                "%s holds %.1f MB that is never dropped, such as cards' frames, reviewed ones and adjuster state. "
                "Live frames get %.1f MB beside that. Raise max_size to keep more of them.",
                *(self._writer.folder, kept / 1e6, self._room / 1e6),
            )

    def _oldest(self, condition: str, *values: object) -> Iterator[list[FrameRecord]]:
        """Yield the frames that may go, a step's worth at a time."""
        clauses, after = f"WHERE frames.key > ? AND {condition} AND {EXPENDABLE} ORDER BY frames.key LIMIT ?", 0
        while frames := list(self._results.frames_where(clauses, after, *values, self._chunk)):
            (after,) = self._results.row("SELECT key FROM frames WHERE id = ?", frames[-1].id)
            yield frames

    def _drop_media(self, frames: list[FrameRecord], *, spare_best: bool = True) -> None:
        visits = cache(partial(CameraVisits, self._results))
        for frame in frames:
            visit = spare_best and visits(frame.camera).of(frame)
            best = visit and any(one.best.id == frame.id for one in visit.sightings)
            for table in () if best else ("media", "later_features", "pictures"):
                self._execute(f"DELETE FROM {table} WHERE frame = (SELECT key FROM frames WHERE id = ?)", (frame.id,))

    def _drop_visits(self, frames: list[FrameRecord], ended_before: float = math.inf) -> None:
        visits = cache(partial(CameraVisits, self._results))
        kept = f"WHERE frames.camera = ? AND (moment, seq) BETWEEN (?, ?) AND (?, ?) AND NOT ({EXPENDABLE}) LIMIT 1"
        for visit in {visit.id: visit for frame in frames if (visit := visits(frame.camera).of(frame))}.values():
            span = self._results.key(visit.camera), *visit.first, *visit.last
            if visit.end.timestamp() < ended_before and not list(self._results.frames_where(kept, *span)):
                visit_table.remove(self._results, visit)

    def _shrink(self) -> bool:
        """Free pages are used again, so the file is cut down only when it is itself too large.

        Never for a full disk: whatever fills that would go on to take the room of every frame.
        """
        page = self._pragma("page_size")
        excess = self._pragma("page_count") - int(self._kept + self._allowance) // page
        if (pages := min(excess, self._pragma("freelist_count"), self._chunk * database.PAGE // page)) > 0:
            with database.explained(self._writer.folder):
                self._writer.connection.executescript(
                    f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(PASSIVE)"
                )
        return pages > 0

    def _pragma(self, name: str) -> int:
        return self._results.row(f"PRAGMA {name}")[0]
