import json
import os
import shutil
import subprocess

import pytest

from t3a.base.errors import InputError
from t3a.outputs.megadetector import write_megadetector
from t3a.store import Results
from t3a.store.export_paths import open_places
from tests.reviews import review
from tests.runtime.outputs.survey import add_still
from tests.runtime.web.report.stores import Shot, make_store

VALIDATE = """
import json, sys
from megadetector.postprocessing.validate_batch_results import ValidateBatchResultsOptions, validate_batch_results
options = ValidateBatchResultsOptions()
options.check_image_existence, options.relative_path_base = True, sys.argv[1]
found = [validate_batch_results(path, options)["validation_results"] for path in sys.argv[2:]]
print(json.dumps([one["errors"] + one["warnings"] for one in found]))
"""


def export(survey, root=None):
    path = survey.folder / "md.json"
    with Results.open(survey.out) as results, open_places(results, root) as places:
        write_megadetector(results, path, name=places.name)
    return json.loads(path.read_text(encoding="ascii"))


def labels(document):
    names = document["classification_categories"]
    return {
        image["file"]: [
            names[found["classifications"][0][0]] for found in image["detections"] if "classifications" in found
        ]
        for image in document["images"]
        if "failure" not in image
    }


def test_the_maintainers_validator_passes_it(survey):
    python = os.environ.get("T3A_MEGADETECTOR_PYTHON")
    if not python:
        assert not os.environ.get("CI"), "CI must set T3A_MEGADETECTOR_PYTHON"
        pytest.skip("T3A_MEGADETECTOR_PYTHON does not name a Python that has megadetector-utils")
    survey.correct("north/DCIM/IMG_3.JPG", "lynx")
    document = export(survey, survey.cards.parent)
    del document["classification_categories"]["1"]
    (survey.folder / "spoilt.json").write_text(json.dumps(document))
    files = [survey.folder / "md.json", survey.folder / "spoilt.json"]
    done = subprocess.run([python, "-c", VALIDATE, survey.cards.parent, *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ours, spoilt = json.loads(done.stdout.splitlines()[-1])
    assert ours == []
    assert "not in the category list" in spoilt[0]


def test_what_the_validator_does_not_check(survey):
    survey.correct("north/DCIM/IMG_2.JPG", "lynx")
    survey.correct("=süd/DCIM/IMG_1.JPG", "Animal")
    document = export(survey)
    images = {image["file"]: image for image in document["images"]}
    assert list(document["classification_categories"].values()) == ["deer", "fox", "=hare", "lynx"]
    assert [found["category"] for found in images["north/DCIM/IMG_4.JPG"]["detections"]] == ["2"]
    whole = {"category": "1", "conf": 1.0, "bbox": [0, 0, 1, 1]}
    assert images["north/DCIM/IMG_2.JPG"]["detections"] == [{**whole, "classifications": [["4", 1.0]]}]
    assert images["=süd/DCIM/IMG_1.JPG"]["detections"] == [whole]
    (deer,) = images["north/DCIM/IMG_1.JPG"]["detections"]
    with Results.open(survey.out) as results:
        frame = results.frame(survey.ids("north/DCIM/IMG_1.JPG")[0])
    assert deer["conf"] == pytest.approx(1 - frame.empty_probability, abs=1e-4)
    assert deer["classifications"][0] == ["1", pytest.approx(frame.confidence, abs=1e-4)]
    assert deer["classifications"] == sorted(deer["classifications"], key=lambda pair: -pair[1])
    clip = images["north/CLIP.MP4"]
    assert (clip["frame_rate"], clip["frames_processed"]) == (5, [0, 5, 10, 15])
    assert [found["frame_number"] for found in clip["detections"] if found["conf"] > 0.5] == [5, 10]
    failed = {"failure": "the file is empty", "detections": None, "frame_rate": -1, "frames_processed": []}
    assert images["north/BAD.AVI"] == {"file": "north/BAD.AVI", **failed}


def test_a_doubtful_frame_has_a_low_conf_and_an_unknown_one_is_no_blank(tmp_path):
    shots = [
        Shot("empty", 0, confidence=0.999),
        Shot("empty", 900, confidence=0.85),
        Shot("empty", 1800, correction="empty"),
    ]
    shots += [Shot("deer", 2700), Shot("empty", 2701, confidence=0.999), Shot("empty", 3600, correction="unknown")]
    review(make_store(tmp_path, {"gate": shots}), [(f"v{shots[3].id[1:]}", "deer")])
    with Results.open(tmp_path) as results:
        write_megadetector(results, tmp_path / "md.json", name=lambda file: file.path)
    images = json.loads((tmp_path / "md.json").read_text())["images"]
    found = [[(one["category"], one["conf"]) for one in image["detections"]] for image in images]
    assert found == [[], [("1", 0.15)], [], [("1", 1.0)], [("1", 0.5)], [("1", 1.0)]]


def test_two_cards_in_two_folders_keep_their_own_paths(survey):
    add_still(survey.cards.parent / "june/north/DCIM/IMG_1.JPG", "fox", 10**6)
    survey.run(survey.cards.parent / "june")
    found = labels(export(survey))
    assert (found["may/north/DCIM/IMG_1.JPG"], found["june/north/DCIM/IMG_1.JPG"]) == (["deer"], ["fox"])
    assert "survey/june/north/DCIM/IMG_1.JPG" in labels(export(survey, survey.folder))
    with pytest.raises(InputError, match=r"june/north/DCIM/IMG_1\.JPG is not beneath --relative-to"):
        export(survey, survey.cards)


def test_two_cards_at_one_mount_point_stay_distinct(survey):
    shutil.copytree(survey.cards, survey.folder / "archive")
    add_still(survey.cards / "north/DCIM/IMG_1.JPG", "fox", 10**6)
    survey.run(survey.cards)
    found = {name: label for name, label in labels(export(survey)).items() if name.startswith("north/DCIM/IMG_1")}
    assert found.pop("north/DCIM/IMG_1.JPG") == ["fox"]
    assert list(found.values()) == [["deer"]]
    survey.run(survey.folder / "archive")
    assert labels(export(survey))["archive/north/DCIM/IMG_1.JPG"] == ["deer"]
