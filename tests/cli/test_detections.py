"""A detector's boxes, from the command line and from a program."""

import json

import numpy as np
import pytest
from PIL import Image

import t3a
from t3a.store import Results
from t3a.web.report import write_report
from tests.cards import NOON, current_rows, write_clip, write_still
from tests.models import make_model, scene_of

LEFT, RIGHT = [0.05, 0.1, 0.3, 0.4], [0.6, 0.5, 0.3, 0.4]
SCENE = scene_of(("deer", LEFT), ("fox", RIGHT))
CLASSES = ("red", "deer", "fox")  # none means empty, person or vehicle


def found(box, conf, category="1", **more):
    return {"category": category, "conf": conf, "bbox": box, **more}


@pytest.fixture(params=[1, 2])
def model(request, tmp_path):
    return make_model(tmp_path / "model", CLASSES, looks=request.param)


def test_cards_are_classified_in_a_detectors_boxes(cli, model, tmp_path):
    stills = {
        "0.png": [found(LEFT, 0.6), found(RIGHT, 0.9), found(LEFT, 0.1)],
        "1.png": [found(LEFT, 0.1)],
        "2.png": [found(LEFT, 0.8, "3"), found(RIGHT, 0.7, "2")],
        "3.png": [found(LEFT, 0.5), found(RIGHT, 0.9, "2")],
    }
    (cards := tmp_path / "cards/gate").mkdir(parents=True)
    for name in (*stills, "4.png"):
        Image.fromarray(SCENE).save(cards / name)
    write_clip(cards / "5.avi", [SCENE] * 8, rate=4)
    images = [{"file": f"D:\\survey\\Gate\\{name}", "detections": boxes} for name, boxes in stills.items()]
    clip = {"frame_rate": 4, "frames_processed": [0, 2, 4, 6], "detections": [found(LEFT, 0.9, frame_number=2)]}
    (tmp_path / "md.json").write_text(json.dumps({"images": [*images, {"file": "D:\\survey\\Gate\\5.avi", **clip}]}))

    done = cli("run", model, cards.parent, "--out", out := tmp_path / "out", "--detections", tmp_path / "md.json")
    assert "name 5 files, and not 1" in done.stdout and "gate/4.png" in done.stderr
    rows = current_rows(out)
    assert rows.pop(4)["count"] == ""
    assert [(row["label"], row["source_label"], row["count"], row["animals"], row["frame"]) for row in rows] == [
        ("fox", "fox", "2", "1 fox; 1 deer", ""), ("empty", "empty", "0", "", ""), ("person", "person", "0", "", ""),
        ("deer", "deer", "1", "1 deer", ""), ("deer", "deer", "1", "1 deer", "2"), ("empty", "empty", "0", "", "4"),
    ]  # fmt: skip
    assert [float(rows[0][name]) for name in ("x", "y", "width", "height")] == RIGHT

    cli("correct", out, "gate/0.png", "deer")
    cli("correct", out, "gate/1.png", "empty")
    assert current_rows(out)[0]["animals"] == "2 deer"
    batch = json.loads(cli("results", out, "--format", "megadetector").stdout)
    names = batch["classification_categories"]
    assert [
        [(one["category"], one["conf"], one["bbox"], names.get(one.get("classifications", [[0]])[0][0])) for one in its]
        for its in (image["detections"] for image in batch["images"][:3])
    ] == [
        [("1", 0.9, RIGHT, "deer"), ("1", 0.6, LEFT, "deer")], [], [("2", 0.7, RIGHT, None), ("3", 0.8, LEFT, None)],
    ]  # fmt: skip
    assert (
        rows[3]["id"] in write_report(out, people=True).read_text()
        and rows[3]["id"] not in write_report(out, people=False).read_text()
    )


def test_frames_without_an_animal_teach_nothing(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path / "out") as runtime:
        gate, barn = runtime.stream("gate"), runtime.stream("barn")
        for boxes, label in (([], "empty"), ([found(LEFT, 0.9, "2")], "person"), ([found(LEFT, 0.9, 3)], "vehicle")):
            seen = gate.classify(SCENE, boxes=boxes)
            assert (seen.label, seen.count, seen.box, max(seen.probabilities, key=seen.probabilities.get)) == (
                label,
                0,
                None,
                label,
            )
            gate.correct(seen, "fox")
        one, other = runtime.classify_many((stream, SCENE, None, np.array([LEFT, RIGHT])) for stream in (gate, barn))
    assert (one.count, [(label, list(box)) for label, _, box in one.animals]) == (2, [("deer", LEFT), ("fox", RIGHT)])
    assert one.probabilities == other.probabilities
    with Results.open(tmp_path / "out") as results:
        assert results.camera("gate").supports == results.camera("barn").supports


def test_a_detectors_animal_is_never_called_empty(tmp_path):
    with t3a.Runtime(make_model(tmp_path / "model")) as runtime:
        seen = runtime.stream("gate").classify(scene_of(("empty", LEFT)), boxes=[LEFT])
    assert seen.label != "empty" and seen.confidence < 0.5 < seen.probabilities["empty"]


@pytest.mark.parametrize(
    ("told", "label", "low", "high"),
    [
        ([["coyote", 0.97]], "coyote", 0.97, 0.97), ([["Fox", 0.97]], "fox", 0.77, 0.8),
        ([["fox", 0.3]], "deer", 0.6, 0.76), ([["fox", 0.52], ["deer", 0.48]], "deer", 0.52, 0.59),
        ([["3", 0.97]], "deer", 0.8, 1),
    ],
)  # fmt: skip
def test_another_tools_species_are_evidence(model, told, label, low, high):
    with t3a.Runtime(model) as runtime:
        seen = runtime.stream("gate").classify(SCENE, boxes=[found(LEFT, 0.9, classifications=told)])
    assert seen.label == seen.animals[0][0] == label and low <= seen.confidence <= high
    assert sum(seen.probabilities.values()) == pytest.approx(1, abs=1e-5)


def test_a_species_that_the_model_lacks_stands_in_every_output(cli, tmp_path):
    (cards := tmp_path / "cards/gate").mkdir(parents=True)
    write_still(cards / "1.jpg", time=NOON)
    word = {"prediction": "id;mammalia;carnivora;canidae;canis;latrans;coyote", "prediction_score": 0.97}
    entry = {"filepath": "C:/survey/gate/1.jpg", "detections": [found(LEFT, 0.9), found(RIGHT, 0.8)], **word}
    (tmp_path / "net.json").write_text(json.dumps({"predictions": [entry]}))
    model, out = make_model(tmp_path / "model", CLASSES), tmp_path / "out"
    done = cli("run", model, cards.parent, "--out", out, "--detections", tmp_path / "net.json")
    assert "coyote" in done.stderr
    assert [(row["label"], row["animals"]) for row in current_rows(out)] == [("coyote", "2 coyote")]
    for format in ("visits", "megadetector"):
        assert "coyote" in cli("results", out, "--format", format).stdout
    assert "coyote" in write_report(out).read_text()

    cli("upgrade", out, make_model(tmp_path / "other", (*CLASSES, "empty")), "--reclassify")
    assert current_rows(out)[0]["animals"] == "2 coyote"
    cli("correct", out, "gate/1.jpg", "coyote")
    assert "coyote" in cli("results", out, "--format", "record-table", "--unreviewed", "mark").stdout
