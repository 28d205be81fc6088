"""Keeps a results folder under a size, giving up what is least useful first, and within that the oldest.

Adjuster state, corrections and the rows of corrected frames are never touched.
"""

import heapq
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from t3a.base.errors import StoreError
from t3a.store import database, packs, pictures, summaries
from t3a.store.events import Event, EventTracker, rules_of
from t3a.store.reader import Results
from t3a.store.timeline import thinned_until
from t3a.store.writer import Writer

log = logging.getLogger(__name__)

START, UNTIL = 0.95, 0.9  # shares of the room at which trimming starts and ends
SPARED = 0.25  # the share for each of the newest frames, pictures and waiting snapshots, which goes only after old rows
SNAPSHOT_BYTES = 50_000
MAX_LOG = 16 << 20  # bytes set aside for SQLite's write-ahead log
PACKS = 100  # that fill the room, since one is deleted only whole

# The frames of a camera, between two values of `seq`, that are not in a JSON list and were never corrected.
ORDINARY = """camera = ? AND seq BETWEEN ? AND ? AND seq NOT IN (SELECT value FROM json_each(?))
    AND key NOT IN (SELECT frame FROM corrections)"""


def used_bytes(results: Results) -> int:
    pages, free, size = (results.row(f"PRAGMA {name}")[0] for name in ("page_count", "freelist_count", "page_size"))
    with database.explained(results.folder):
        return (pages - free) * size + packs.size(results.connection, live=True)


class _Behind(Exception):
    """A camera's saved state has yet to learn from features that are about to go."""


class Retention:
    """Each step is one short transaction, for which nobody else may be using the writer."""

    def __init__(self, writer: Writer, limit: int, catch_up: Callable[[], None] | None = None) -> None:
        """`catch_up` saves the state of every camera that is `behind`."""
        self.lost_messages, self._catch_up, self._swept = 0, catch_up, False
        self._writer, self._results, self._limit = writer, writer.results, limit
        self._execute = writer.connection.execute
        self._chunk = min(max(limit // 200_000, 10), 500)  # frames in a step
        self._steps: Iterator[None] | None = None
        self._damaged: list[str] = []  # the cameras that cannot catch up
        self._floor = 0  # the size at which nothing was left to drop
        log_bytes = min(limit // 6, MAX_LOG)
        self._room = limit - log_bytes - (64 << 10)  # which is for the index of the log
        writer.packs.largest = min(self._room // PACKS, packs.LARGEST)
        with database.explained(writer.folder):
            self._execute(f"PRAGMA wal_autocheckpoint = {log_bytes // 2 // self._pragma('page_size')}")
            self._execute(f"PRAGMA journal_size_limit = {log_bytes}")
            self._execute("PRAGMA secure_delete = OFF")  # some builds would write zeros over every freed page

    def used(self) -> int:
        return used_bytes(self._results)

    def on_disk(self) -> int:
        size = 0
        for path in (*map(self._writer.folder.joinpath, database.FILES), *packs.files(self._writer.folder)):
            with suppress(OSError):
                size += path.stat().st_size
        return size

    def step(self) -> bool:
        """Return whether anything was done."""
        used = self.used()
        if used <= UNTIL * self._room:
            self._steps, self._floor = None, 0
        elif self._steps is None and used > max(START * self._room, self._floor + (START - UNTIL) * self._room):
            self._steps = self._stages()
        if self._steps is None:
            return self._shrink()
        steps, self._steps = self._steps, None  # after an error, start again from the first stage
        try:
            with self._writer.transaction():
                if next(steps, "exhausted") is None:
                    self._steps = steps
        except _Behind:
            assert self._catch_up
            self._catch_up()
            self._steps, self._damaged = self._stages(), self._writer.cameras_behind()
        if self._steps is None:
            if not self._floor:
                log.warning(
                    "%s holds %.1f MB that cannot be dropped, such as adjuster state and corrections, and may outgrow "
                    "max_size (%.1f MB). Raise max_size.",
                    *(self._writer.folder, used / 1e6, self._limit / 1e6),
                )
            self._floor = used
        return True

    def _stages(self) -> Iterator[None]:
        size = f"{packs.length('features')} + {packs.length('thumbnail')}"
        newest = self._results.row(f"SELECT frame, {size} FROM media ORDER BY frame DESC")
        recent = newest[0] - SPARED * self._room / max(newest[1], 1) if newest else 0
        for before in (recent, float("inf")):
            yield from self._oldest_first(self._stripped_until, self._strip, before)
            yield from self._oldest_first(partial(thinned_until, self._results), self._thin, before)
            yield from self._writer.files.forget_cleared(self._chunk)
            yield from pictures.drop(self._results, reviewed=False, keep=SPARED * self._room)
        for camera in self._results.cameras():
            self._strip_unfinished(camera.name)
            yield
        yield from self._drop_snapshots(keep=int(SPARED * self._room / SNAPSHOT_BYTES))
        yield from self._oldest_first(lambda camera: 0, self._forget, float("inf"))
        yield from self._writer.files.forget_cleared(self._chunk)
        yield from self._drop_snapshots(keep=0)
        for reviewed in (False, True):
            yield from pictures.drop(self._results, reviewed=reviewed)
        for which in ("WHERE frame NOT IN (SELECT frame FROM corrections)", ""):
            query = f"DELETE FROM media WHERE frame IN (SELECT frame FROM media {which} ORDER BY frame LIMIT ?)"
            while self._execute(query, (self._chunk,)).rowcount:
                self._check_learned("1")
                yield
        query = "DELETE FROM outbox WHERE rowid IN (SELECT rowid FROM outbox ORDER BY rowid LIMIT ?)"
        while self.used() > self._room and (lost := self._execute(query, (self._chunk,)).rowcount):
            if not self.lost_messages:
                log.warning("dropping the oldest undelivered event messages, to stay under max_size")
            self.lost_messages += lost
            yield

    def _oldest_first(
        self, start: Callable[[str], int], advance: Callable[[str, int], int | None], before: float
    ) -> Iterator[None]:
        """Keep advancing the camera whose next frame is the oldest, while that frame's key is below `before`."""
        queue: list[tuple[int, str, int]] = []

        def enter(camera: str, seq: int | None) -> None:
            row = self._results.row("SELECT key FROM frames WHERE camera = ? AND seq >= ? ORDER BY seq", camera, seq)
            if row and row[0] < before:
                heapq.heappush(queue, (row[0], camera, seq or 0))

        for record in self._results.cameras():
            enter(record.name, start(record.name))
        while queue:
            _, camera, seq = heapq.heappop(queue)
            enter(camera, advance(camera, seq))
            yield

    def _ended_events(self, camera: str, start: int) -> tuple[list[Event], EventTracker]:
        """Return the events that fill about one step."""
        rules = rules_of(self._results.camera(camera))
        tracker, events = EventTracker(rules, self._results.model.all_roles), []
        for count, frame in enumerate(self._results.frames(camera, start)):
            events += tracker.add(frame)
            if events and count >= self._chunk:
                break
        return events, tracker

    def _supports(self, camera: str) -> list[int]:
        try:
            return [seq for seqs in self._results.supports(camera, saved=True).values() for seq in seqs]
        except StoreError:  # a damaged state has no supports to spare
            return []

    def _stripped_until(self, camera: str) -> int:
        row = self._results.row("SELECT until_seq FROM stripped WHERE camera = ?", camera)
        return max(row[0] if row else 0, thinned_until(self._results, camera))

    def _check_learned(self, cameras: str, *values: object) -> None:
        behind = self._results.rows(f"SELECT name FROM cameras WHERE behind AND {cameras}", *values)
        if {name for (name,) in behind}.difference(self._damaged) and self._catch_up:
            raise _Behind

    def _drop_media(self, camera: str, first: int, last: int, kept: list[int]) -> None:
        self._check_learned("name = ? AND next_seq - behind <= ?", camera, last)
        query = f"DELETE FROM media WHERE frame IN (SELECT key FROM frames WHERE {ORDINARY})"
        self._execute(query, (camera, first, last, json.dumps(kept)))

    def _drop_rows(self, camera: str, first: int, last: int, kept: list[int]) -> None:
        self._drop_media(camera, first, last, kept)
        self._execute(f"DELETE FROM frames WHERE {ORDINARY}", (camera, first, last, json.dumps(kept)))

    def _strip(self, camera: str, start: int) -> int | None:
        """Drop the features and thumbnails of ordinary frames."""
        events, _ = self._ended_events(camera, start)
        if not events:
            return None
        last = events[-1].last.seq
        self._drop_media(camera, start, last, self._supports(camera) + self._telling(events))
        self._execute("INSERT OR REPLACE INTO stripped VALUES (?, ?)", (camera, last + 1))
        return last + 1

    def _strip_unfinished(self, camera: str) -> None:
        start = self._stripped_until(camera)
        events, tracker = self._ended_events(camera, start)
        if current := tracker.current:
            kept = [frame.seq for frame in tracker.candidates.values()] + self._telling(events)
            self._drop_media(camera, start, current.last.seq, self._supports(camera) + kept)

    def _thin(self, camera: str, start: int) -> int | None:
        """Drop the rows of ordinary frames. Each event keeps its first, last and best frame, its id and its length."""
        events, _ = self._ended_events(camera, start)
        if not events:
            return None
        kept = [frame.seq for event in events for frame in (event.first, event.last)] + self._telling(events)
        kept += [seq for event in events if (seq := self._first_person(event)) is not None]
        self._drop_rows(camera, start, events[-1].last.seq, self._supports(camera) + kept)
        self._writer.connection.executemany(
            "INSERT INTO thinned_events VALUES (?, ?, ?, ?, ?)",
            [(camera, event.first.seq, event.last.seq, event.label, event.frames) for event in events],
        )
        return events[-1].last.seq + 1

    def _telling(self, events: list[Event]) -> list[int]:
        return [frame.seq for event in events for frame in event.telling(self._results.model)]

    def _first_person(self, event: Event) -> int | None:
        """The report hides an event's pictures if any frame may show a person, so one such row must stay."""
        people = json.dumps(self._results.model.people)
        query = f"""SELECT min(seq)
            FROM frames LEFT JOIN first_answers ON first_frame = frames.key, json_each(?) AS person
            WHERE camera = ? AND seq BETWEEN ? AND ?
            AND (person.value IN (label, source_label, first_label, first_source_label) OR {summaries.BOXED_PERSON})"""
        return self._results.row(query, people, event.camera, event.first.seq, event.last.seq)[0]

    def _forget(self, camera: str, start: int) -> int | None:
        """Drop thinned events whole, except those that hold a support or a correction."""
        query = "SELECT first_seq, last_seq FROM thinned_events WHERE camera = ? AND first_seq >= ? ORDER BY 1 LIMIT ?"
        events = list(self._results.rows(query, camera, start, self._chunk // 2))
        supports = json.dumps(self._supports(camera))
        for first, last in events:
            total = self._results.row(
                "SELECT count(*) FROM frames WHERE camera = ? AND seq BETWEEN ? AND ?", camera, first, last
            )
            if total == self._results.row(
                f"SELECT count(*) FROM frames WHERE {ORDINARY}", camera, first, last, supports
            ):
                self._drop_rows(camera, first, last, [])
                self._execute("DELETE FROM thinned_events WHERE camera = ? AND first_seq = ?", (camera, first))
        return events[-1][1] + 1 if events else None

    def _drop_snapshots(self, keep: int) -> Iterator[None]:
        query = "SELECT rowid FROM outbox WHERE length(snapshot) ORDER BY rowid DESC LIMIT -1 OFFSET ?"
        rows = list(self._results.rows(query, keep))[::-1]
        for start in range(0, len(rows), size := self._chunk // 10):
            self._writer.connection.executemany(
                "UPDATE outbox SET snapshot = NULL WHERE rowid = ?", rows[start : start + size]
            )
            yield

    def _shrink(self) -> bool:
        """Free pages are used again, so the files are cut down only when they are themselves too large."""
        with database.explained(self._writer.folder):
            self._swept = self._swept or self._writer.packs.sweep()
            page = self._pragma("page_size")
            excess = self._pragma("page_count") * page + packs.size(self._writer.connection) - self._room
        if excess <= 0:
            return False
        if self._give_up_pack(least=0.5):
            return True
        if pages := min(-(-excess // page), self._pragma("freelist_count"), self._chunk * database.PAGE // page):
            with database.explained(self._writer.folder):
                script = f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(PASSIVE)"
                self._writer.connection.executescript(script)
            return True
        return self._give_up_pack(least=0)

    def _give_up_pack(self, least: float) -> bool:
        with self._writer.transaction():
            given_up = self._writer.packs.give_up_emptiest(least)
        self._swept &= not given_up
        return given_up

    def _pragma(self, name: str) -> int:
        return self._results.row(f"PRAGMA {name}")[0]
