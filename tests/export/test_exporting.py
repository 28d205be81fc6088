import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

pytest.importorskip("torch")

from t3a.base.errors import DeviceError, InputError
from t3a.data.labelled import read_labelled
from t3a.model import PRECISIONS, Model
from t3a.model.featurizer import Featurizer
from t3a_export import checkpoint, exporting, graphs
from t3a_export.exporting import export_model
from t3a_export.int8 import to_int8
from t3a_export.int8.sensitivity import Quantised
from t3a_training.config import Options
from t3a_training.trainer import train
from tests.models import picture_of

CLASSES = ("blank", "fox", "human")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Images of two cameras, and a run that has learned their three colours."""
    site = tmp_path_factory.mktemp("site")
    for number in range(150):
        path = site / "images" / f"camera{number % 2}" / CLASSES[number % 3] / f"{number:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture_of(number % 3, seed=number)).save(path)
    options = Options(backbone="test_resnet", pretrained=False, image_size=32, steps=40, batch_size=6, augment=False)
    train(read_labelled([site / "images"]), site / "run", options, device="cpu")
    return site


@pytest.fixture(scope="module")
def network(site):
    """Traced once for all tests, because that takes seconds."""
    network = checkpoint.read_run(site / "run")
    backbone = network.trace(network.preprocessing.size)
    return replace(network, trace=lambda size: backbone)


@pytest.fixture
def export(site, network, tmp_path, monkeypatch):
    def call(changes=None, **options):
        monkeypatch.setattr(checkpoint, "read_run", lambda folder: replace(network, **changes or {}))
        return export_model(site / "run", tmp_path / "model", **options)

    return call


@pytest.fixture
def moved(site, tmp_path):
    shutil.move(site / "images", tmp_path / "elsewhere")
    yield tmp_path / "elsewhere"
    shutil.move(tmp_path / "elsewhere", site / "images")


def test_the_command(site, network, cli, tmp_path):
    done = cli("export", site / "run", "--out", tmp_path / "model", "--vehicle", "Fox")
    model = Model.open(shutil.move(tmp_path / "model", tmp_path / "on-the-device"))
    assert "Classes that mean empty: blank." in done.stdout
    assert (model.roles, model.head.empty) == ({"blank": "empty", "human": "person", "fox": "vehicle"}, 0)
    assert model.tuning.calibrated and model.tuning.max_supports in (1, 5, 20, 50, 100, None)
    pixels = np.stack([picture_of(row % 3, size=(32, 32), seed=900 + row) for row in range(12)])
    for precision in PRECISIONS:
        variant, graph = model.manifest.variants[precision], onnx.load(model.graph(precision))
        assert (graph.ir_version, graph.opset_import[0].version, variant.rejected) == (9, 18, None)
        assert (variant.parity["validation_images"], variant.parity["accuracy"]) == (sum(network.held_out), 1)
        assert variant.parity["mean_cosine"] > 0.995
        assert model.head.logits(Featurizer(model, precision=precision)(pixels)).argmax(1).tolist() == [0, 1, 2] * 4
    for path in model.folder.iterdir():
        assert b"site-packages" not in path.read_bytes() and str(site).encode() not in path.read_bytes()
    assert not model.head.logits(model.arrays("probes.npz")["features"]).argmax(1).any()  # no person, no vehicle


def test_a_model_with_side_files_moves_runs_and_is_as_readable_as_any_file(export, tmp_path, monkeypatch):
    plain = export()
    pixels = np.stack([picture_of(row, size=(32, 32), seed=row) for row in range(3)])
    expected = {precision: Featurizer(plain, precision=precision)(pixels) for precision in PRECISIONS}
    monkeypatch.setattr(graphs, "LARGEST_FILE", 1000)
    model = Model.open(shutil.move(export().folder, tmp_path / "on-the-device"))
    for precision in PRECISIONS:
        name = f"featurizer.{precision}.onnx"
        assert model.manifest.variants[precision].files == (name, f"{name}.data")
        np.testing.assert_allclose(Featurizer(model, precision=precision)(pixels), expected[precision], atol=1e-5)
    (tmp_path / "any").touch()
    assert {path.stat().st_mode for path in model.folder.iterdir()} == {(tmp_path / "any").stat().st_mode}


def test_the_source_sample_keeps_order_labels_and_validation_marks(export, network):
    model = export()
    source = model.arrays("source.npz")
    assert [CLASSES[label] for label in source["labels"]] == [sample.label for sample in network.samples]
    assert source["validation"].tolist() == list(network.held_out)
    assert source["domains"].tolist() == [0] * 75 + [1] * 75
    np.testing.assert_array_equal(model.head.logits(source["features"]).argmax(1), source["labels"])
    assert export().id == model.id


def test_a_capped_sample_leaves_no_class_out(export, monkeypatch):
    monkeypatch.setattr("t3a_export.pictures.TRAINING", 1)
    monkeypatch.setattr("t3a_export.pictures.VALIDATION", 10)
    source = export().arrays("source.npz")
    assert (np.bincount(source["labels"][~source["validation"]]).tolist(), source["validation"].sum()) == ([8] * 3, 10)


def test_int8_that_loses_accuracy_is_never_picked(export, monkeypatch):
    def colour_blind(backbone, preprocessing, *rest, **options):
        return to_int8(backbone, replace(preprocessing, std=(50, 50, 50)), *rest, **options)

    monkeypatch.setattr(exporting, "to_int8", colour_blind)
    model = export()
    assert "points of accuracy" in model.manifest.variants["int8"].rejected
    assert Featurizer(model, device="cpu").precision == "fp32"


def test_moved_images(export, moved, site, tmp_path):
    with pytest.raises(InputError, match=r"not where they were.*--image-root.*--calibrate"):
        export()
    with pytest.raises(InputError, match="does not hold the source images"):
        export(image_root=site / "run")
    assert not (tmp_path / "model").exists()
    assert len(export(image_root=moved).arrays("source.npz")["labels"]) == 150
    assert export(calibrate=moved).tuning.calibrated  # its folders are named after the classes
    model = export(calibrate=moved / "camera0" / "fox")
    assert (model.tuning.calibrated, model.tuning.max_supports, model.head.source) == (False, 100, None)
    assert model.manifest.variants["int8"].parity["accuracy"] is None
    assert Featurizer(model, device="cpu").precision == "int8"


def test_an_unreadable_image_is_named_and_skipped(export, network, tmp_path, caplog):
    (tmp_path / "half.png").write_bytes(network.samples[0].path.read_bytes()[:200])
    model = export({"samples": [replace(network.samples[0], path=tmp_path / "half.png"), *network.samples[1:]]})
    assert "half.png" in caplog.text
    assert model.arrays("source.npz")["validation"].tolist() == list(network.held_out[1:])


def test_a_run_without_validation_is_uncalibrated(export):
    tuning = export({"held_out": [False] * 150}).tuning
    assert (tuning.calibrated, tuning.max_supports) == (False, 100)


def test_a_graph_that_differs_from_pytorch_fails_and_keeps_the_old_model(export, network, tmp_path):
    before = export().id
    with pytest.raises(InputError, match="does not reproduce"):
        export({"reference": lambda pixels: network.reference(pixels[..., ::-1].copy())})
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert Model.open(tmp_path / "model").id == before


def test_a_network_without_an_int8_form_still_exports(export, monkeypatch, caplog):
    monkeypatch.setattr(exporting, "to_int8", lambda *_, **__: Quantised(graphs.Graph(onnx.ModelProto(), {})))
    assert list(export().manifest.variants) == ["fp32", "fp16"]
    assert "no int8 form" in caplog.text
    with pytest.raises(InputError, match="no int8 form"):
        export(precisions=["int8"])


def test_only_the_named_precisions_are_written_and_the_featurizer_is_the_same(export):
    exact = export(precisions=["fp32"]).featurizer_id
    model = export(precisions=["int8"])
    assert [path.name for path in model.folder.glob("featurizer.*")] == ["featurizer.int8.onnx"]
    assert (list(model.manifest.variants), model.featurizer_id) == (["int8"], exact)
    assert len(model.arrays("source.npz")["labels"]) == 150
    assert Featurizer(model).precision == "int8"
    with pytest.raises(DeviceError, match="has only int8, which runs on the CPU"):
        Featurizer(model, device="cuda")
    with pytest.raises(InputError, match="'int4'; expected"):
        export(precisions=["int8", "int4"])
    with pytest.raises(InputError, match="fp16 needs real pictures"):
        export({"samples": [], "held_out": []}, precisions=["fp16"])


def test_wrong_folders(site, export, tmp_path):
    with pytest.raises(InputError, match="not part of a model"):
        export_model(site / "run", site / "run")
    with pytest.raises(InputError, match=r"has no run\.json"):
        export_model(site / "images", tmp_path / "model")
    with pytest.raises(InputError, match="no readable image"):
        export(calibrate=site / "run")
