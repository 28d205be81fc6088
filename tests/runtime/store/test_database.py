import sqlite3
from contextlib import closing

import pytest

import t3a
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import Reset
from t3a.store import Results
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
