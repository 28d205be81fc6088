import io
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, tzinfo

import numpy as np
import pytest
from PIL import Image

import t3a
from t3a.engine.cameras import cache as roster
from t3a.engine.cameras import model_change as carrying
from t3a.store import Results
from tests.cards import blend, frames_of
from tests.models import picture_of

FRAMES = [blend(seed) for seed in range(40)]
ADJUSTERS = ["guarded", "t3a", "none"]


class NotATime(datetime):
    """As pandas.NaT is."""

    def timetuple(self):
        raise ValueError("NaTType does not support timetuple")

    timestamp = timetuple


def answers(stream, frames=FRAMES):
    return [stream.classify(frame).probabilities for frame in frames]


def alone(model, adjuster="guarded", frames=FRAMES):
    with t3a.Runtime(model) as runtime:
        return answers(runtime.stream("gate", adjuster=adjuster), frames)


def test_a_prediction(model):
    with t3a.Runtime(model) as runtime:
        seen = runtime.stream("gate").classify(picture_of("fox"), time=datetime(2024, 5, 4))
    assert (seen.camera, seen.label, seen.source_label, seen.uncertain) == ("gate", "fox", "fox", False)
    assert seen.time == datetime(2024, 5, 4)
    assert tuple(seen.probabilities) == runtime.classes
    assert sum(seen.probabilities.values()) == pytest.approx(1)
    assert seen.confidence == seen.probabilities["fox"] > 0.9


def test_every_kind_of_frame_gives_one_answer(model, tmp_path):
    pixels, file = FRAMES[0], io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    path = tmp_path / "北 門.png"
    path.write_bytes(file.getvalue())
    with t3a.Runtime(model) as runtime:
        gate = runtime.stream("gate", adjuster="none")
        expected = gate.classify(pixels[..., ::-1], color="bgr").probabilities
        assert answers(gate, [pixels, Image.fromarray(pixels), file.getvalue(), path, str(path)]) == [expected] * 5


def test_below_min_confidence_is_uncertain_and_keeps_its_guess(model):
    with t3a.Runtime(model) as runtime:
        seen = [runtime.stream("gate", adjuster="none", min_confidence=0.9).classify(frame) for frame in FRAMES]
    assert [one.probabilities for one in seen] == alone(model, "none")
    assert {one.uncertain for one in seen} == {True, False}
    for one in seen:
        assert (one.uncertain, one.label) == (one.confidence < 0.9, max(one.probabilities, key=one.probabilities.get))


@pytest.mark.parametrize("adjuster", ADJUSTERS)
@pytest.mark.parametrize("batch", [1, 7, 80])
def test_other_cameras_and_batching_change_no_answer(model, adjuster, batch):
    with t3a.Runtime(model, threads=1) as runtime:
        gate, barn = (runtime.stream(name, adjuster=adjuster) for name in ("gate", "barn"))
        items = [item for pair in zip(FRAMES, FRAMES[::-1]) for item in zip((gate, barn), pair)]  # noqa: B905
        seen = [one for at in range(0, 80, batch) for one in runtime.classify_many(items[at : at + batch])]
    assert [one.probabilities for one in seen[::2]] == alone(model, adjuster)
    assert [one.probabilities for one in seen[1::2]] == alone(model, adjuster, FRAMES[::-1])


@pytest.mark.parametrize("adjuster", ADJUSTERS)
def test_restarts_change_no_answer(model, adjuster, tmp_path):
    seen = []
    for at in range(0, 40, 9):
        with t3a.Runtime(model, state=tmp_path) as runtime:
            seen += answers(runtime.stream("gate", adjuster=None if at else adjuster), FRAMES[at : at + 9])
    assert seen == alone(model, adjuster)
    assert (seen == alone(model, "none")) == (adjuster == "none")
    assert [row.confidence for row in frames_of(tmp_path)] == [max(one.values()) for one in seen]


def test_cameras_are_unloaded_to_bound_memory_and_change_no_answer(model, tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "LOADED_BYTES", 200_000)
    monkeypatch.setattr(roster, "MOST_MEMORY", 0)
    with t3a.Runtime(model, state=tmp_path) as runtime:
        streams, seen = [runtime.stream(f"camera {number}") for number in range(20)], []
        for frame in FRAMES[:6]:
            seen.append([stream.classify(frame).probabilities for stream in streams])
            assert len(runtime._pipeline.cameras._cache.loaded) <= 8
    assert seen == [[one] * 20 for one in alone(model)[:6]]


def test_room_grows_for_cameras_that_keep_coming_back_and_for_no_others(model, tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "LOADED_BYTES", 200_000)
    monkeypatch.setattr(roster, "usable_memory", lambda: 1 << 30)
    with t3a.Runtime(model, state=tmp_path) as runtime:
        streams, loaded = [runtime.stream(f"camera {number}") for number in range(20)], []
        for frame in FRAMES[:4]:
            for stream in streams:
                stream.classify(frame)
            runtime._pipeline.cameras.commit()
            loaded.append(len(runtime._pipeline.cameras._cache.loaded))
    assert loaded[0] <= 3 and loaded[-1] == 20


def test_the_byte_budget_lowers_m_once_and_says_so(model, tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch, t3a.Runtime(model, state=tmp_path) as runtime:
        patch.setattr(carrying, "SUPPORT_BYTES", 3 * 16 * 4 * 5)
        runtime.stream("gate", adjuster="t3a")
    with t3a.Runtime(model, state=tmp_path) as runtime:
        answers(runtime.stream("gate"))
    assert caplog.text.count("keeps 5 supports a class instead of 100") == 1
    with Results.open(tmp_path) as results:
        assert max(results.camera("gate").supports) <= results.camera("gate").max_supports == 5


def test_many_threads(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime, ThreadPoolExecutor(6) as pool:
        own = pool.map(lambda name: answers(runtime.stream(name)), "abc")
        shared = pool.map(lambda frame: runtime.stream("shared").classify(frame).id, FRAMES)
        assert list(own) == [alone(model)] * 3
        ids = set(shared)
    assert ids == {row.id for row in frames_of(tmp_path) if row.camera == "shared"}
    assert len(ids) == 40


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (np.zeros((8, 8, 3), np.float32), {}, "float32"), (np.zeros((3, 8, 8), np.uint8), {}, r"\(3, 8, 8\)"),
        (np.zeros((8, 8, 4), np.uint8), {}, "shape"), (np.zeros((0, 8, 3), np.uint8), {}, "shape"),
        (np.zeros(8, np.uint8), {}, "shape"), (None, {}, "NoneType"), ([[1]], {}, "list"), (b"", {}, "empty"),
        (b"not a picture at all", {}, "not a JPEG"), ("missing.jpg", {}, r"missing\.jpg"),
        (FRAMES[0], {"color": "hsv"}, "hsv"), (FRAMES[0], {"time": "noon"}, "noon"),
        (FRAMES[0], {"time": np.nan}, "nan"), (FRAMES[0], {"time": NotATime(1, 1, 1)}, "names a moment"),
        (FRAMES[0], {"time": datetime(2024, 5, 4, tzinfo=tzinfo())}, "names a moment"),
        (FRAMES[0], {"boxes": [(10, 20, 30, 40)]}, "shares"), (FRAMES[0], {"boxes": (0, 0, 1, 1)}, "a list of"),
        (FRAMES[0], {"boxes": [(0, 0, np.nan, 1)]}, "nan"), (FRAMES[0], {"boxes": [(0, 0, 1, 1)] * 501}, "500"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_a_bad_frame_is_named_and_changes_nothing(model, tmp_path, frame, options, message):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate")
        seen = answers(gate, FRAMES[:20])
        with pytest.raises(t3a.FrameError, match=message):
            gate.classify(frame, **options)
        assert seen + answers(gate, FRAMES[20:]) == alone(model)
    assert len(frames_of(tmp_path)) == 40


def test_one_bad_frame_or_overflow_in_a_batch_teaches_nothing(model, monkeypatch):
    with t3a.Runtime(model) as runtime:
        gate = runtime.stream("gate")
        with pytest.raises(t3a.FrameError, match="item 2"):
            runtime.classify_many([(gate, FRAMES[0]), (gate, FRAMES[1], 5.0), (gate, b"")])
        with monkeypatch.context() as patch, pytest.raises(t3a.FrameError, match="not finite"):
            patch.setattr(
                runtime._pipeline.observer, "_featurizer", lambda pixels: np.full((1, 16), np.inf, np.float32)
            )
            gate.classify(FRAMES[0])
        assert answers(gate) == alone(model)


def test_an_interrupt_inside_a_step_loses_no_answer_and_teaches_nothing(model, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate")
        seen = answers(gate, FRAMES[:20])
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(t3a.GuardedT3A, "probabilities", interrupt)
            gate.classify(FRAMES[20])
        assert seen + answers(gate, FRAMES[20:]) == alone(model)
    assert len(frames_of(tmp_path)) == 40


@pytest.mark.parametrize(
    "options",
    [{"name": ""}, {"name": "a\nb"}, {"name": 3}, {"adjuster": "tent"}, {"min_confidence": 80}, {"crop": 0.1}],
)
def test_wrong_stream_options_are_refused(model, options):
    with t3a.Runtime(model) as runtime, pytest.raises(t3a.InputError, match="expected"):
        runtime.stream(**{"name": "gate"} | options)


def test_a_camera_keeps_its_adjuster(model):
    with t3a.Runtime(model) as runtime:
        runtime.stream("gate", adjuster="t3a")
        with pytest.raises(t3a.InputError, match="has been using the adjuster 't3a'"):
            runtime.stream("gate", adjuster="guarded")


def test_without_state_nothing_is_written(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = sorted(model.iterdir())
    alone(model)
    assert (list(tmp_path.iterdir()), sorted(model.iterdir())) == ([], before)


def test_close_releases_everything(model, tmp_path):
    threads = set(threading.enumerate())
    runtime = t3a.Runtime(model, state=tmp_path)
    gate, barn = runtime.stream("gate"), runtime.stream("barn")
    runtime.classify_many([(gate, FRAMES[0]), (barn, FRAMES[0])])
    barn.close()
    with pytest.raises(t3a.InputError, match="closed"):
        barn.classify(FRAMES[0])
    runtime.close()
    runtime.close()
    for call in (lambda: gate.classify(FRAMES[0]), gate.freeze, lambda: runtime.stream("gate")):
        with pytest.raises(t3a.InputError, match="closed"):
            call()
    gate.close()
    assert set(threading.enumerate()) <= threads
    assert len(frames_of(tmp_path)) == 2


def test_a_program_that_forgets_to_close_loses_nothing(model, tmp_path):
    code = "import sys, numpy, t3a; runtime = t3a.Runtime(sys.argv[1], state=sys.argv[2]);"
    code += "runtime.stream('a').classify(numpy.eye(9, dtype='u1'))"
    subprocess.run([sys.executable, "-c", code, model, tmp_path], check=True)
    assert len(frames_of(tmp_path)) == 1


QUIET_IMPORT = """
import logging, signal, sys, threading
handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
import t3a
t3a.GuardedT3A, t3a.T3A, t3a.Head, t3a.SourceStats
assert not {"PIL", "onnxruntime", "pydantic", "cv2", "av"} & set(sys.modules)
for name in t3a.__all__:
    getattr(t3a, name)
assert threading.active_count() == 1
assert not logging.root.handlers and not logging.getLogger("t3a").handlers
assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
with t3a.Runtime(sys.argv[1]) as runtime:
    runtime.stream("gate").classify(sys.modules["numpy"].eye(9, dtype="u1"))
assert not {"torch", "av", "typer"} & set(sys.modules)
"""


def test_importing_has_no_side_effects(model):
    done = subprocess.run([sys.executable, "-c", QUIET_IMPORT, model], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
