"""Keeps a results folder to one writer, whatever else the writing program does.

SQLite relies on POSIX locks, and a process loses those as soon as it closes any descriptor of the locked file: for
instance by copying the folder. So they are backed by locks that belong to descriptors of ours. Windows needs none,
because its locks already do, and an open file cannot be deleted there.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from t3a.base.errors import StoreBusyError

LOCK = "writer.lock"
BRIEF_SECONDS = 2.0
BUSY_SECONDS = 30.0  # for which another process's transaction is waited for
# The bytes that every connection holds for reading, as start and length (sqlite.org/walformat.html): in the database,
# without which a reader that leaves deletes the log, and in the log's index, without which one that comes empties it.
IN_USE = {"": (0x40000002, 510), "-shm": (128, 1)}

_descriptors: set[int] = set()

if sys.platform != "win32":
    import fcntl

    def _leave_to_parent() -> None:
        """A forked child shares these locks, and would keep them after its parent has gone."""
        while _descriptors:
            os.close(_descriptors.pop())

    os.register_at_fork(after_in_child=_leave_to_parent)


def write_lock(folder: Path, *, create: bool = True) -> ExitStack:
    """Take the write lock, which lasts until it is closed or the process dies. Without `create`, no file is made."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_flocked(folder))  # the folder itself, which cannot be deleted by mistake
            file = folder / LOCK if create or (folder / LOCK).exists() else ":memory:"
            holder = sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)
            stack.callback(holder.close)
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")  # for Windows
        except (BlockingIOError, sqlite3.OperationalError) as error:
            if isinstance(error, sqlite3.OperationalError) and "locked" not in str(error):
                raise
            raise StoreBusyError(
                f"{folder} is in use: another t3a process or runtime holds its write lock. "
                "Wait for it to end, or use another results folder."
            ) from None
        return stack.pop_all()


def awaited_write_lock(folder: Path) -> ExitStack:
    """Take the write lock, outwaiting one who has it only to save a correction."""
    deadline = time.monotonic() + BRIEF_SECONDS
    while time.monotonic() < deadline:
        with suppress(StoreBusyError):
            return write_lock(folder)
        time.sleep(0.005)
    return write_lock(folder)


@contextmanager
def only_transaction(log: Path) -> Iterator[None]:
    """Wait for other processes' transactions. SQLite itself never locks its log, so that file is free for this."""
    deadline = time.monotonic() + BUSY_SECONDS
    with ExitStack() as stack:
        while True:
            with suppress(BlockingIOError):
                stack.enter_context(_flocked(log))
                break
            if time.monotonic() > deadline:
                raise StoreBusyError(
                    f"another program has locked {log.parent}. Close it, or let it go on if suspended."
                )
            time.sleep(0.002)
        yield


@contextmanager
def marked_in_use(database: Path) -> Iterator[None]:
    """Hold an open connection's own read locks a second time, on Linux. Leave this before closing the connection."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            for ending, (start, length) in IN_USE.items():
                with suppress(OSError):  # a file system without such locks
                    descriptor = stack.enter_context(_opened(Path(f"{database}{ending}")))
                    take, free = (
                        struct.pack("hhqqi0q", k, 0, start, length, 0) for k in (fcntl.F_RDLCK, fcntl.F_UNLCK)
                    )
                    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, take)
                    stack.callback(fcntl.fcntl, descriptor, fcntl.F_OFD_SETLK, free)
        yield


@contextmanager
def _flocked(path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":
            try:
                descriptor = stack.enter_context(_opened(path))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            except BlockingIOError:
                raise
            except OSError:  # a file system without such locks still has SQLite's
                pass
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    _descriptors.add(descriptor := os.open(path, os.O_RDONLY))
    try:
        yield descriptor
    finally:
        if descriptor in _descriptors:
            _descriptors.remove(descriptor)
            os.close(descriptor)
