import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import t3a
from t3a.adjusters.softmax import softmax
from t3a.base.errors import InputError
from t3a.model.featurizer.session import open_session
from t3a_export.exporting import export_model
from t3a_export.foreign.facts import Facts
from tests.models import picture_of

RNG = np.random.default_rng(0)
# Six features: each colour, twice. The head calls red pictures empty, green ones deer and blue ones fox.
STEM = (np.tile(np.eye(3), (2, 1)) + RNG.normal(0, 0.05, (6, 3))).astype("f")
WEIGHT, BIAS = (np.tile(np.eye(3), 2) + RNG.normal(0, 0.05, (3, 6))).astype("f"), np.float32([0.1, -0.2, 0.05])
FACTS = Facts(classes="empty, deer, fox", mean=(0.4, 0.5, 0.3), std=(0.2, 0.25, 0.3), resize="stretch")
POOLED = [("GlobalAveragePool", []), ("Flatten", [])]
HEADS = {
    "gemm": [*POOLED, ("Gemm", [WEIGHT, BIAS], {"transB": 1})],
    "scaled gemm": [*POOLED, ("Gemm", [WEIGHT.T / 2, BIAS / 4], {"alpha": 2.0, "beta": 4.0}), ("LogSoftmax", [])],
    "matmul": [POOLED[0], ("Reshape", [np.int64([1, -1])]), ("MatMul", [WEIGHT.T]), ("Add", [BIAS]), ("Softmax", [])],
    "temperature": [*POOLED, ("MatMul", [2 * WEIGHT.T]), ("Add", [2 * BIAS]), ("Div", [np.float32(2)])],
    "conv": [POOLED[0], ("Conv", [WEIGHT[..., None, None], BIAS]), ("Flatten", []), ("Softmax", [])],
    "conv, then pooling": [("Conv", [WEIGHT[..., None, None], BIAS]), *POOLED],
}


def classifier(
    folder, head, *, shape=(1, 3, 16, 16), before=(), opset=13, kind=TensorProto.FLOAT, stem=STEM, notes=None
):
    nodes, constants, tensor = [], [], "pixels"  # one of our own names, which must not clash
    for at, (operator, values, *options) in enumerate(
        [*before, ("Conv", [stem[..., None, None]]), ("Relu", []), *head]
    ):
        constants += [numpy_helper.from_array(np.asarray(value), f"c{at}.{n}") for n, value in enumerate(values)]
        inputs = [tensor, *(f"c{at}.{n}" for n in range(len(values)))]
        nodes.append(helper.make_node(operator, inputs, [tensor := f"t{at}"], **(options or [{}])[0]))
    ends = ([helper.make_tensor_value_info(*end)] for end in (("pixels", kind, shape), (tensor, 1, None)))
    model = helper.make_model(helper.make_graph(nodes, "net", *ends, constants), ir_version=8)
    model.opset_import[0].version = opset
    helper.set_model_props(model, notes or {})
    onnx.save(model, folder / "net.onnx")
    return folder / "net.onnx"


def check(model, *, mean=FACTS.mean, std=FACTS.std, batch=3):
    """Featurizer plus head give the logits that NumPy works out from the weights."""
    pixels = RNG.integers(0, 256, (batch, 16, 16, 3), dtype=np.uint8)
    expected = ((pixels / 255 - mean) / std @ STEM.T).clip(0).mean((1, 2)) @ WEIGHT.T + BIAS
    (features,) = open_session(model.graph("fp32")).run(None, {"pixels": pixels})
    np.testing.assert_allclose(model.head.logits(features), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("opset", [9, 21])
@pytest.mark.parametrize("head", HEADS)
def test_each_kind_of_head_splits_and_takes_any_batch(head, opset, tmp_path):
    model = export_model(classifier(tmp_path, HEADS[head], opset=opset), tmp_path / "model", facts=FACTS)
    check(model)
    assert (model.classes, list(model.manifest.variants)) == (("empty", "deer", "fox"), ["fp32"])
    assert (model.tuning.calibrated, model.tuning.max_supports) == (False, 100)


def test_nhwc_bgr_bytes_with_names_in_the_file(tmp_path):
    before = [("Cast", [], {"to": TensorProto.FLOAT}), ("Transpose", [], {"perm": [0, 3, 1, 2]})]
    options = {"shape": ("n", "h", "w", 3), "kind": TensorProto.UINT8, "notes": {"names": "{0: 'a', 1: 'b', 2: 'c'}"}}
    path = classifier(tmp_path, HEADS["gemm"], before=before, stem=STEM[:, ::-1], **options)
    model = export_model(path, tmp_path / "model", facts=Facts(size=(16, 16), bgr=True, resize="cover"))
    check(model, mean=0, std=1 / 255)
    assert (model.classes, model.fit.resize) == (("a", "b", "c"), "cover")


def test_a_graph_that_mixes_its_batch_runs_one_picture_at_a_time(tmp_path):
    head = [("ReduceMean", [], {"axes": [0, 2, 3]}), ("Flatten", []), HEADS["gemm"][-1]]
    model = export_model(classifier(tmp_path, head), tmp_path / "model", facts=FACTS)
    check(model, batch=1)
    assert open_session(model.graph("fp32")).get_inputs()[0].shape[0] == 1


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for number in range(60):
        path = folder / ("Empty", "deer", "fox")[number % 3] / f"{number}.png"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(picture_of(number % 3, seed=number)).save(path)
    return folder


def test_the_command_calibrates_a_subset_without_torch(labelled, tmp_path):
    path, out = classifier(tmp_path, HEADS["matmul"]), tmp_path / "model"
    options = "--classes empty,deer,fox --keep Fox --keep empty --mean 102/255 --std 0.2,0.25,0.3 --resize cover"
    script = "import sys; sys.modules['torch'] = sys.modules['timm'] = None; from t3a_cli.main import main; main()"
    command = [sys.executable, "-c", script, "export", path, "--out", out, "--calibrate", labelled, *options.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "labels that the model lacks: deer" in done.stderr and "mean 0.4, 0.4, 0.4" in done.stdout
    with t3a.Runtime(out, device="cpu") as runtime:
        seen, model = runtime.stream("gate").classify(picture_of(2, seed=99)), runtime._pipeline.model
        assert (runtime.precision, seen.label, list(seen.probabilities)) == ("int8", "fox", ["empty", "fox"])
    assert model.tuning.calibrated and model.head.source.counts.tolist() == [20, 20]
    assert model.arrays("source.npz")["validation"].sum() == 20
    np.testing.assert_array_equal(model.head.weight, WEIGHT[[0, 2]])


def test_a_class_is_kept_by_one_of_its_synonyms(tmp_path):
    path, facts = classifier(tmp_path, HEADS["gemm"]), replace(FACTS, classes='["a, b", "b, c", "red fox, Vulpes"]')
    assert export_model(path, tmp_path / "model", facts=facts, keep=["red fox", "a"]).classes == ("a", "red fox")
    for keep, message in ((["a", "b"], "no class 'b'"), (["a"], "at least two")):
        with pytest.raises(InputError, match=message):
            export_model(path, tmp_path / "model", facts=facts, keep=keep)


def test_the_runtime_crops_as_the_model_asks(tmp_path):
    export_model(classifier(tmp_path, HEADS["gemm"]), tmp_path / "model", facts=replace(FACTS, resize="cover"))
    frame = np.zeros((16, 80, 3), np.uint8)
    frame[..., 0], frame[:, 28:52] = 255, (0, 0, 255)
    logits = ((np.array([0, 0, 1]) - FACTS.mean) / FACTS.std @ STEM.T).clip(0) @ WEIGHT.T + BIAS
    with t3a.Runtime(tmp_path / "model") as runtime:
        assert runtime.stream("gate").classify(frame).source_confidence == pytest.approx(softmax(logits)[2], abs=1e-3)


@pytest.mark.parametrize(
    ("head", "options", "changes", "message"),
    [
        ([*HEADS["gemm"], ("Sigmoid", [])], {}, {}, "comes from a Sigmoid"),
        ([("Conv", [WEIGHT[..., None, None]]), ("Relu", []), *POOLED], {}, {}, "comes from a Relu"),
        ([("Conv", [WEIGHT[..., None, None]])], {}, {}, "it gives 768 values"),
        ([*HEADS["gemm"], ("Softmax", [], {"axis": 0})], {}, {}, "do not reproduce the model's outputs"),
        (HEADS["gemm"], {}, {"classes": None}, "does not name its 3 classes"),
        (HEADS["gemm"], {}, {"classes": "a,b"}, "3 outputs, but 2 class names"),
        (HEADS["gemm"], {}, {"mean": None, "resize": None}, "Give --mean.*--resize"),
        (HEADS["gemm"], {}, {"mean": (124.0,) * 3}, "scaled to 0..1"),
        (HEADS["gemm"], {}, {"resize": "pad"}, "expected one of stretch, cover"),
        (HEADS["gemm"], {}, {"size": (8, 8)}, "takes only 16 x 16"),
        (HEADS["gemm"], {}, {"architecture": "resnet18"}, "does not apply to an ONNX file"),
        (HEADS["gemm"], {"shape": ("n", 3, "h", "w")}, {}, "Give --size"),
        (HEADS["gemm"], {"shape": ("n", "c", "h", "w")}, {}, "Give --layout"),
        (HEADS["gemm"], {"shape": (1, 1, 16, 16)}, {}, "expected RGB pictures"),
    ],
)
def test_nothing_is_guessed_and_failures_say_why(head, options, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export_model(classifier(tmp_path, head, **options), tmp_path / "model", facts=replace(FACTS, **changes))
    assert [path.name for path in tmp_path.iterdir()] == ["net.onnx"]


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_a_file_that_is_no_model(content, tmp_path):
    (tmp_path / "net.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"net\.onnx (cannot be read|holds no graph)"):
        export_model(tmp_path / "net.onnx", tmp_path / "model", facts=FACTS)
