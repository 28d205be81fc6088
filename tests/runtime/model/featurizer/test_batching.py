"""The accelerator's path (padding, IO binding, one inference thread), run on the CPU provider."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from t3a.base.errors import DeviceError
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.featurizer.batching import BATCH_SIZES, Batcher
from t3a.model.featurizer.installation import CPU, CUDA
from t3a.model.featurizer.session import FrameByFrame, at_precision, open_session
from tests.models import make_graph

GRAPH = make_graph("fp32", (8, 12), 16, seed=0).SerializeToString()
PIXELS = np.random.default_rng(0).integers(0, 256, (75, 8, 12, 3), dtype=np.uint8)


class Watched:
    """Real sessions that note each run, and can be held up or made to fail."""

    def __init__(self):
        self.runs, self.failure, self.shapes = [], None, []
        self.entered, self.open = threading.Event(), threading.Event()
        self.open.set()

    def another(self, count):
        session = open_session(GRAPH, batch=count)
        self.shapes.append(set())
        session.run_with_iobinding = partial(self._run, session.run_with_iobinding, self.shapes[-1])
        return session

    def _run(self, run, shapes, binding):
        self.entered.set()
        assert self.open.wait(60)
        if self.failure:
            raise self.failure
        run(binding)
        shapes.add(binding.get_outputs()[0].shape()[0])
        self.runs.append((threading.current_thread().name, binding.get_outputs()[0].shape()[0]))


@pytest.fixture
def parts():
    session = Watched()
    batcher = Batcher(session.another, (8, 12), 16)
    yield session, batcher, FrameByFrame(open_session(GRAPH), 16)(PIXELS)
    session.open.set()
    batcher.close()


def test_padding_never_shows_and_answers_are_copies(parts):
    session, batcher, expected = parts
    answers = {count: batcher(PIXELS[-count:]) for count in (75, 1, 2, 3, 8, 9, 17, 32, 33)}
    for count, features in answers.items():
        np.testing.assert_array_equal(features, expected[-count:])
    assert set(session.runs) == {("t3a-inference", size) for size in BATCH_SIZES}


def test_no_session_meets_a_second_shape(parts):
    session, batcher, _ = parts
    for count in np.random.default_rng(0).integers(1, 76, 50):
        batcher(PIXELS[:count])
    assert sorted(map(list, session.shapes)) == [[size] for size in BATCH_SIZES]


def test_an_accelerator_gets_the_answers_of_the_cpu(model, monkeypatch):
    model = Model.open(model)
    pixels = np.random.default_rng(0).integers(0, 256, (41, *model.size, 3), dtype=np.uint8)
    expected = Featurizer(model, device="cpu", precision="fp32")(pixels)
    monkeypatch.setattr("t3a.model.featurizer.featurizer.device_of", lambda provider: "cuda")
    with Featurizer(model, providers=[CPU], precision="fp32") as batched:
        assert "t3a-inference" in {thread.name for thread in threading.enumerate()}
        np.testing.assert_array_equal(batched(pixels), expected)


def test_a_graph_that_takes_no_batches_runs_frame_by_frame():
    graph = make_graph("fp32", (8, 12), 16, seed=0)
    graph.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    with closing(Batcher(lambda count: open_session(graph.SerializeToString(), batch=count), (8, 12), 16)) as batcher:
        assert batcher.sizes == (1,)
        np.testing.assert_array_equal(batcher(PIXELS[:9]), FrameByFrame(open_session(GRAPH), 16)(PIXELS[:9]))


def test_tf32_is_off_only_at_fp32_and_a_users_choice_stands():
    assert at_precision([CUDA, CPU], "fp32") == {CUDA: {"use_tf32": "0"}, CPU: {}}
    assert at_precision([CUDA, CPU], "fp16") == {CUDA: {}, CPU: {}}
    own = [(CUDA, {"use_tf32": "1", "device_id": 1})]
    assert at_precision(own, "fp32") == dict(own)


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
    assert [size for _, size in session.runs] == [1, 32]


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
