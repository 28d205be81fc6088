import numpy as np

from t3a.adjusters import ADJUSTERS
from t3a.store.adjuster_state import BLOCK, changes_of, load_state, save_state
from t3a.store.writer import Writer
from tests.runtime.adjusters.streams import same_state, synthetic


def test_arrays_come_back_bit_for_bit_as_they_grow_shrink_and_vanish(tmp_path):
    rng, writer, saved = np.random.default_rng(0), Writer(tmp_path), None
    pool = np.frombuffer(rng.bytes(8 * BLOCK), np.float32).copy()  # NaNs of every payload among them
    for _ in range(80):
        pool[rng.integers(len(pool))] = rng.normal()
        arrays = {
            name: pool[: 250 * rng.integers(0, 30)].reshape(-1, 10).copy() for name in "abc" if rng.random() < 0.9
        }
        arrays["version"] = np.array(rng.integers(3))
        with writer.transaction():
            save_state(writer.connection, "gate", changes_of(arrays, saved and saved.saved))
        saved = load_state(writer.connection, "gate")
        assert {name: (a.dtype, a.shape, a.tobytes()) for name, a in saved.items()} == {
            name: (a.dtype, a.shape, a.tobytes()) for name, a in arrays.items()
        }
    writer.close()


def test_only_the_blocks_that_changed_are_written(tmp_path):
    writer, before = Writer(tmp_path), {"supports": np.zeros(50 * BLOCK, np.uint8), "sums": np.ones(10)}
    after = {name: array.copy() for name, array in before.items()}
    after["supports"][[7 * BLOCK, 30 * BLOCK]] = 1
    save_state(writer.connection, "gate", first := changes_of(before, None))
    written = writer.connection.total_changes
    save_state(writer.connection, "gate", changes_of(after, first.saved))
    assert writer.connection.total_changes - written == 3  # and the checksum
    writer.close()


def test_supports_come_back_bit_for_bit_though_only_their_stamps_are_compared(tmp_path):
    head, features, _ = synthetic(frames=200)
    for name, kind in ADJUSTERS.items():
        writer, adjuster, saved = Writer(tmp_path / name), kind(head, 30), None
        for start in range(0, 200, 7):
            adjuster.step(features[start : start + 7])
            save_state(writer.connection, "gate", changes := changes_of(adjuster.state(), saved))
            saved = changes.saved if start % 2 else load_state(writer.connection, "gate").saved
            assert same_state(load_state(writer.connection, "gate"), adjuster.state())
        writer.close()
