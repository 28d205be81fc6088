"""Opens a results folder's SQLite file, checks its format, and names the causes of its errors."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from t3a.errors import StoreBusyError, StoreError, StoreFullError

DATABASE = "results.sqlite"
LOCK = "writer.lock"
FORMAT = 1
APPLICATION_ID = int.from_bytes(b"t3a\0", "big")
BUSY_SECONDS = 30


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn SQLite's errors into ours."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        # A quota or a limit on file size, and a full disk met while syncing, all come as an I/O error.
        if "disk is full" in str(error) or "disk I/O error" in str(error):
            raise StoreFullError(
                f"cannot write to {folder}: the disk is full or failing ({error}). What was saved is intact. "
                "Free some space, and run the same command again."
            ) from error
        if "malformed" in str(error) or "not a database" in str(error):
            raise StoreError(
                f"{folder / DATABASE} is damaged ({error}). Restore a copy, or use another results folder."
            ) from error
        raise StoreError(f"cannot use {folder / DATABASE}: {error}. Check the folder's permissions.") from error


@contextmanager
def transaction(connection: sqlite3.Connection, folder: Path) -> Iterator[None]:
    with explained(folder):
        connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            connection.execute("COMMIT")
        finally:
            connection.rollback()


def lock(folder: Path) -> sqlite3.Connection:
    """Take the write lock, which lasts until the connection closes or the process dies. SQLite's is portable."""
    with explained(folder):
        holder = sqlite3.connect(folder / LOCK, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            holder.close()
            if "locked" not in str(error):
                raise
            raise StoreBusyError(
                f"{folder} is in use: another t3a process or runtime holds its write lock. "
                "Wait for it to end, or use another results folder."
            ) from None
    return holder


def connect(folder: Path, *, create: bool = False) -> sqlite3.Connection:
    """Open the store. Only the holder of the write lock may pass `create`."""
    path = folder / DATABASE
    if not create and not path.is_file():
        raise StoreError(f"{folder} is not a results folder: it has no {DATABASE}. `t3a run --out` makes one.")
    # On read-only media SQLite cannot make its side files, and nobody can be writing.
    archived = not create and not os.access(folder, os.W_OK) and not Path(f"{path}-wal").exists()
    with explained(folder):
        connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?immutable=1" if archived else path,
            uri=archived,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                if not create:
                    raise StoreError(f"{folder} holds no results yet. Run `t3a run` on it again.")
                _create(connection)
            _check_format(connection, path)
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute(f"PRAGMA journal_size_limit = {8 << 20}")
        except BaseException:
            connection.close()
            raise
    return connection


def _create(connection: sqlite3.Connection) -> None:
    schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    connection.executescript(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN;"
        f"{schema} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT"
    )


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise StoreError(f"{path} is a database that t3a did not write. Use another results folder.")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise StoreError(f"{path} has format version {version}, and this t3a reads up to {FORMAT}. Upgrade t3a.")
