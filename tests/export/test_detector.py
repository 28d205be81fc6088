"""A detector in MegaDetector v6's layout, from `t3a export --detector` to every source of frames."""

import json
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import t3a
from t3a.base.errors import InputError
from t3a.engine.observer import Observer
from t3a.media import Crop
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.sources.cards.worker import signature
from t3a_export.detector import read_detector
from t3a_export.exporting import export_model
from t3a_export.foreign.facts import Facts
from t3a_export.parity import overlaps
from tests.cards import predictions
from tests.models import scene_of

SIDE = 160
LEFT, RIGHT = (0.1, 0.2, 0.3, 0.4), (0.6, 0.5, 0.2, 0.4)


def save(path, nodes, constants, shape, output, names=None):
    tensors = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, one)] for name, one in (("x", shape), ("y", output))
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "net", *ends, tensors), opset_imports=[helper.make_opsetid("", 18)], ir_version=9
    )
    helper.set_model_props(model, {"names": names} if names else {})
    onnx.save(model, path)
    return path


def write_detector(path, names=None):
    """For each of green, red and blue, the box around the pixels of that colour. They are classes 0, 1 and 2."""
    node = helper.make_node
    ys, xs = np.mgrid[:SIDE, :SIDE].astype(np.float32)
    constants = {
        "order": [1, 0, 2], "bright": np.float32(0.7), "axes": [3, 4], "two": [2], "side": np.float32(SIDE),
        "places": np.stack([SIDE - xs, SIDE - ys, xs + 1, ys + 1, 0 * xs + 0.9]),
        "signs": np.float32([-1, -1, 1, 1, 1]), "starts": np.float32([SIDE, SIDE, 0, 0, 0]),
        "classes": np.float32([[[0], [1], [2]]]),
    }  # fmt: skip
    nodes = [
        node("Gather", ["x", "order"], ["planes"], axis=1),
        node("Greater", ["planes", "bright"], ["lit"]),
        node("Cast", ["lit"], ["mask"], to=TensorProto.FLOAT),
        node("Unsqueeze", ["mask", "two"], ["masks"]),
        node("Mul", ["masks", "places"], ["placed"]),
        node("ReduceMax", ["placed", "axes"], ["far"], keepdims=0),
        node("Mul", ["far", "signs"], ["signed"]),
        node("Add", ["signed", "starts"], ["boxes"]),
        node("Concat", ["boxes", "classes"], ["y"], axis=2),
    ]
    return save(path, nodes, constants, [1, 3, SIDE, SIDE], [1, 3, 6], names)


def write_classifier(path, names="hare,deer,fox"):
    """Red is a hare, green a deer and blue a fox."""
    nodes = [
        helper.make_node("GlobalAveragePool", ["x"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["colour"]),
        helper.make_node("Gemm", ["colour", "weight", "bias"], ["y"], transB=1),
    ]
    constants = {"weight": 40 * np.eye(3, dtype=np.float32), "bias": np.zeros(3, np.float32)}
    return save(path, nodes, constants, ["n", 3, 32, 32], ["n", 3], names)


def export(folder, detector, names="hare,deer,fox"):
    facts = Facts(mean=(0.0,) * 3, std=(1.0,) * 3, resize="stretch")
    return export_model(
        write_classifier(folder / "net.onnx", names), folder / "model", facts=facts, detector=str(detector)
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detecting")
    return export(folder, write_detector(folder / "detector.onnx")).folder


def found(folder, frame, **options):
    with Featurizer(model := Model.open(folder)) as featurizer:
        return Observer(model, featurizer).observe(frame, **options).detections


@pytest.mark.parametrize("size", [(240, 320), (900, 400)])
@pytest.mark.parametrize("crop", [None, Crop.parse("top=10%,left=5%")])
def test_boxes_come_back_through_the_letterbox_and_the_crop_to_where_they_are(model, size, crop):
    animal, person = found(model, scene_of(("deer", LEFT), ("empty", RIGHT), size=size), crop=crop)
    assert (animal.role, person.role, animal.score) == ("animal", "person", 0.9)
    np.testing.assert_allclose([animal.box, person.box], [LEFT, RIGHT], atol=0.03)


def test_the_files_own_class_names_decide_the_roles(tmp_path):
    model = export(tmp_path, write_detector(tmp_path / "d.onnx", "{0: 'Human', 1: 'animal', 2: 'vehicle'}"))
    assert [one.role for one in found(model.folder, scene_of(("deer", LEFT)))] == ["person"]


@pytest.mark.parametrize(
    ("threshold", "colours", "roles", "label"),
    [
        (0.85, ["empty", "deer"], ["animal"], "deer"),
        (0.85, ["deer", "fox"], ["animal", "person"], "deer"),
        (0.85, ["empty"], None, "empty"),
        (0.5, ["empty"], ["animal"], "deer"),  # a clear box stays
        (0.95, ["deer"], None, "deer"),  # a faint one is still looked at
        (0.95, [], [], "empty"),
    ],
)
def test_the_head_checks_a_doubtful_detector(tmp_path, threshold, colours, roles, label):
    """This detector calls every patch an animal, at 0.9. To the head, red is empty and blue a person."""
    folder = export(tmp_path, write_detector(tmp_path / "d.onnx", "animal,animal,animal"), "empty,deer,person").folder
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["detector"] |= {"threshold": threshold, "least": 0.1}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    boxes = found(folder, scene := scene_of(*zip(colours, (LEFT, RIGHT), strict=False)))
    assert (None if boxes is None else [one.role for one in boxes]) == roles
    with t3a.Runtime(folder) as runtime:
        assert runtime.stream("gate").classify(scene).label == label


def test_a_clusters_worker_can_sign_although_the_detector_finds_nothing_in_its_test_picture(tmp_path):
    model = export(tmp_path, write_detector(tmp_path / "d.onnx", "person,person,person"))
    with Featurizer(model) as featurizer:
        assert len({signature(model, Observer(model, featurizer)) for _ in range(2)}) == 1


def test_cards_programs_learning_and_upgrading_all_use_it(cli, model, tmp_path):
    scenes = {"deer": [("deer", LEFT)], "person": [("empty", LEFT)], "vehicle": [("fox", RIGHT)], "empty": []}
    (cards := tmp_path / "cards/gate").mkdir(parents=True)
    with t3a.Runtime(model) as runtime:
        for label, scene in scenes.items():
            assert runtime.stream("gate").classify(scene_of(*scene)).label == label
            Image.fromarray(scene_of(*scene)).save(cards / f"{label}.png")
    results = tmp_path / "results"
    plain = export_model(
        model.parent / "net.onnx", tmp_path / "plain", facts=Facts(mean=(0.0,) * 3, std=(1.0,) * 3, resize="stretch")
    )
    cli("run", plain.folder, cards.parent, "--out", results)
    cli("upgrade", results, model, "--reclassify")
    cli("run", model, cards.parent, "--out", results)
    rows = {row["label"]: row for row in predictions(results)}
    assert {label: row["file"] for label, row in rows.items()} == {label: f"gate/{label}.png" for label in scenes}

    cli("correct", results, rows["deer"]["id"], "fox")
    cli("learn", model, results, "--out", tmp_path / "learned", "--force")
    assert found(tmp_path / "learned", scene_of(("empty", LEFT)))[0].role == "person"


def test_what_is_no_such_detector_is_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("hello, this is no graph")
    for path, message in {
        tmp_path / "none.onnx": "does not exist",
        tmp_path / "text.onnx": "not an ONNX model",
        write_classifier(tmp_path / "net.onnx", None): "expected an end-to-end detector",
        write_detector(tmp_path / "coco.onnx", "person,bench,cat"): "has the class 'bench'",
    }.items():
        with pytest.raises(InputError, match=message):
            read_detector(str(path), None)


@pytest.mark.skipif(not os.environ.get("T3A_TEST_TEACHERS"), reason="downloads DETR; set T3A_TEST_TEACHERS=1 to run it")
def test_a_real_detector_in_that_layout_finds_a_real_animal(test_data, tmp_path):
    import torch
    import transformers

    detr, side = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval(), 384

    class EndToEnd(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.detr = detr

        def forward(self, images):
            seen = self.detr((images - 0.45) / 0.225)
            odds, (centres, sides) = seen.logits.softmax(2), (side * seen.pred_boxes).split(2, 2)
            scores, roles = torch.stack([odds[..., 16:26].sum(2), odds[..., 1], odds[..., 2:10].sum(2)], 2).max(2)
            return torch.cat([centres - sides / 2, centres + sides / 2, scores[..., None], roles[..., None].float()], 2)

    torch.onnx.export(EndToEnd().eval(), (torch.zeros(1, 3, side, side),), tmp_path / "detr.onnx", verbose=False)
    model = export(tmp_path, tmp_path / "detr.onnx")
    best = found(model.folder, test_data / "night-sites/site035/59f12992.jpg")[0]
    assert best.role == "animal" and best.score > 0.5
    drawn = 0.1354, 0.0214, 0.4479, 0.7429  # by people
    assert overlaps(np.array([best.box]), np.array([drawn])) > 0.7
