"""Spreading stateless work over the cores that this process may really use."""

import ctypes
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # "QUOTA PERIOD" in a container that has a limit, else "max PERIOD"
MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")
AHEAD = 4  # items in flight for each worker: enough to ride out a commit or one slow file


def usable_cores() -> int:
    """Count the cores left by CPU affinity and by a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA.read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


@cache
def usable_memory() -> int:
    """Count the bytes that the machine has, or a container may use; 0 where the system does not say."""
    memory = 0
    with suppress(AttributeError, OSError, ValueError):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        memory = min(memory, int(MEMORY_LIMIT.read_text()))
    return memory


def return_freed_memory() -> None:
    """glibc keeps what one thread has freed for that thread alone, although others then need as much again."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Like `map`, on threads. It runs only a few items ahead, so memory does not grow with the job."""
    pool = ThreadPoolExecutor(workers, thread_name_prefix="t3a-worker")
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) >= AHEAD * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
