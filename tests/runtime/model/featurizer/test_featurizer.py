import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest

from t3a.base.errors import DeviceError, FrameError, InputError
from t3a.model import PRECISIONS, Model
from t3a.model.featurizer import Featurizer
from t3a.model.featurizer.installation import CPU, CUDA, cuda_driver, import_onnxruntime
from t3a.model.writing import seal
from tests.models import make_graph, make_model, picture_of

HAS_GPU = CUDA in import_onnxruntime().get_available_providers() and bool(cuda_driver())
LABELS = np.arange(41) % 3
PIXELS = np.stack([picture_of(label, size=(32, 32), seed=100 + row) for row, label in enumerate(LABELS)])


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Model.open(make_model(tmp_path_factory.mktemp("small") / "model"))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_same_bits_whatever_the_batch_and_threads(small, precision):
    whole = Featurizer(small, device="cpu", precision=precision, threads=2)(PIXELS)
    single = Featurizer(small, device="cpu", precision=precision, threads=1)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(single, np.split(PIXELS, [1, 1, 4, 20, 21])))
    assert whole.dtype == np.float32
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    np.testing.assert_array_equal(small.head.logits(whole).argmax(1), LABELS)


def test_auto_takes_int8_on_a_cpu_unless_export_rejected_it(small, tmp_path, caplog):
    assert Featurizer(small, device="cpu").description == "int8 on cpu"
    rejected = Model.open(make_model(tmp_path / "model", rejected=["int8"]))
    assert Featurizer(rejected, device="cpu").description.startswith("fp32 on cpu (not int8, because it lost accuracy")
    assert Featurizer(rejected, device="cpu", precision="int8").precision == "int8"
    assert "lost accuracy" in caplog.text


def test_probes_catch_a_variant_that_computes_something_else_here(tmp_path):
    folder = make_model(tmp_path / "model")
    manifest = Model.open(folder).manifest
    onnx.save(make_graph("int8", (32, 32), 16, seed=5), folder / "featurizer.int8.onnx")
    (folder / "manifest.json").unlink()
    seal(folder, manifest, {})
    model = Model.open(folder)
    assert "fp32 on cpu (not int8, because it failed its check" in Featurizer(model, device="cpu").description
    with pytest.raises(DeviceError, match="int8 gives wrong features"):
        Featurizer(model, precision="int8")


def test_a_precision_that_the_model_lacks(small):
    model = replace(small, manifest=replace(small.manifest, variants={"fp32": small.manifest.variants["fp32"]}))
    assert Featurizer(model).precision == "fp32"
    with pytest.raises(DeviceError, match="no int8 featurizer"):
        Featurizer(model, precision="int8")


@pytest.mark.skipif(HAS_GPU, reason="CUDA works here")
def test_cuda_is_never_silently_the_cpu(small):
    with pytest.raises(DeviceError, match=r"CUDA does not work.*(pip uninstall|driver).*--device cpu"):
        Featurizer(small, device="cuda")
    with pytest.raises(DeviceError, match=CUDA):
        Featurizer(small, providers=[CUDA, CPU])
    assert Featurizer(small).device == "cpu"


@pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU and onnxruntime-gpu")
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("auto", 2e-2)])
def test_cuda_agrees_with_the_cpu(small, precision, tolerance):
    with Featurizer(small, device="cuda", precision=precision) as featurizer:
        assert featurizer.description == ("fp16 on cuda" if precision == "auto" else "fp32 on cuda")
        expected = Featurizer(small, device="cpu", precision="fp32")(PIXELS)
        np.testing.assert_allclose(featurizer(PIXELS), expected, atol=tolerance)


def test_own_providers_pass_through(small):
    assert Featurizer(small, providers=[(CPU, {})]).description == "int8 on cpu"


@pytest.mark.parametrize(
    "options",
    [{"device": "gpu"}, {"precision": "int4"}, {"threads": 0}, {"providers": []}, {"providers": CPU},
     {"device": "cuda", "providers": [CPU]}],
)  # fmt: skip
def test_wrong_options(small, options):
    with pytest.raises(InputError):
        Featurizer(small, **options)


@pytest.mark.parametrize("pixels", [PIXELS[0], PIXELS[:, :16], PIXELS.astype(np.float32), PIXELS.tolist()])
def test_wrong_pixels(small, pixels):
    with pytest.raises(FrameError, match=r"uint8 array \(n, 32, 32, 3\)"):
        Featurizer(small)(pixels)


def test_threads_sleep_between_frames(tmp_path):
    model = Model.open(make_model(tmp_path / "model", size=(128, 128), features=64))
    featurizer = Featurizer(model, device="cpu", precision="fp32", threads=2)
    idle = []
    for _ in range(5):
        featurizer(picture_of(0, size=(128, 128))[None])
        before = time.process_time()
        time.sleep(0.04)
        idle.append(time.process_time() - before)
    assert np.median(idle) < 0.004  # processor time, which a busy machine only lowers


def test_closed(small):
    with Featurizer(small) as featurizer:
        pass
    with pytest.raises(DeviceError, match="closed"):
        featurizer(PIXELS)
