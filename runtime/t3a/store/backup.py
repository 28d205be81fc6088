"""A copy of a results folder as it was at one moment, which is safe to make while it is being written."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from t3a.base.atomic import replacing_folder
from t3a.base.errors import InputError
from t3a.store import database, migrations, packs


def back_up(folder: Path, copy: Path) -> None:
    """The store alone is copied: all else in the folder can be made from it."""
    if copy.exists() and (not copy.is_dir() or any(copy.iterdir())):
        raise InputError(f"{copy} is not an empty folder, and a backup replaces nothing. Choose a new folder.")
    with (
        closing(database.connect(folder)) as source,
        replacing_folder(copy) as draft,
        database.explained(copy),
        closing(sqlite3.connect(draft / database.DATABASE)) as target,
    ):
        source.execute("BEGIN")  # no pack is deleted while this moment is being read
        keys = source.execute("SELECT key FROM packs").fetchall() if migrations.version(source) > 1 else []
        source.backup(target)
        for (key,) in keys:
            (draft / packs.FOLDER).mkdir(exist_ok=True)
            with suppress(FileNotFoundError):  # what the original has lost is no reason to save nothing
                shutil.copyfile(packs.path_of(folder, key), packs.path_of(draft, key))
        if (verdict := target.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise database.damaged(folder, " ".join(verdict.split()))
