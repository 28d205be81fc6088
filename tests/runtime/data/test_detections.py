import json
from pathlib import Path

import pytest

from t3a import InputError
from t3a.data.detections import Detections
from t3a.data.path_matching import match_paths

ROOT = Path("/mnt/survey").absolute()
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
    assert files["a"].frames[None] == (((0.5, 0, 0.5, 0.25), "person", 0.5), ((0.5, 0, 0.5, 0.25), "animal", 0.9))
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
        ("{", "top level"), ("[" * 100_000, "top level"), ([], "top level"), ({}, "'images' is missing"),
        ({"images": [{"file_name": "a"}]}, "image 1, 'file' is missing"),
        ({"images": [{"file": "a", "detections": [found(90)]}]}, "entry of a, conf is 90"),
        ({"images": [{"file": "a", "detections": [found(1, bbox=[5, 5, 90, 90])]}]}, "shares of the picture"),
    ],
    ids=range(7),
)  # fmt: skip
def test_another_kind_of_file_is_named(tmp_path, batch, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, batch)
