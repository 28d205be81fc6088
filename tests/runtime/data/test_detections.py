import json
from pathlib import Path

import pytest

from t3a import InputError
from t3a.data.detections import Detections
from t3a.data.path_matching import match_paths

ROOT = Path("/mnt/survey").absolute()
BOX = (0.5, 0, 0.5, 0.25)
FILES = ["north/100RECNX/IMG_1.JPG", "north/101RECNX/IMG_1.JPG", "süd/100RECNX/IMG_1.JPG", "top.jpg"]


def matched(written, files=FILES, root=ROOT, beside=Path("/elsewhere")):
    found = match_paths(written, [root / file for file in files], root, beside)
    return {path.relative_to(root).as_posix(): name for path, name in found.items()}


@pytest.mark.parametrize(
    "spell",
    [
        str, str.upper, "./{}".format, "survey/{}".format, "/mnt/survey/{}".format, "/Volumes/other disk/{}".format,
        lambda file: "D:\\2024\\" + file.replace("/", "\\"), lambda file: file.replace("ü", "u\u0308"),
    ],
)  # fmt: skip
def test_paths_are_matched_however_they_are_written(spell):
    assert matched(map(spell, FILES)) == {file: spell(file) for file in FILES}


def test_another_cameras_file_of_the_same_name_is_never_taken():
    assert matched(["north/100RECNX/IMG_1.JPG"]).keys() == {FILES[0]}
    assert matched(["east/100RECNX/IMG_1.JPG", "D:/west/100RECNX/IMG_1.JPG"]) == {}
    assert matched(["100RECNX/IMG_1.JPG"]) == {}
    assert matched(["100RECNX/IMG_1.JPG"], beside=ROOT / "süd").keys() == {FILES[2]}


def test_one_card_finds_its_part_of_a_whole_surveys_list():
    card = ["100RECNX/IMG_1.JPG"]
    assert matched(FILES, card, ROOT / "süd") == {card[0]: FILES[2]}
    assert matched(FILES, card, ROOT / "east") == {}


def read(tmp_path, batch, *threshold):
    (tmp_path / "md.json").write_text(batch if isinstance(batch, str) else json.dumps(batch), encoding="utf-8-sig")
    return Detections.read(tmp_path / "md.json", *threshold)


def found(conf, category="1", **more):
    return {"category": category, "conf": conf, "bbox": [0.5, -0.01, 0.52, 0.26], **more}


def test_thresholds_categories_and_failures(tmp_path):
    images = [{"file": "a", "detections": [found(0.1), found(0.5, "2"), found(0.9, 7)]}, {"file": "b", "failure": "x"}]
    batch = {"detection_categories": {"1": "animal", "2": "Human", "7": "elk"}, "images": images}
    files = read(tmp_path, batch).files
    assert list(files) == ["a"]
    assert files["a"].frames[None] == ((BOX, "person", 0.5, ()), (BOX, "animal", 0.9, (("elk", 0.9, ""),)))
    batch["info"] = {"detector_metadata": {"typical_detection_threshold": 0.8}}
    assert [len(read(tmp_path, batch, *given).files["a"].frames[None]) for given in ((), (0.05,))] == [1, 3]


def test_a_clip_gives_the_fullest_of_the_detectors_frames_in_each_period(tmp_path):
    clip = {"file": "a", "frame_rate": 10, "frames_processed": [0, 5, 10, 15], "detections": [found(1, frame_number=5)]}
    file = read(tmp_path, {"images": [clip]}).files["a"]
    assert {number: len(boxes) for number, boxes in file.of_clip(1).items()} == {5: 1, 10: 0}
    assert list(file.of_clip(float("inf"))) == [0, 5, 10, 15]


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ("{", "top level"), ("[" * 100_000, "top level"), ([1], "an entry for each file"), (3, "'images'"),
        ({"annotations": []}, "Timelapse form"), ({"detection_categories": None, "images": []}, "names of the categ"),
        ({"images": [{"file": "a", "detections": [found(1, 0)]}]}, "names of the categories are missing"),
        ({"images": [{"file": "a", "detections": [found(1, classifications=[["fox", 97]])]}]}, "score is 97"),
        ({"images": [{"file_name": "a"}]}, "image 1, 'file' is missing"),
        ({"images": [{"file": "a", "detections": [found(90)]}]}, "entry of a, conf is 90"),
        ({"images": [{"file": "a", "detections": [found(1, bbox=[5, 5, 90, 90])]}]}, "shares of the picture"),
    ],
    ids=range(11),
)  # fmt: skip
def test_another_kind_of_file_is_named(tmp_path, batch, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, batch)


def said(tmp_path, batch):
    """Each box of the one picture: its role, or the names of its species."""
    (file,) = read(tmp_path, batch).files.values()
    return [" or ".join(one.name for one in box.species) or box.role for box in file.frames[None]]


def test_false_and_unlisted_boxes_are_dropped(tmp_path):
    images = [{"file": "a", "detections": [found(-0.6), found(0.9, "0"), found(0.9, "4"), found(0.9, "2")]}]
    assert said(tmp_path, {"detection_categories": {"1": "animal", "2": "person"}, "images": images}) == ["person"]
    assert said(tmp_path, [{"file": "a", "detections": [found(0.9)]}]) == ["animal"]


@pytest.mark.parametrize(
    ("detector", "threshold"),
    [
        ("md_v4.1.0.pb", 0.8), ("MegaDetector v4", 0.8), ("megadetector_v3.pb", 0.8), ("v4.1.0", 0.8), ("MDv4", 0.8),
        ("md_v5a.0.0.pt", 0.2), ("MDV6-yolov3", 0.2), ("md_v1000.0.0-redwood", 0.2), (None, 0.2),
    ],
)  # fmt: skip
def test_the_threshold_is_the_detectors_own(tmp_path, detector, threshold):
    assert read(tmp_path, {"info": {"detector": detector}, "images": []}).threshold == threshold


COYOTE, HUMAN = (
    "id;mammalia;carnivora;canidae;canis;latrans;coyote",
    "id;mammalia;primates;hominidae;homo;sapiens;human",
)


@pytest.mark.parametrize(
    ("guesses", "right"),
    [
        ([["2", 0.02], ["1", 0.97]], ["coyote or bobcat"]), ([[3, 0.9], ["1", 0.1]], []), ([["4", 0.3]], ["person"]),
        ([["3", 0.4], ["1", 0.3]], ["coyote"]), ([["5", 0.9]], ["animal"]), ([["6", 0.9]], ["animal"]),
        ([["9", 0.9]], ["animal"]),
    ],
)  # fmt: skip
def test_megadetectors_classifications(tmp_path, guesses, right):
    batch = {
        "classification_categories": dict(
            zip("123456", ["coyote", "bobcat", "blank", "human", "rodent", "cat family"], strict=True)
        ),
        "classification_category_descriptions": {"1": COYOTE, "2": "a cat", "5": "id;mammalia;rodentia;;;;rodent"},
        "images": [{"file": "a", "detections": [found(0.9, classifications=guesses)]}],
    }
    assert said(tmp_path, batch) == right


@pytest.mark.parametrize(
    ("word", "boxes", "right"),
    [
        (COYOTE, [found(0.9), found(0.5), found(0.4, "2")], ["person", "coyote", "coyote"]),
        (COYOTE, [found(0.05)], ["coyote"]), (HUMAN, [], ["person"]), (HUMAN, [found(0.5)], ["person"]),
        (HUMAN, [found(0.9, "2"), found(0.5)], ["person", "animal"]), ("id;;;;;;blank", [found(0.3)], []),
        ("id;;;;;;blank", [found(0.3, "2")], ["person"]), ("id;mammalia;;;;;mammal", [found(0.9)], ["animal"]),
        ("id;aves;;;;;bird", [found(0.9)], ["bird"]),
        ("id;" + ";".join(["no cv result"] * 6), [found(0.3)], ["animal"]),
    ],
)  # fmt: skip
def test_speciesnets_word_on_a_picture(tmp_path, word, boxes, right):
    whole = found(1, "0", processed_classification={"class": word, "score": 0.9})
    for entry in ({"prediction": word, "prediction_score": 0.9, "detections": boxes}, {"detections": [whole, *boxes]}):
        assert said(tmp_path, {"predictions": [{"filepath": "a", **entry}]}) == right


def test_speciesnets_word_on_each_box_and_its_failures(tmp_path):
    raw = {"classes": ["id;mammalia;carnivora;canidae;canis;aureus;golden jackal"], "scores": [0.6]}
    box = found(0.9, raw_classifications=raw, processed_classification={"class": COYOTE, "score": 0.8})
    entries = [
        {"filepath": "a", "detections": [box, found(0.8, raw_classifications=raw), found(0.3)]},
        {"filepath": "b", "failures": ["DETECTOR"], "prediction": COYOTE},
        {"filepath": "c", "failures": ["CLASSIFIER"]},
        {"filepath": "d", "classifications": {"classes": ["id;mammalia;;;;;mammal"], "scores": [0.9]}},
    ]
    assert said(tmp_path, {"predictions": entries}) == ["coyote", "golden jackal", "animal"]
    (coyote,) = read(tmp_path, {"predictions": entries}).files["a"].frames[None][0].species
    assert [coyote.among(classes) for classes in (("Coyote",), ("canis_latrans",), ("dog",))] == [
        "Coyote", "canis_latrans", "coyote",
    ]  # fmt: skip
