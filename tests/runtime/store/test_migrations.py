import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from t3a.store import Results, adjuster_state, migrations
from t3a.store.writer import Writer
from tests.cards import frames_of

RELEASED = next((Path(__file__).parents[2] / "released").rglob("results.sqlite"))

KILLED = """
import os, pathlib, signal, sys
from t3a.store import database, migrations
connection = database.connect(pathlib.Path(sys.argv[1]))
connection.execute("PRAGMA cache_size = 0")  # so that what is half done reaches the disk
connection.set_trace_callback(lambda statement: "COMMIT" in statement and os.kill(os.getpid(), signal.SIGKILL))
migrations.migrate(connection)
"""


@pytest.fixture
def old(tmp_path):
    shutil.copy(RELEASED, tmp_path)
    return tmp_path


def schema(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as connection:
        return migrations.version(connection), sorted(connection.execute("SELECT name, sql FROM sqlite_master"))


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_killed_migration_changes_nothing_and_the_next_one_gives_a_new_stores_tables(old, tmp_path_factory):
    before, rows = schema(old), frames_of(old)
    assert subprocess.run([sys.executable, "-c", KILLED, old]).returncode == -signal.SIGKILL
    assert schema(old) == before and before[0] == 1
    Writer(old).close()
    Writer(new := tmp_path_factory.mktemp("new")).close()
    assert schema(old) == schema(new) and schema(new)[0] == migrations.FORMAT
    assert frames_of(old) == rows != []


@pytest.mark.parametrize("writable", [True, False])
def test_reading_an_old_folder_writes_nothing(old, monkeypatch, writable):
    monkeypatch.setattr(os, "access", lambda *arguments: writable)  # root may write anywhere
    with Results.open(old) as results:
        assert len(list(results.frames())) == results.count() > 0
        assert all(adjuster_state.load_adjuster(results, camera) for camera in results.cameras())
        assert writable or [path.name for path in old.iterdir()] == ["results.sqlite"]
    assert (old / "results.sqlite").read_bytes() == RELEASED.read_bytes()
