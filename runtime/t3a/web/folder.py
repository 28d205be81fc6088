"""The results folder as requests see it: a view of one moment for each, and one way to change it."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from t3a.base.errors import InputError, StoreBusyError, StoreError
from t3a.engine.cameras import Cameras, Command, submit
from t3a.store import FrameRecord, Results, migrations, revisions
from t3a.store.visits import CameraVisits, Visit, find_visit
from t3a.store.writer import Writer
from t3a.web import schemas as shapes
from t3a.web.report.privacy import may_show_person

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
            old = migrations.version(results.connection) < migrations.FORMAT
        if old:  # or every request would have to put all its frames in order of time
            with suppress(StoreError), closing(Writer(self.path, brief=True)):
                pass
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
        """Return a number that changes with each commit, and one that changes with each correction."""
        with self.reading() as results, self._standing_lock:
            return revisions.commits(self._standing), revisions.newest(results).revision

    def change(self, command: Command) -> None:
        """Return once it is on the disk."""
        if self._cameras:
            self._cameras.carry_out(command)
        elif not submit(self.path, command):
            raise StoreBusyError(
                "the program that writes these results does not answer. The change is queued for it; "
                "repeat the request to learn whether it has been made."
            )

    def hides(self, results: Results, visit: Visit) -> bool:
        return not self.people and may_show_person(results, visit)

    def shown(self, results: Results, visit: Visit) -> shapes.Visit:
        return shapes.Visit.of(visit, self.hides(results, visit))


def frame_of(results: Results, id: str) -> FrameRecord:
    if (frame := results.frame(id)) is None:
        raise NotFoundError(f"there is no frame with the id {id[:80]!r}")
    return frame


def visit_of(results: Results, id: str) -> Visit:
    if (visit := find_visit(results, id)) is None:
        raise NotFoundError(f"there is no visit with the id {id[:80]!r}")
    return visit


def visit_around(results: Results, frame: FrameRecord) -> Visit | None:
    """The row of a file that failed has none."""
    return CameraVisits(results, frame.camera).of(frame)
