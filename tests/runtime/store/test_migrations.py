import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import Accept
from t3a.store import Results, adjuster_state, database
from t3a.store.results import back_up
from t3a.store.writer import Writer
from tests.cards import frames_of

RELEASED = Path(__file__).parents[2] / "released"

KILLED = """
import os, pathlib, signal, sys
from t3a.store import database, migrations
connection = database.connect(pathlib.Path(sys.argv[1]))
connection.execute("PRAGMA cache_size = 0")  # so that what is half done reaches the disk
connection.set_trace_callback(lambda statement: "COMMIT" in statement and os.kill(os.getpid(), signal.SIGKILL))
migrations.migrate(connection, pathlib.Path(sys.argv[1]))
"""


@pytest.fixture(params=["85e38ff/results", "ab3a05e/results", "ab3a05e/live"])
def old(tmp_path, request):
    return shutil.copytree(RELEASED / request.param, tmp_path / "old")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def schema(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as connection:
        return database.version(connection), sorted(connection.execute("SELECT name, sql FROM sqlite_master"))


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_killed_migration_changes_nothing_and_the_next_one_gives_a_new_stores_tables(old, tmp_path_factory):
    before, rows = schema(old), frames_of(old)
    assert subprocess.run([sys.executable, "-c", KILLED, old]).returncode == -signal.SIGKILL
    assert schema(old) == before and before[0] < database.FORMAT
    Writer(old).close()
    Writer(new := tmp_path_factory.mktemp("new")).close()
    assert schema(old) == schema(new) and schema(new)[0] == database.FORMAT
    assert frames_of(old) == rows != []
    assert not (old / "packs").exists()


@pytest.mark.parametrize("writable", [True, False])
def test_reading_an_old_folder_writes_nothing(old, monkeypatch, writable):
    monkeypatch.setattr(os, "access", lambda *arguments: writable)  # root may write anywhere
    before = contents(old)
    with Results.open(old) as results:
        assert len(list(results.frames())) == results.count() > 0
        assert all(adjuster_state.load_adjuster(results, camera) for camera in results.cameras())
    assert contents(old) == before


def test_a_backup_keeps_the_old_format_whole(old, tmp_path):
    back_up(old, tmp_path / "copy")
    assert schema(tmp_path / "copy") == schema(old)
    with Results.open(old) as one, Results.open(tmp_path / "copy") as other:
        thumbnails = [[results.thumbnail(frame.id) for frame in results.frames()] for results in (one, other)]
    assert thumbnails[0] == thumbnails[1] and any(thumbnails[0])


def test_a_command_that_waited_in_an_old_folder_is_applied(tmp_path):
    old = shutil.copytree(RELEASED / "ab3a05e/results", tmp_path / "old")
    frame = next(frame for frame in frames_of(old) if frame.camera == "north" and frame.label and not frame.correction)
    waiting = [
        {"action": "correct", "camera": "", "corrections": [[frame.id, "fox", {"fox": 2}]], "new_species": False},
        {"action": "clock", "camera": "north", "shift": [60, None, ["stills", "clips"]]},
        {"action": "save", "camera": "north", "name": "late"},
        {"action": "freeze", "camera": "north"},
    ]
    with closing(sqlite3.connect(old / "results.sqlite")) as connection, connection:
        connection.executemany("INSERT INTO commands (command) VALUES (?)", [[json.dumps(one)] for one in waiting])
    submit(old, Accept("north"))
    with Results.open(old) as results:
        now = results.frame(frame.id)
        assert (now.label, now.count, now.shift - frame.shift) == ("fox", 2, 60)
        assert results.camera("north").frozen and "late" in adjuster_state.snapshots(results, "north")


def test_the_clock_of_an_old_folder_is_shifted_and_it_says_so(tmp_path, cli):
    old = shutil.copytree(RELEASED / "85e38ff/results", tmp_path / "old")
    assert "frames are at +1h from their recorded times" in cli("streams", old, "clock", "north", "+1h").stdout
