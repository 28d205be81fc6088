import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

import t3a
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import Reset
from t3a.store import Results, database, locks
from tests.cards import blend, frames_of
from tests.models import make_model


@pytest.fixture
def out(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path / "out", precision="fp32") as runtime:
        runtime.stream("gate").classify(blend(0))
    return tmp_path / "out"


def execute(out, statement):
    with closing(sqlite3.connect(out / "results.sqlite")) as connection, connection:
        connection.execute(statement)


def test_a_newer_format_is_refused_by_name(model, out):
    execute(out, "PRAGMA user_version = 99")
    for opening in (lambda: Results.open(out), lambda: t3a.Runtime(model, state=out)):
        with pytest.raises(t3a.StoreError, match="format version 99"):
            opening()


def test_a_damaged_or_foreign_file_is_named_and_left_alone(model, out):
    execute(out, "PRAGMA application_id = 7")
    with pytest.raises(t3a.StoreError, match="did not write"):
        t3a.Runtime(model, state=out)
    (out / "results.sqlite").write_bytes(b"notes" * 999)
    with pytest.raises(t3a.StoreError, match="damaged"):
        t3a.Runtime(model, state=out)
    assert (out / "results.sqlite").read_bytes() == b"notes" * 999


def test_reading_a_wrong_folder_leaves_nothing_in_it(tmp_path):
    with pytest.raises(t3a.StoreError, match="not a results folder"):
        submit(tmp_path, Reset("gate"))
    assert not list(tmp_path.iterdir())


def test_one_writer_at_a_time(model, out):
    with t3a.Runtime(model, state=out), pytest.raises(t3a.StoreBusyError, match="write lock"):
        t3a.Runtime(model, state=out)
    t3a.Runtime(model, state=out).close()
    assert sorted(path.name for path in out.iterdir()) == ["results.sqlite", "writer.lock"]


def test_model_and_precision_are_kept(model, out, tmp_path):
    with pytest.raises(t3a.StoreError, match="another model"):
        t3a.Runtime(make_model(tmp_path / "other", seed=5), state=out)
    with pytest.raises(t3a.StoreError, match="precision fp32, not int8"):
        t3a.Runtime(model, state=out, precision="int8")
    with t3a.Runtime(model, state=out) as runtime:
        assert runtime.precision == "fp32"


def test_damaged_state_is_named_and_can_be_reset(model, out):
    execute(out, "DELETE FROM blocks")
    with t3a.Runtime(model, state=out) as runtime, pytest.raises(t3a.StoreError, match="reset"):
        runtime.stream("gate")
    submit(out, Reset("gate"))
    with t3a.Runtime(model, state=out) as runtime:
        runtime.stream("gate").classify(blend(1))
    assert [frame.seq for frame in frames_of(out)] == [0, 1]


def test_a_reader_sees_one_moment(model, out):
    with Results.open(out) as results:
        assert results.count() == 1
        with t3a.Runtime(model, state=out) as runtime:
            runtime.stream("gate").classify(blend(1))
        assert results.count() == results.camera("gate").seen == 1
    assert len(frames_of(out)) == 2


def test_one_changed_bit_of_adjuster_state_is_noticed(model, out):
    with closing(sqlite3.connect(out / "results.sqlite")) as connection, connection:
        (data,) = connection.execute("SELECT data FROM blocks WHERE array = 'offset'").fetchone()
        connection.execute("UPDATE blocks SET data = ? WHERE array = 'offset'", (bytes([data[0] ^ 1]) + data[1:],))
    with t3a.Runtime(model, state=out) as runtime, pytest.raises(t3a.StoreError, match="damaged: its checksum"):
        runtime.stream("gate")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE models SET head = substr(head, 1, 300)", "UPDATE models SET head = zeroblob(300)",
        "UPDATE models SET about = '{'", "UPDATE models SET about = '{}'", "DELETE FROM models", "DROP TABLE blocks",
        "UPDATE cameras SET settings = CAST(x'ff' AS TEXT)", "UPDATE cameras SET adjuster = 'g'",
        "UPDATE states SET layout = '[]'", "UPDATE frames SET time = 'noon'", "UPDATE frames SET top = '[1]'",
        0, 100, 5000,
    ],
)  # fmt: skip
def test_damage_is_named_and_nothing_is_overwritten(model, out, damage):
    store = out / "results.sqlite"
    execute(out, damage) if isinstance(damage, str) else store.write_bytes(store.read_bytes()[:damage])
    before = store.read_bytes()
    with pytest.raises(t3a.StoreError, match="damaged"), t3a.Runtime(model, state=out) as runtime:
        runtime.stream("gate")
        frames_of(out)
    assert store.read_bytes() == before


def test_a_store_that_has_gone_missing_is_not_begun_again(model, out):
    (out / "results.sqlite").unlink()
    (out / "predictions.csv").write_text("camera,file")
    with pytest.raises(t3a.StoreError, match="is missing"):
        t3a.Runtime(model, state=out)


FULL = """
import pathlib, resource, signal, sys
from t3a.store import Results, database, locks
from t3a.store.results import back_up
from t3a.store import database
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
limits, connect = resource.getrlimit(resource.RLIMIT_FSIZE), database.connect
def on_a_full_disk(folder):
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    connection = connect(folder)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    return connection
database.connect = on_a_full_disk
with Results.open(sys.argv[1]) as results:
    print(results.count())
back_up(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
@pytest.mark.parametrize("killed", [False, True])
def test_with_no_byte_free_a_folder_is_read_and_backed_up(model, out, tmp_path, killed):
    with t3a.Runtime(model, state=out) as runtime:
        runtime.stream("gate").classify(blend(1))
        runtime._pipeline.cameras.commit()
        left = shutil.copytree(out, tmp_path / "killed", ignore=shutil.ignore_patterns("*-shm"))
    command = [sys.executable, "-c", FULL, left if killed else out, tmp_path / "copy"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "2\n"
    assert frames_of(tmp_path / "copy") == frames_of(out)


def test_a_network_share_is_named_as_such():
    class Share(PureWindowsPath):
        def absolute(self):
            return self

    with pytest.raises(t3a.StoreError, match="need a local disk"):
        database.connect(Share(r"\\server\share\results"))
    database.check_local(Share(r"C:\results"))
    database.check_local(Share(r"\\?\C:\results"))


@pytest.mark.skipif(sys.platform == "win32", reason="there SQLite's own lock times out")
def test_a_suspended_transaction_is_not_waited_for_for_ever(model, out, monkeypatch):
    monkeypatch.setattr(locks, "BUSY_SECONDS", 0.05)
    with t3a.Runtime(model, state=out) as runtime:
        gate = runtime.stream("gate")
        with locks.only_transaction(out / "results.sqlite-wal"), pytest.raises(t3a.StoreBusyError, match="suspended"):
            gate.freeze()
        gate.freeze()
