"""Learning from a model and a results folder that the release wrote."""

from pathlib import Path

import t3a
from t3a.engine.learning import learn
from t3a.model import Model
from t3a.store import Results


def test_its_reviews_teach_its_model_and_that_models_successors(survey):
    before, old = Path("results/results.sqlite").read_bytes(), Model.open("model")
    with Results.open("results") as results:
        reviewed = [frame for frame in results.frames() if frame.correction]
    first = learn(old, [Path("results")], Path("first"), force=True)
    assert (first.frames, first.unusable) == (len(reviewed), {})
    assert set(first.classes) == {*old.classes, *(frame.correction for frame in reviewed)} != set(old.classes)
    second = learn(first.model, [Path("results")], Path("second"))
    assert (second.frames, second.new_visits, second.unusable) == (len(reviewed), 0, {})
    assert Path("results/results.sqlite").read_bytes() == before
    with t3a.Runtime("second") as runtime:
        assert runtime.stream("north").classify("cards/north/undated.png").label == "fox"
