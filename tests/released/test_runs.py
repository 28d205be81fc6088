"""Run and sweep folders that the release wrote."""

import csv
import json
from pathlib import Path

import pytest

from tests.released.conftest import RELEASES
from tests.released.test_models import assert_answers_as_released

pytest.importorskip("torch")

TRAIN = (
    "train stripes --backbone local-dir:backbone --no-pretrained --steps 40 --batch-size 6 --validate-every 20 "
    "--no-augment --target west --learning-rate 0.02 --device cpu"
)


def contents(folder, pattern):
    return {path: path.read_bytes() for path in Path(folder).rglob(pattern)}


@pytest.mark.parametrize("release", RELEASES)
def test_a_finished_run_is_not_trained_again_and_exports_the_same_model(survey, cli):
    weights = contents("run", "*.safetensors")
    assert "at step 40 of 40" in cli(*TRAIN.split(), "--out", "run").stdout
    assert contents("run", "*.safetensors") == weights
    cli("export", "run", "--out", "again")
    assert_answers_as_released("again")


@pytest.mark.parametrize("release", RELEASES)
def test_an_interrupted_run_goes_on(survey, cli):
    metrics = Path("unfinished-run/metrics.jsonl")
    begun = json.loads(metrics.read_text())
    assert "resuming" in cli(*TRAIN.split(), "--out", "unfinished-run").stderr.lower()
    first, last = map(json.loads, metrics.read_text().splitlines())
    assert {key: first[key] for key in begun} == begun
    assert (first["step"], last["step"]) == (20, 40)
    assert Path("unfinished-run/last.safetensors").is_file()


def scores():
    with Path("sweep/tables/sweep/results.csv").open(encoding="utf-8") as file:
        return {(row["method"], row["engine"]): row["accuracy"] for row in csv.DictReader(file)}


def test_a_sweep_keeps_its_records_and_goes_on_from_its_run_features_and_model(survey, cli):
    then = scores()
    Path("sweep/tables/sweep/results.csv").unlink()
    for record in Path("sweep").rglob("records/t3a-*.json"):
        record.unlink()
    kept = contents("sweep/runs", "*.json") | contents("sweep/runs", "*.safetensors") | contents("sweep/runs", "*.npz")
    cli("sweep", "sweep.toml", "--device", "cpu")
    assert scores() == then
    assert {path: path.read_bytes() for path in kept} == kept
    assert len(list(Path("sweep").rglob("run.json"))) == 1
