"""Opens a results folder's SQLite file, checks its format, and names the causes of its errors."""

import os
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from t3a.base.atomic import replacing
from t3a.base.errors import StoreBusyError, StoreError, StoreFullError
from t3a.store import migrations, packs
from t3a.store.locks import LOCK, only_transaction

DATABASE = "results.sqlite"
PREDICTIONS = "predictions.csv"
FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm")
BUSY_SECONDS = 30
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
                "Free some space, and run the same command again."
            ) from error
        if "user-defined function" in words:
            raise StoreError(f"cannot read a file in {folder / packs.FOLDER}. Check its permissions.") from error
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


def create(folder: Path, page: int = PAGE) -> None:
    """Make an empty store, whole or not at all. Only the holder of the write lock may."""
    with explained(folder), replacing(folder / DATABASE) as draft, closing(sqlite3.connect(draft)) as connection:
        connection.executescript(
            f"PRAGMA page_size = {page}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF"
        )
        migrations.migrate(connection)
        connection.execute("PRAGMA journal_mode = WAL")


def connect(folder: Path) -> sqlite3.Connection:
    """Open the store in the format that it has."""
    path = folder / DATABASE
    if not exists(folder):
        raise StoreError(f"{folder} is not a results folder: it has no {DATABASE}. `t3a run --out` makes one.")
    # On read-only media SQLite cannot make its side files, and nobody can be writing.
    archived = not os.access(folder, os.W_OK) and not (folder / FILES[1]).exists()
    with explained(folder):
        connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?{'immutable=1' if archived else 'mode=rw'}",
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            _check_format(connection, folder)
            connection.create_function("unpacked", 1, partial(packs.unpacked, folder.absolute()))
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
    if connection.execute("PRAGMA application_id").fetchone()[0] != migrations.APPLICATION_ID:
        raise StoreError(f"{path} is a database that t3a did not write. Use another results folder.")
    if (version := migrations.version(connection)) > migrations.FORMAT:
        raise StoreError(
            f"{path} has format version {version}, and this t3a reads up to {migrations.FORMAT}. Upgrade t3a."
        )
