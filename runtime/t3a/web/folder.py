"""The results folder as requests see it: a view of one moment for each, and one way to change it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from t3a.base.errors import InputError, StoreError
from t3a.domain.records import FrameRecord
from t3a.domain.tally import Visit
from t3a.engine.cameras import Cameras, submit
from t3a.engine.cameras.commands import Command
from t3a.store import Results
from t3a.store.visits import around, find_visit, is_private
from t3a.web import schemas

WITHHELD = "this visit may show a person or a vehicle, and the server withholds those"


class NotFoundError(InputError):
    """An address names no frame, visit or picture."""


class Folder:
    """`cameras` are those of this process, if it holds the write lock. Otherwise that is taken only for a moment."""

    def __init__(self, path: Path, cameras: Cameras | None, *, people: bool) -> None:
        self.path, self.people = path.absolute(), people
        self.changing = threading.Lock()  # held from the reading that a change is based on until it is saved
        self._cameras = cameras
        self._posted = self._committed = object()
        with Results.latest(self.path) as results:
            _ = results.model
        self._standing = Results.latest(self.path)  # it spares SQLite making its side files for each request

    def close(self) -> None:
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
            yield results

    def change(self, command: Command) -> Any:
        """Return once it is on the disk."""
        return self._cameras.carry_out(command) if self._cameras else submit(self.path, command)

    def hides(self, results: Results, visit: Visit) -> bool:
        """A visit that was cut with a shorter gap is part of one of its camera's own."""
        own = around(results, visit.sightings[0].best) if not self.people and "-" in visit.id else None
        return not self.people and any(is_private(results, one) for one in (visit, own) if one)

    def shown(self, results: Results, visit: Visit, drawn: bool = False) -> schemas.Visit:
        return schemas.Visit.of(visit, self.hides(results, visit), drawn)


def frame_of(results: Results, id: str) -> FrameRecord:
    if (frame := results.frame(id)) is None:
        raise NotFoundError(f"there is no frame with the id {id[:80]!r}")
    return frame


def visit_of(results: Results, id: str) -> Visit:
    if (visit := find_visit(results, id)) is None:
        raise NotFoundError(f"there is no visit with the id {id[:80]!r}")
    return visit
