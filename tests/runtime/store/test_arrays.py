import numpy as np

from t3a.store.arrays import BLOCK, load_state, save_state
from t3a.store.writer import Writer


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
            save_state(writer.connection, "gate", arrays, saved)
        saved = load_state(writer.connection, "gate")
        assert {name: (a.dtype, a.shape, a.tobytes()) for name, a in saved.items()} == {
            name: (a.dtype, a.shape, a.tobytes()) for name, a in arrays.items()
        }
    writer.close()


def test_only_the_blocks_that_changed_are_written(tmp_path):
    writer, before = Writer(tmp_path), {"supports": np.zeros(50 * BLOCK, np.uint8), "sums": np.ones(10)}
    after = {name: array.copy() for name, array in before.items()}
    after["supports"][[7 * BLOCK, 30 * BLOCK]] = 1
    save_state(writer.connection, "gate", before, None)
    written = writer.connection.total_changes
    save_state(writer.connection, "gate", after, before)
    assert writer.connection.total_changes - written == 3  # and the checksum
    writer.close()
