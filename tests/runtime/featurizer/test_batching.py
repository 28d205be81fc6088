"""The accelerator's path (padding, IO binding, one inference thread), run on the CPU provider."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from t3a.errors import DeviceError
from t3a.featurizer.batching import BATCH_SIZES, Batcher
from t3a.featurizer.session import FrameByFrame, open_session
from tests.models import make_graph

PIXELS = np.random.default_rng(0).integers(0, 256, (75, 8, 12, 3), dtype=np.uint8)


class Watched:
    """A real session that notes each run, and can be held up or made to fail."""

    def __init__(self):
        self.real = open_session(make_graph("fp32", (8, 12), 16, seed=0).SerializeToString())
        self.runs, self.failure = [], None
        self.entered, self.open = threading.Event(), threading.Event()
        self.open.set()

    def __getattr__(self, name):
        return getattr(self.real, name)

    def run_with_iobinding(self, binding):
        self.entered.set()
        assert self.open.wait(60)
        if self.failure:
            raise self.failure
        self.real.run_with_iobinding(binding)
        self.runs.append((threading.current_thread().name, binding.get_outputs()[0].shape()[0]))


@pytest.fixture
def parts():
    session = Watched()
    batcher = Batcher(session, (8, 12), 16)
    yield session, batcher, FrameByFrame(session.real, 16)(PIXELS)
    session.open.set()
    batcher.close()


def test_padding_never_shows_and_answers_are_copies(parts):
    session, batcher, expected = parts
    answers = {count: batcher(PIXELS[-count:]) for count in (75, 1, 2, 3, 4, 5, 17, 32, 33)}
    for count, features in answers.items():
        np.testing.assert_array_equal(features, expected[-count:])
    assert set(session.runs) == {("t3a-inference", size) for size in BATCH_SIZES}


def test_frames_of_many_callers_share_a_batch(parts):
    session, batcher, expected = parts
    for reset in (session.runs.clear, session.open.clear, session.entered.clear):
        reset()
    with ThreadPoolExecutor(11) as pool:
        answers = [pool.submit(batcher, PIXELS[:1])]
        assert session.entered.wait(60)
        answers += [pool.submit(batcher, PIXELS[row : row + 1]) for row in range(1, 11)]
        while len(batcher._waiting) < 10:
            session.open.wait(0.001)
        session.open.set()
    np.testing.assert_array_equal(np.concatenate([answer.result() for answer in answers]), expected[:11])
    assert [size for _, size in session.runs] == [1, 16]


def test_a_failure_reaches_its_caller_and_the_next_batch_runs(parts):
    session, batcher, expected = parts
    session.failure = MemoryError("the device is full")
    with pytest.raises(MemoryError):
        batcher(PIXELS[:3])
    session.failure = None
    np.testing.assert_array_equal(batcher(PIXELS[:3]), expected[:3])
    batcher.close()
    with pytest.raises(DeviceError, match="closed"):
        batcher(PIXELS[:1])
