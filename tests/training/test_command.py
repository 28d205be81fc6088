import subprocess
import sys
import time

import pytest

pytest.importorskip("torch")

from t3a.data.labelled import read_labelled
from t3a_training.run_folder import load_run
from t3a_training.trainer import train
from tests.training.pictures import CLASSES

TINY = ("--backbone", "test_resnet", "--no-pretrained", "--image-size", "32")


def test_the_same_command_resumes_a_killed_run_exactly(cli, folders, tiny, tmp_path):
    run = tmp_path / "run"
    arguments = ["train", folders, "--out", run, *TINY, "--device", "cpu"]
    arguments += ["--steps", "45", "--batch-size", "4", "--validate-every", "7"]
    with subprocess.Popen([sys.executable, "-m", "t3a_cli", *map(str, arguments)], stderr=subprocess.DEVNULL) as first:
        while not (run / "metrics.jsonl").exists():
            assert first.poll() is None
            time.sleep(0.005)
        first.kill()
    assert not (run / "last.safetensors").exists()

    done = cli(*arguments)
    assert "resuming after step" in done.stderr
    outcome = train(read_labelled([folders]), tmp_path / "whole", tiny(steps=45, validate_every=7), device="cpu")
    assert {path.name: path.read_bytes() for path in run.iterdir()} == {
        path.name: path.read_bytes() for path in (tmp_path / "whole").iterdir()
    }
    assert [line.split() for line in done.stdout.splitlines()[:4]] == [
        ["class", "training", "validation", "recall"],
        *([c, str(outcome.training[c]), str(outcome.validation[c]), f"{outcome.score.recall[c]:.1%}"] for c in CLASSES),
    ]


def test_a_users_spreadsheet_and_a_flat_folder_train_together(cli, folders, tmp_path):
    rows = [f"{path.relative_to(folders)};{path.parent.name};Pond" for path in sorted(folders.glob("east/*/*"))]
    rows[0] = rows[0].replace(";across;", ";;")
    rows[1] = rows[1].replace(";across;", ";acros;")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("\n".join(["Foto;Tier;Ort", *rows, "east/gone.png;down;Pond"]))
    columns = ["--file-column", "Foto", "--label-column", "Tier", "--domain-column", "Ort", "--image-root", folders]
    done = cli("train", sheet, folders / "west", "--out", tmp_path / "run", "--freeze-backbone", *TINY, *columns)
    assert "gone.png" in done.stderr
    assert any("'acros'" in line and "'across'" in line for line in done.stderr.splitlines())
    samples = load_run(tmp_path / "run").sources.samples
    assert [sample.domain for sample in samples] == ["Pond"] * 29 + ["west"] * 30


@pytest.mark.parametrize("wrong", [("--steps", "0"), ("--learning-rate", "nan"), ("--protocol", "mine")])
def test_a_wrong_call_names_the_option(cli, folders, tmp_path, wrong):
    assert wrong[0] in cli("train", folders, "--out", tmp_path, *wrong, status=2).stderr
