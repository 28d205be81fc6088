"""Opens a results folder for reading, and a backup of one."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from t3a.base.atomic import replacing_folder
from t3a.base.errors import InputError, StoreError
from t3a.store import database, locks, migrations
from t3a.store.deployments import keep_deployments, kept_deployments
from t3a.store.reader import Reader


class Results(Reader):
    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Results":
        """Return a view of one moment, whatever is written meanwhile. An old format is left as it is."""
        results = cls(Path(folder), _current(Path(folder), migrate=False))
        results.connection.execute("BEGIN")
        return results

    @classmethod
    def latest(cls, folder: str | os.PathLike[str]) -> "Results":
        """For one who changes the folder, or follows its changes: each query sees the latest commit."""
        return cls(Path(folder), _current(Path(folder), migrate=True))

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> "Results":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _current(folder: Path, *, migrate: bool) -> sqlite3.Connection:
    """Connect to the store in the current format: where an old one may not or cannot be migrated, to a copy."""
    connection = database.connect(folder)
    if migrate and migrations.is_old(connection):
        with suppress(StoreError), database.explained(folder), locks.write_lock(folder):
            migrations.migrate(connection, folder)
            migrations.remove_side_files(folder)
    if not migrations.is_old(connection):
        return connection
    stamps = [
        (status.st_mtime_ns, status.st_size) for status in database.statuses(folder)[:2] if status and status.st_size
    ]
    with closing(connection):
        copy = database.connect(Path(_migrated_copy(folder.absolute(), *stamps).name))
    copy.execute("PRAGMA query_only = ON")  # what was written there would be lost
    return copy


@lru_cache(2)  # which removes the others
def _migrated_copy(folder: Path, *stamps: tuple[int, int]) -> "tempfile.TemporaryDirectory[str]":
    scratch = tempfile.TemporaryDirectory(prefix="t3a-", ignore_cleanup_errors=True)
    path = Path(scratch.name, database.DATABASE)
    with closing(database.connect(folder)) as source, closing(database.connection_to(path)) as copy:
        with database.explained(path.parent):
            source.backup(copy)
        with database.explained(folder):
            migrations.migrate(copy, folder)
    return scratch


def back_up(folder: Path, copy: Path) -> None:
    """Copy the store as it was at one moment, in the format that it has, and the deployments."""
    if copy.exists() and (not copy.is_dir() or any(copy.iterdir())):
        raise InputError(f"{copy} is not an empty folder, and a backup replaces nothing. Choose a new folder.")
    with (
        closing(database.connect(folder)) as source,
        replacing_folder(copy) as draft,
        database.explained(copy),
        closing(database.connection_to(draft / database.DATABASE)) as target,
    ):
        source.backup(target)
        migrations.copy_side_files(folder, draft)
        if deployments := kept_deployments(folder):
            keep_deployments(draft, deployments)
        if (verdict := target.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise database.damaged(folder, " ".join(verdict.split()))
