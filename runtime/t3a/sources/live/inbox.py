"""Shares the workers among cameras: each has room for one waiting frame, and they are served in turn."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Inbox(Generic[Item]):
    """A camera is with one worker at a time, so its frames stay in order."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[str, Item] = {}  # in the order of their turns, which a newer frame keeps
        self._working: dict[str, float] = {}  # since when
        self._closed = False

    def put(self, camera: str, item: Item, *, wait: bool = False) -> bool:
        """Return whether an older frame was dropped for this one. With `wait`, none ever is."""
        with self._changed:
            self._changed.wait_for(lambda: not wait or camera not in self._waiting or self._closed)
            dropped = camera in self._waiting
            self._waiting[camera] = item
            self._changed.notify_all()
            return dropped

    @contextmanager
    def turn(self) -> Iterator[tuple[str, Item] | None]:
        """Wait for the next camera and its frame. Gives None once the inbox is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._next() is not None)
            camera = None if self._closed else self._next()
            if camera is not None:
                item = self._waiting.pop(camera)
                self._working[camera] = time.monotonic()
                self._changed.notify_all()
        if camera is None:
            yield None
            return
        try:
            yield camera, item
        finally:
            with self._changed:
                del self._working[camera]
                self._changed.notify_all()

    def holds(self, camera: str) -> bool:
        with self._changed:
            return camera in self._waiting or camera in self._working

    def longest_turn(self) -> float:
        """Return the seconds that the slowest frame now being worked on has taken."""
        with self._changed:
            now = time.monotonic()
            return now - min(self._working.values(), default=now)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _next(self) -> str | None:
        return next((camera for camera in self._waiting if camera not in self._working), None)
