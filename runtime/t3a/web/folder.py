"""The results folder as requests see it: a view of one moment for each, and one way to change it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from t3a.base.errors import InputError, StoreError
from t3a.domain.records import FrameRecord
from t3a.domain.tally import Visit
from t3a.engine.cameras import Cameras, submit
from t3a.engine.cameras.commands import Command
from t3a.store import Results, reviews, summaries
from t3a.store.visits import find_visit, is_private
from t3a.web import schemas

GIVE_WAY_SECONDS = 0.2  # at a time, so that a long job still gets on while requests never let up


class NotFoundError(InputError):
    """An address names no frame, visit or picture."""


class Folder:
    """`cameras` are those of this process, if it holds the write lock. Otherwise that is taken only for a moment."""

    def __init__(self, path: Path, cameras: Cameras | None, *, people: bool) -> None:
        self.path, self.people = path.absolute(), people
        self.changing = threading.Lock()  # held from the reading that a change is based on until it is saved
        self._cameras, self._closed = cameras, False
        self._readers: set[Results] = set()
        self._posted = self._committed = object()
        with Results.latest(self.path) as results:
            _ = results.model
        self._standing = Results.latest(self.path)  # it also spares SQLite making its side files for each request
        self._standing_lock = threading.Lock()

    def close(self) -> None:
        self._closed = True
        with self._standing_lock:
            self._standing.close()

    def posted(self) -> None:
        """Say that a client has been told of a frame, which it may now ask for."""
        self._posted = object()

    @contextmanager
    def reading(self, *, posted: bool = True) -> Iterator[Results]:
        """The view holds every frame that was `posted` before."""
        if posted and self._cameras and (latest := self._posted) is not self._committed:
            with suppress(StoreError):  # what is stored can still be read, and /health tells of the rest
                self._cameras.commit()
                self._committed = latest
        with Results.open(self.path) as results:
            self._readers.add(results)
            try:
                yield results
            finally:
                self._readers.discard(results)

    @contextmanager
    def reading_at_length(self) -> Iterator[Results]:
        """For a job that goes through the whole store. It pauses for other readers, which it would slow tenfold by
        taking the interpreter's lock at each of their rows."""

        def give_way() -> bool:
            until = time.monotonic() + GIVE_WAY_SECONDS
            while self._readers and time.monotonic() < until:
                time.sleep(0.005)
            return self._closed

        with self.reading() as results:
            self._readers.discard(results)
            results.connection.set_progress_handler(give_way, 5000)
            yield results

    def stamp(self) -> tuple[int, int]:
        """Return a number that changes with each commit, and one that changes with each review."""
        with self.reading() as results, self._standing_lock:
            return summaries.commits(self._standing), reviews.revision(results)

    def change(self, command: Command) -> Any:
        """Return once it is on the disk."""
        return self._cameras.carry_out(command) if self._cameras else submit(self.path, command)

    def hides(self, results: Results, visit: Visit) -> bool:
        return not self.people and is_private(results, visit)

    def shown(self, results: Results, visit: Visit) -> schemas.Visit:
        return schemas.Visit.of(visit, self.hides(results, visit))


def frame_of(results: Results, id: str) -> FrameRecord:
    if (frame := results.frame(id)) is None:
        raise NotFoundError(f"there is no frame with the id {id[:80]!r}")
    return frame


def visit_of(results: Results, id: str) -> Visit:
    if (visit := find_visit(results, id)) is None:
        raise NotFoundError(f"there is no visit with the id {id[:80]!r}")
    return visit
