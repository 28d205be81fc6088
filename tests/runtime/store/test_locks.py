"""One writer and no lost rows, whatever else the writing program does."""

import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

import t3a
from tests.cards import blend, frames_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these faults are those of POSIX locks")

# Opens the store as any SQLite client would, leaves, and then tries to write.
VISITOR = """
import pathlib, sqlite3, sys
connection = sqlite3.connect(sys.argv[1] + "/results.sqlite")
print(connection.execute("SELECT count(*) FROM frames").fetchone()[0])
connection.close()
from t3a.store.writer import Writer
Writer(pathlib.Path(sys.argv[1]))
"""


def visit(folder):
    done = subprocess.run([sys.executable, "-c", VISITOR, folder], capture_output=True, text=True)
    return int(done.stdout), "StoreBusyError" in done.stderr


@pytest.mark.parametrize("mishap", ["copy", "delete the lock"])
def test_no_second_writer_gets_in_and_no_row_is_lost(model, tmp_path, mishap):
    out = tmp_path / "out"
    with t3a.Runtime(model, state=out) as runtime:
        for round in range(1, 3):
            for seed in range(20):
                runtime.stream("gate").classify(blend(seed))
            runtime._pipeline.cameras.commit()
            if mishap == "copy":
                shutil.copytree(out, tmp_path / f"copy{round}")
            else:
                (out / "writer.lock").unlink(missing_ok=True)
            assert visit(out) == (20 * round, True)
    assert visit(out) == (40, False)


def test_a_writer_of_the_first_release_is_respected(model, tmp_path):
    holder = sqlite3.connect(tmp_path / "writer.lock", isolation_level=None)
    holder.execute("BEGIN EXCLUSIVE")
    with pytest.raises(t3a.StoreBusyError):
        t3a.Runtime(model, state=tmp_path)
    holder.close()
    t3a.Runtime(model, state=tmp_path).close()


FORKS = """
import os, sys, numpy, t3a
frame = numpy.eye(9, dtype="u1")
with t3a.Runtime(sys.argv[1], state=sys.argv[2], threads=2) as runtime, runtime.stream("gate") as gate:
    gate.classify(frame)
    with runtime._pipeline.cameras.committer.writing() as writer:
        writer.connection.executescript("BEGIN IMMEDIATE; UPDATE folder SET id = 'kept'")
        if not os.fork():
            try:
                gate.classify(frame)
            except t3a.InputError as error:
                print(error)
            sys.exit()
        assert os.wait()[1] == 0
        writer.connection.execute("COMMIT")
    gate.classify(frame)
    read, write = os.pipe()
    if not os.fork():
        os.close(write)
        os.read(read, 1)
        os._exit(0)
t3a.Runtime(sys.argv[1], state=sys.argv[2]).close()
"""


def test_a_forked_child_can_neither_harm_its_parents_runtime_nor_keep_its_lock(model, tmp_path):
    done = subprocess.run([sys.executable, "-c", FORKS, model, tmp_path], capture_output=True, text=True, timeout=120)
    assert (done.returncode, "belong to the parent process" in done.stdout) == (0, True), done.stderr
    assert [frame.seq for frame in frames_of(tmp_path)] == [0, 1]


def test_a_backup_is_whole_while_frames_go_on(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path / "out") as runtime:
        gate = runtime.stream("gate")
        gate.correct([gate.classify(blend(seed)) for seed in range(20)][3], "fox")
        gate.classify(blend(20))
        runtime.backup(tmp_path / "copy")
        expected = gate.classify(blend(21))
        with pytest.raises(t3a.InputError, match="replaces nothing"):
            runtime.backup(tmp_path / "copy")
    assert os.listdir(tmp_path / "copy") == ["results.sqlite"]  # noqa: PTH208
    assert frames_of(tmp_path / "copy") == frames_of(tmp_path / "out")[:21]
    with t3a.Runtime(model, state=tmp_path / "copy") as runtime:
        assert runtime.stream("gate").classify(blend(21), time=None).probabilities == expected.probabilities


def test_a_folder_that_is_deleted_is_noticed(model, tmp_path):
    runtime = t3a.Runtime(model, state=tmp_path / "out")
    gate = runtime.stream("gate")
    seen = gate.classify(blend(0))
    shutil.rmtree(tmp_path / "out")
    for call in (lambda: gate.correct(seen, "fox"), lambda: gate.classify(blend(1)), runtime.close):
        with pytest.raises(t3a.StoreError, match="was deleted"):
            call()
    assert not (tmp_path / "out").exists()
