"""`t3a start`, as its user meets it."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from t3a.model import Model
from tests.cards import NOON, predictions, write_still

PAGE = Path(__file__).parents[2] / "docs/camera-traps.md"
needs_weights = pytest.mark.skipif(
    not os.environ.get("T3A_TEST_TEACHERS"), reason="downloads 2.2 GB; set T3A_TEST_TEACHERS=1 to run it"
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give the animals to expect"),
        (["--species", ""], "names no animal"),
        (["--species", "deer,coyotte"], "'coyotte' for 'coyote'"),
        (["--species", "speceis.txt"], "speceis.txt cannot be read"),
        (["--species", "deer"], "holds no stills or clips"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, tmp_path, options, message):
    (tmp_path / "cards").mkdir()
    assert message in cli("start", tmp_path / "cards", "--out", tmp_path / "survey", *options, status=1).stderr
    assert not (tmp_path / "survey").exists()


def test_another_tools_species_teach_a_small_model_and_next_months_cards_need_no_torch(cli, tmp_path):
    timm = pytest.importorskip("timm")
    from timm.models._hub import save_for_hf

    network = timm.create_model("test_resnet")
    save_for_hf(network, str(tmp_path / "tiny"), {"input_size": [3, 32, 32]}, safe_serialization=True)
    cards, images, box = tmp_path / "cards", [], {"category": "1", "conf": 0.9, "bbox": [0, 0, 1, 1]}
    for at in range(24):
        write_still(cards / (name := f"{'ab'[at % 2]}/{at}.jpg"), at % 3, NOON + timedelta(hours=at), seed=at)
        images.append({"file": name, "detections": [box | {"classifications": [[str(at % 3), 0.95]]}] * (at % 3 > 0)})
    (told := tmp_path / "md.json").write_text(
        json.dumps({"images": images, "classification_categories": {"1": "deer", "2": "red fox"}})
    )
    survey = tmp_path / "survey"
    command = ["start", cards, "--out", survey, "--detections", told, "--backbone", f"local-dir:{tmp_path / 'tiny'}"]
    said = cli(*command).stdout
    assert "24 model-labelled pictures" in said and f"t3a serve {survey / 'results'}" in said
    assert Model.open(survey / "model").classes == ("deer", "empty", "red fox")

    write_still(cards / "a/new.jpg", "fox", NOON + timedelta(days=30), seed=99)
    without_torch = "import sys; sys.modules['torch'] = None; from t3a_cli.main import main; main()"
    subprocess.run([sys.executable, "-c", without_torch, *map(str, command)], check=True, capture_output=True)
    rows = {row["file"]: row["label"] for row in predictions(survey / "results")}
    assert len(rows) == 25 and rows["a/new.jpg"] == "red fox"


@needs_weights
def test_the_manuals_first_command_on_real_cards_with_a_moose_that_it_does_not_list(cli, test_data, tmp_path):
    wanted, truth = {"deer": 6, "cougar": 6, "coyote": 2, "vehicle": 2, "empty": 4, "moose": 4}, {}
    (cards := tmp_path / "cards/forest").mkdir(parents=True)
    with (test_data / "forest/labels.csv").open() as file:
        for row in csv.DictReader(file):
            if list(truth.values()).count(row["label"]) < wanted.get(row["label"], 0):
                truth[f"forest/{shutil.copy(test_data / 'forest' / row['file'], cards).rpartition(os.sep)[2]}"] = row[
                    "label"
                ]
    (line,) = re.findall(r"^t3a (start .*)", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    said, rows = cli(*shlex.split(line), cwd=tmp_path).stdout, predictions(tmp_path / "results")
    listed, moose = ([row for row in rows if (truth[row["file"]] == "moose") == which] for which in (False, True))
    assert sum(row["label"] == truth[row["file"]] for row in listed) >= 14, rows
    assert sum(row["uncertain"] == "true" for row in moose) >= 3 and "  moose, in" in said
