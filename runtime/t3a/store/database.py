"""Opens a results folder's SQLite file, checks its format, and names the causes of its errors."""

import os
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path

from t3a.base.errors import StoreBusyError, StoreError, StoreFullError
from t3a.base.times import shifted
from t3a.domain.records import moment_of
from t3a.store.locks import BUSY_SECONDS, LOCK, only_transaction

FORMAT = 3
APPLICATION_ID = int.from_bytes(b"t3a\0", "big")
DATABASE = "results.sqlite"
PREDICTIONS = "predictions.csv"
FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm")
PAGE = 4096
LIVE_PAGE = 1024  # a commit rewrites a page of each table and index, however few frames it brings
AT_ONCE = 32  # rows to a statement
# SQLite keeps no checksums, so damage inside a value shows only as one of these, when the value is decoded.
UNDECODABLE = (
    AttributeError,
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    OSError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
)


class RefusedRowError(StoreError):
    """The store is sound, and trying again would not help."""


def damaged(folder: Path, cause: object) -> StoreError:
    return StoreError(
        f"{folder / DATABASE} is damaged ({cause}), and is left as it is. Restore a backup, or use another results "
        "folder."
    )


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn SQLite's errors into ours. Python 3.10 gives only their words."""
    try:
        yield
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # the latter if its words quote damaged text
        words = str(error)[:200]
        # A quota or a limit on file size, and a full disk met while syncing, all come as an I/O error.
        if "disk is full" in words or "disk I/O error" in words:
            raise StoreFullError(
                f"cannot write to {folder}: the disk is full or failing ({words}). What was saved is intact. "
                "Free some space to go on."
            ) from error
        if isinstance(error, sqlite3.IntegrityError):
            raise RefusedRowError(f"{folder} refused a row ({words}), which was not saved") from error
        if "is locked" in words:
            raise StoreBusyError(f"another program has locked {folder / DATABASE}. Close it there.") from error
        if "readonly" in words or "unable to open" in words or "permission" in words:
            raise StoreError(f"cannot use {folder / DATABASE}: {words}. Check the folder's permissions.") from error
        raise damaged(folder, words) from error


@contextmanager
def transaction(connection: sqlite3.Connection, folder: Path) -> Iterator[None]:
    with explained(folder), only_transaction(folder / FILES[1]):
        connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            connection.execute("COMMIT")
        finally:
            connection.rollback()


def insert(connection: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]], otherwise: str = "") -> None:
    """Like `executemany`, which gives up Python's lock for each row, and then has to win it back from a busy thread."""
    start, size = 0, AT_ONCE
    while start < len(rows):
        while start + size > len(rows):  # few sizes, so that the statements stay in the cache
            size //= 2
        marks = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * size)
        connection.execute(f"INSERT INTO {table} VALUES {marks} {otherwise}", [*chain(*rows[start : start + size])])
        start += size


def exists(folder: Path) -> bool:
    """Whether there is a store. One that has been emptied or lost is an error, and never a reason to start afresh."""
    path = folder / DATABASE
    if path.is_file() and not path.stat().st_size:  # SQLite would take it for a new one, and delete its log
        raise damaged(folder, "it is empty")
    if not path.exists() and (folder / LOCK).exists() and any((folder / n).exists() for n in (*FILES, PREDICTIONS)):
        raise StoreError(f"{folder} has held results, but {DATABASE} is missing. Restore it, or use another folder.")
    return path.exists()


def version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def statuses(folder: Path) -> list[os.stat_result | None]:
    """Of each of FILES."""
    found: list[os.stat_result | None] = [None] * len(FILES)
    for at, name in enumerate(FILES):
        with suppress(OSError):
            found[at] = (folder / name).stat()
    return found


def check_local(folder: Path) -> None:
    if (drive := folder.absolute().drive).startswith("\\\\") and not drive.endswith(":"):
        raise StoreError(f"{folder} is on a network share, and results need a local disk. Copy the folder to one.")


def connect(folder: Path, *, writing: bool = False) -> sqlite3.Connection:
    """Open the store in the format that it has."""
    check_local(folder)
    if not exists(folder):
        raise StoreError(f"{folder} is not a results folder: it has no {DATABASE}. `t3a run --out` makes one.")
    # On read-only media and on a full disk, SQLite cannot make the index of its log. Then nobody can be writing.
    logged = (log := statuses(folder)[1]) and log.st_size
    if writing:
        return _checked(folder, "mode=rw")
    if logged or os.access(folder, os.W_OK):
        with suppress(StoreFullError):
            return _checked(folder, "mode=rw")
    return _checked(folder, "mode=rw", "PRAGMA locking_mode = EXCLUSIVE") if logged else _checked(folder, "immutable=1")


def connection_to(path: Path, options: str = "mode=rwc") -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{options}"
    connection = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    connection.create_function("moment_of", 3, _moment_of)
    return connection


def _moment_of(time: str | None, time_source: str | None, shift: int) -> float:
    return moment_of(shifted(datetime.fromisoformat(time), shift) if time else None, time_source)


def _checked(folder: Path, options: str, first: str = "") -> sqlite3.Connection:
    with explained(folder):
        connection = connection_to(folder / DATABASE, options)
        try:
            connection.execute(first)
            _check_format(connection, folder)
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute(f"PRAGMA journal_size_limit = {8 << 20}")
        except BaseException:
            connection.close()
            raise
    return connection


def _check_format(connection: sqlite3.Connection, folder: Path) -> None:
    path = folder / DATABASE
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise damaged(folder, "it has no tables")
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise StoreError(f"{path} is a database that t3a did not write. Use another results folder.")
    if (found := version(connection)) > FORMAT:
        raise StoreError(f"{path} has format version {found}, and this t3a reads up to {FORMAT}. Upgrade t3a.")
