"""Sends the reading of files to the workers of a Dask cluster, and hands back their parts in order."""

import logging
import math
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import partial
from itertools import chain, repeat
from typing import Any

from t3a.base.errors import T3AError
from t3a.base.names import listing
from t3a.base.scheduler import NO_WORKER
from t3a.engine.pipeline import Pipeline
from t3a.media.paths import storable
from t3a.sources.cards.files import CardFile, as_seen_here
from t3a.sources.cards.ordered_pool import ordered_parts
from t3a.sources.cards.reading import FileReader, Part, Task, check_stop
from t3a.sources.cards.worker import Reply, Setup, next_part, release, scan, signature, work

log = logging.getLogger(__name__)

BATCH = 128  # stills in one request, which costs this process about as much as ten frames do
SCAN_BATCH = 512
FEW = 32  # files, which are scanned here sooner than a worker could answer
AHEAD = 3  # requests under way for each of the cluster's threads
MOST_AHEAD = 512  # each has a thread here that waits for it, and its reply may wait in memory
POLL_SECONDS = 0.5
COUNT_SECONDS = 2.0  # between counts of the cluster's threads
FETCH_SECONDS = 30.0
GO_ON = "What was classified is saved; run the same command again to go on."


class _Call:
    """Unpickling it does the work. So the scheduler needs no t3a, and a worker without one fails only the request."""

    def __init__(self, *arguments: object) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[object, ...]:
        return work, self._arguments


class Cluster:
    """The scheduler gives a lost worker's requests to another. Nothing is stored until it has come back here."""

    def __init__(self, client: Any, pipeline: Pipeline, reader: FileReader) -> None:
        assert pipeline.folder
        model, featurizer = pipeline.model, pipeline.featurizer
        self._client, self._address = client, client.scheduler.address
        self._folder, self._reader = pipeline.folder, reader
        self._setup = Setup(
            uuid.uuid4().hex, model.folder, model.id, featurizer.device, featurizer.precision, reader.root,
            reader.crop, reader.fps,
        )  # fmt: skip
        self._signatures = {signature(model, reader.observer)}
        self._lock, self._counted = threading.Lock(), -math.inf
        self._threads: dict[str, int] = {}

    def scans(self, names: Sequence[str], plain: bool) -> Generator[CardFile | None, None, None]:
        """Yield what `worker.scan` finds of each file, or None for one that is better scanned here."""
        if len(names) < FEW:
            yield from repeat(None, len(names))
            return
        size = min(SCAN_BATCH, max(FEW, math.ceil(len(names) / self._ahead())))

        def scanned(at: int) -> Iterator[list[CardFile | None]]:
            some = names[at : at + size]
            files = self._ask(partial(scan, plain=plain), some, some, at).results
            yield [file and as_seen_here(self._setup.root, file) for file in files]

        yield from self._relay(scanned, range(0, len(names), size))

    def parts(self, tasks: Iterable[Task], count: int) -> Generator[Part, None, None]:
        size = min(BATCH, math.ceil(count / self._ahead()))  # a small card is still shared out
        return self._relay(self._read, enumerate(_batches(tasks, size)))

    def _relay(self, ask: Callable[[Any], Iterator[list[Any]]], batches: Iterable[Any]) -> Generator[Any, None, None]:
        with closing(ordered_parts(ask, batches, MOST_AHEAD, self._ahead, self._folder, self._reader.stop)) as replies:
            yield from chain.from_iterable(replies)

    def _ahead(self) -> int:
        return min(AHEAD * max(sum(self._workers().values()), 1), MOST_AHEAD)

    def _workers(self) -> dict[str, int]:
        """Return each one's threads, by its address. They may come and go."""
        with self._lock:
            if time.monotonic() - self._counted > COUNT_SECONDS:
                try:
                    threads = self._client.nthreads()
                except Exception:  # Dask has several errors for a connection that is gone
                    raise self._lost() from None
                if not threads and (self._threads or self._counted == -math.inf):
                    log.info(NO_WORKER, self._address)
                self._counted, self._threads = time.monotonic(), threads
            return self._threads

    def _read(self, batch: tuple[int, list[Task]]) -> Iterator[list[Part]]:
        (place, tasks), near = batch, None
        while True:
            reply = self._ask(next_part, tasks, [task.file.name for task in tasks], place, near)
            for task, part in zip(tasks, reply.results, strict=True):
                self._check(task, part, reply.worker)
            yield reply.results
            if reply.results[0].last:
                return
            tasks, near = [tasks[0].following(reply.results[0])], reply.worker

    def _ask(
        self,
        function: Callable[..., object],
        items: Sequence[object],
        names: Sequence[str],
        place: int,
        near: str | None = None,
    ) -> Reply:
        """The lowest `place` is done first. `names` are those of the items' files."""
        from distributed import KilledWorker

        check_stop(self._reader.stop)
        call = pickle.dumps(_Call(release(), pickle.dumps((self._setup, function, items))))
        try:
            reply = pickle.loads((near and self._await(call, place, near)) or self._await(call, place, None))
        except T3AError:
            raise
        except KilledWorker:
            files = listing(map(storable, names), len(names), 3)
            raise T3AError(f"several workers died while they read {files}. Do they lack memory? {GO_ON}") from None
        except (ImportError, AttributeError) as error:
            raise T3AError(
                f"a worker cannot run t3a {release()} ({error}). Install it everywhere, with [cpu,dask]."
            ) from None
        except (Exception, CancelledError) as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise self._lost() from None
            raise T3AError(f"a worker failed ({type(error).__name__}: {error}). {GO_ON}") from None
        with self._lock:
            self._threads = {reply.worker: 1} | self._threads  # it may have come since the count
            if reply.signature not in self._signatures:
                self._signatures.add(reply.signature)
                log.warning(
                    "the worker %s rounds otherwise than this machine, so results will differ slightly from a run "
                    "here. It has another kind of processor, or other versions of t3a's dependencies.",
                    reply.worker,
                )
        return reply

    def _await(self, call: bytes, place: int, only: str | None) -> bytes:
        """Return nothing if the `only` worker that may answer is gone. Dask would wait for it for ever."""
        from distributed import TimeoutError

        key, done = f"observe-{uuid.uuid4().hex}", threading.Event()
        future = self._client.submit(pickle.loads, call, key=key, priority=-place, workers=only)
        future.add_done_callback(lambda _: done.set())
        while True:
            if done.wait(POLL_SECONDS):
                with suppress(TimeoutError):  # its worker may be lost even now
                    return future.result(FETCH_SECONDS)
            check_stop(self._reader.stop)
            if only not in self._workers() and only:
                future.cancel()
                return b""

    def _check(self, task: Task, part: Part, address: str) -> None:
        """A file is called unreadable only if it is so here too. Else the fault is the worker's."""
        record = part.reading.record
        if not record.classified and not task.file.error:
            with closing(self._reader.parts(task)) as parts:
                if next(parts).reading.record.status != record.status:
                    raise T3AError(
                        f"the worker {address} fails on {self._setup.root / record.path}, and this machine does not: "
                        f"{str(record.error).partition(';')[0]}. Every worker has to see the same files at the same "
                        f"paths, and to have the same extras of t3a. {GO_ON}"
                    )

    def _lost(self) -> T3AError:
        return T3AError(f"the scheduler at {self._address} is gone. {GO_ON}")


def _batches(tasks: Iterable[Task], size: int) -> Iterator[list[Task]]:
    """A clip goes alone."""
    batch: list[Task] = []
    for task in tasks:
        if batch and (len(batch) == size or task.file.video or batch[0].file.video):
            yield batch
            batch = []
        batch.append(task)
    if batch:
        yield batch
