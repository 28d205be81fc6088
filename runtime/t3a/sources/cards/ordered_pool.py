"""Work on threads whose results come in parts, and are handed on in order without piling up in memory."""

import io
import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Generic, TypeVar

Item = TypeVar("Item")
Part = TypeVar("Part")

HELD = 2  # parts of one item that wait in memory. A trap's usual clip has no more.
GATHER_SECONDS = 0.2


def ordered_parts(
    function: Callable[[Item], Iterable[Part]],
    items: Iterable[Item],
    workers: int,
    ahead: Callable[[], int],
    folder: Path,
    stop: threading.Event,
    gather: int = 0,
) -> Generator[Part, None, None]:
    """Chain the parts of each item. Up to `ahead()` items are under way, and their parts wait in `folder`.

    With `gather`, a moment is given to that many more items to finish, since a thread that wakes for each one finds its
    caches cold. If one fails, `stop` is set before the others are waited for.
    """
    pool = ThreadPoolExecutor(workers, thread_name_prefix="t3a-worker")
    running: deque[_Spool[Part]] = deque()
    try:
        for item in items:
            spool: _Spool[Part] = _Spool(folder)
            running.append(spool)
            spool.filling = pool.submit(spool.fill, function, item)
            if gather and len(running) >= ahead() + gather and not running[0].filling.done():
                wait([running[gather].filling], GATHER_SECONDS)
            while len(running) >= ahead() + gather:
                yield from running[0]
                running.popleft().close()
        while running:
            yield from running[0]
            running.popleft().close()
    except Exception:
        stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        for spool in running:
            spool.close()


class _Spool(Generic[Part]):
    """One thread fills it, and never waits for the one that empties it. The file has no name, so no kill leaves it."""

    filling: Future[None]

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._file: IO[bytes] | None = None
        self._queue: SimpleQueue[tuple[Part] | int | BaseException | None] = SimpleQueue()  # an int is an offset

    def fill(self, function: Callable[[Item], Iterable[Part]], item: Item) -> None:
        try:
            for part in function(item):
                self._queue.put((part,) if self._queue.qsize() < HELD else self._spill(part))
        except BaseException as error:
            self._queue.put(error)
        self._queue.put(None)

    def __iter__(self) -> Iterator[Part]:
        while (entry := self._queue.get()) is not None:
            if isinstance(entry, BaseException):
                raise entry
            yield self._fetch(entry) if isinstance(entry, int) else entry[0]

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _spill(self, part: Part) -> int:
        with self._lock:
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            offset = self._file.seek(0, io.SEEK_END)
            pickle.dump(part, self._file, pickle.HIGHEST_PROTOCOL)
            return offset

    def _fetch(self, offset: int) -> Part:
        assert self._file
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)
