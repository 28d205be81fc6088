"""What all sources share: their frames, their one error, their pace, and reads that cannot hang the reader."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, Protocol, TypeVar

import numpy as np

from t3a.sources.cards.files import Reading

Item = TypeVar("Item")

MAX_BACKLOG = 2000  # items read and not yet taken; beyond it, reading waits
MAX_HUNG = 3  # reads of one camera that never came back, each of which keeps a thread


class Dropout(Exception):
    """The source is lost for now. The message holds no password, and no library's error is chained to it."""

    def __init__(self, problem: str, *, refused_login: bool = False) -> None:
        super().__init__(problem)
        self.refused_login = refused_login


@dataclass(frozen=True)
class Shot:
    frame: Callable[[], np.ndarray | bytes]  # RGB uint8 (height, width, 3) or a file's bytes; made only if it is used
    file: Callable[[], Reading | None] | None = None  # reads it, in the place of `frame`; None if it adds nothing
    overtaken: int = 0  # frames before it that were due, and were skipped to catch up
    time: datetime = field(default_factory=lambda: datetime.now().astimezone())
    decoded: float = field(default_factory=lambda: time.monotonic())


class Source(Protocol):
    def shots(self, stop: threading.Event) -> Generator[Shot | None, None, None]:
        """Connect, and yield frames until `stop` is set or there will be no more. None means: well, but idle."""


class Pace:
    """Picks `fps` frames a second by when they arrive. A source that sends at just that rate keeps them, jitter or not.

    Frames fall due on a grid that is shifted by `phase`, from 0 to 1, so that cameras do not all ask at one moment.
    """

    def __init__(self, fps: float, phase: float) -> None:
        self._fps, self._phase = fps, phase
        self._due: int | None = None  # in periods

    def takes(self, arrival: float) -> bool:
        now = arrival * self._fps - self._phase
        if self._due is not None and now < self._due:
            return False
        self._due = math.ceil(now) if self._due is None else max(self._due + 1, math.ceil(now - 0.5))
        return True


class Relay(Generic[Item]):
    """Reads on a thread of its own and keeps its own clock, because a decoder's time-outs come late or never."""

    def __init__(self, read: Callable[[], Generator[Item, None, None]], timeout: float) -> None:
        self._read, self._timeout = read, timeout
        self._threads: list[threading.Thread] = []

    def batches(self, stop: threading.Event) -> Generator[list[tuple[float, Item]], None, None]:
        """Start one reading, and yield all that has arrived since the last time, each item with when it did."""
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if len(self._threads) >= MAX_HUNG:
            raise Dropout("its earlier reads still hang")
        reading: _Reading[Item] = _Reading()
        self._threads.append(threading.Thread(target=reading.run, args=(self._read,), name="t3a-read", daemon=True))
        self._threads[-1].start()
        heard, silence = time.monotonic(), "it does not answer, or sends no video"
        try:
            while not stop.is_set():
                ended = reading.ended
                if batch := reading.take():
                    yield batch
                    heard, silence = time.monotonic(), "its video has stalled"
                elif ended:
                    if reading.error:
                        raise reading.error
                    return
                elif time.monotonic() - heard > self._timeout:
                    raise Dropout(f"{silence} (nothing for {self._timeout:g} s)")
        finally:
            reading.abandoned, reading.error = True, None  # or it would form a cycle with this frame


class _Reading(Generic[Item]):
    def __init__(self) -> None:
        self.ended = self.abandoned = False
        self.error: Exception | None = None
        self._items: deque[tuple[float, Item]] = deque()
        self._arrived = threading.Event()

    def run(self, read: Callable[[], Generator[Item, None, None]]) -> None:
        try:
            with closing(read()) as items:
                for item in items:
                    self._items.append((time.monotonic(), item))
                    self._arrived.set()
                    while len(self._items) >= MAX_BACKLOG and not self.abandoned:
                        time.sleep(0.05)
                    if self.abandoned:
                        return
        except Exception as error:  # raised again by the thread that waits for this one
            self.error = error
        finally:
            self.ended = True
            self._arrived.set()

    def take(self) -> list[tuple[float, Item]]:
        self._arrived.wait(0 if self.ended else 0.2)
        self._arrived.clear()
        return [self._items.popleft() for _ in range(len(self._items))]
