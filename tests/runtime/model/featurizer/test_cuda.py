"""The aids of T3A_CUDA, as far as a CPU can follow them: it stands in for the GPU, and a C file for the driver."""

import ctypes
import shutil
import subprocess
import sys

import numpy as np
import pytest

from t3a.base.errors import DeviceError, InputError
from t3a.model import Model
from t3a.model.featurizer import Featurizer, cuda, installation
from t3a.model.featurizer.batching import BATCH_SIZES
from t3a.model.featurizer.installation import CPU, CUDA, TENSORRT
from t3a.model.featurizer.session import open_session

# As the real one, it wants the primary context to be current, and whole 64-bit addresses.
DRIVER = """
#include <stddef.h>
int retained, refusal; size_t locked; static void *current, *start;
int cuInit(unsigned flags) { return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 40 + ordinal; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &retained; retained++; return device != 40; }
int cuDevicePrimaryCtxRelease_v2(int device) { retained -= device == 40; return 0; }
int cuCtxPushCurrent_v2(void *context) { if (current) return 1; current = context; return 0; }
int cuCtxPopCurrent_v2(void **context) { *context = current; current = 0; return 0; }
int cuMemHostRegister_v2(char *address, size_t size, unsigned flags) {
    if (current != &retained) return 201;
    if (refusal || (size_t)address % 4096) return 2;
    start = address; locked = size; address[size - 1] = 0;
    return 0;
}
int cuMemHostUnregister(void *address) { if (current == &retained && address == start) locked = 0; return 0; }
"""
PIXELS = np.random.default_rng(0).integers(0, 256, (41, 32, 32, 3), dtype=np.uint8)


@pytest.fixture
def start(model, monkeypatch, tmp_path):
    """Starts the CPU provider on CUDA's path, checks its answers, and returns the featurizer."""
    expected = Featurizer(Model.open(model), device="cpu", precision="fp16")(PIXELS)
    monkeypatch.setattr("t3a.model.featurizer.featurizer.device_of", lambda provider: "cuda")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def started(aids):
        monkeypatch.setenv("T3A_CUDA", aids)
        featurizer = Featurizer(Model.open(model), providers=[CPU])
        np.testing.assert_array_equal(featurizer(PIXELS), expected)
        return featurizer

    return started


def replace_sessions(monkeypatch, change=lambda session, providers: None):
    """Every list of providers starts, on the CPU. Returns the (providers, batch) that were asked for."""
    asked = []

    def opened(graph, providers, batch):
        asked.append((dict(providers), batch))
        change(session := open_session(graph, batch=batch), dict(providers))
        return session

    monkeypatch.setattr(cuda, "open_session", opened)
    return asked


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it compiles a stand-in for libcuda")
def test_the_staging_buffer_is_pinned_until_the_end_or_else_left_as_it_is(start, monkeypatch, tmp_path, caplog):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "driver.so"], input=DRIVER, text=True)
    driver = ctypes.CDLL(str(tmp_path / "driver.so"))
    monkeypatch.setattr(installation, "load_driver", lambda: driver)
    locked, retained = ctypes.c_size_t.in_dll(driver, "locked"), ctypes.c_int.in_dll(driver, "retained")
    with start("pinned") as featurizer:
        assert featurizer.description == "fp16 on cuda with pinned"
        assert (locked.value, retained.value) == (max(BATCH_SIZES) * PIXELS[0].nbytes, 1)
    assert (locked.value, retained.value, caplog.text) == (0, 0, "")
    ctypes.c_int.in_dll(driver, "refusal").value = 1
    with start("pinned") as featurizer:
        assert (featurizer.aids, retained.value) == ((), 0)
    assert "cuMemHostRegister_v2 failed with CUDA's error 2" in caplog.text


@pytest.mark.skipif(installation.load_driver() is not None, reason="there is a driver here")
def test_aids_that_are_not_installed_are_left_out_with_a_warning(start, caplog, tmp_path):
    with start("TensorRT, pinned") as featurizer:
        assert featurizer.description == "fp16 on cuda"
    assert "does not work with tensorrt" in caplog.text and "no NVIDIA driver" in caplog.text


def test_no_aid_is_used_unasked_and_a_wrong_name_is_refused(start, monkeypatch):
    asked = replace_sessions(monkeypatch)
    start("").close()
    assert [providers for providers, _ in asked] == [{CPU: {}}] * len(BATCH_SIZES)
    with pytest.raises(InputError, match="'graph'; expected any of pinned, graphs, tensorrt"):
        start("graph")


def test_a_graph_that_replays_an_old_answer_at_one_size_is_given_up(start, monkeypatch, caplog):
    def go_stale(session, providers):
        if "enable_cuda_graph" in providers.get(CUDA, {}) and session.get_inputs()[0].shape[0] == 8:
            runs = [session.run_with_iobinding]
            session.run_with_iobinding = lambda binding: runs and runs.pop()(binding)

    replace_sessions(monkeypatch, go_stale)
    with start("graphs") as featurizer:
        assert featurizer.description == "fp16 on cuda"
    assert "does not work with graphs: fp16 gives wrong features" in caplog.text


def test_tensorrt_stays_where_it_cannot_capture_and_each_size_has_its_cache(start, monkeypatch, model, other):
    def refuse(session, providers):
        if "trt_cuda_graph_enable" in providers.get(TENSORRT, {}):
            raise DeviceError("not every node is on TensorRT")

    asked = replace_sessions(monkeypatch, refuse)
    with start("graphs,tensorrt") as featurizer:
        assert featurizer.aids == ("tensorrt",)
    cache = cuda.engine_cache(Model.open(model), "fp16")
    paths = {batch: providers[TENSORRT]["trt_engine_cache_path"] for providers, batch in asked[1:]}
    assert paths == {count: str(cache / str(count)) for count in BATCH_SIZES}
    assert cache != cuda.engine_cache(Model.open(other), "fp16")  # whose nodes have the same names


def test_the_options_that_onnxruntime_gets(tmp_path):
    assert cuda.with_aids([CUDA, CPU], "fp32", graphs=True, cache=None) == [
        (CUDA, {"enable_cuda_graph": "1", "use_tf32": "0"}),
        (CPU, {}),
    ]
    first, *rest = cuda.with_aids([(CUDA, {"device_id": 1}), CPU], "fp16", graphs=True, cache=tmp_path)
    switches = dict.fromkeys(("trt_fp16_enable", "trt_engine_cache_enable", "trt_cuda_graph_enable"), "True")
    assert first == (TENSORRT, switches | {"device_id": "1", "trt_engine_cache_path": str(tmp_path)})
    assert rest == [(CUDA, {"device_id": 1}), (CPU, {})]
