"""Model folders that the release wrote."""

import json
from pathlib import Path

import pytest

import t3a
from tests.released.conftest import RELEASES


def assert_answers_as_released(model, precision="fp32", within=1e-3):
    with t3a.Runtime(model, precision=precision, device="cpu") as runtime:
        assert runtime.classes == ("across", "down", "plain")
        plain = runtime.stream("plain", adjuster="none")
        for path, probabilities in json.loads(Path("answers/exported.json").read_text()).items():
            assert plain.classify(path).probabilities == pytest.approx(probabilities, abs=within)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(("precision", "within"), [("fp32", 1e-3), ("fp16", 0.05), ("int8", 0.2)])
def test_an_exported_model_gives_the_same_answers(survey, precision, within):
    assert_answers_as_released("exported", precision, within)


@pytest.mark.parametrize("adjuster", ["guarded", "t3a", "none"])
def test_each_adjuster_starts_from_it(survey, adjuster):
    with t3a.Runtime("model") as runtime, runtime.stream("north", adjuster=adjuster) as stream:
        seen = stream.classify("cards/north/undated.png")
        assert (stream.name, seen.camera, seen.label, seen.source_label) == ("north", "north", "fox", "fox")
