import shutil

import pytest

from t3a.adjusters import Tuning
from t3a.outputs.sorted_files import write_sorted
from t3a.store import Results
from tests.cards import frames_of, ingest
from tests.models import make_model
from tests.reviews import review
from tests.runtime.outputs.survey import CLASSES, add_still

STILLS = {"a1": ("empty", 0), "a2": ("deer", 1), "a3": ("empty", 2), "b1": ("empty", 500), "b2": ("empty", 501)}


def sort(folder, **options):
    shutil.rmtree(folder / "sorted", ignore_errors=True)
    with Results.open(folder / "results") as results:
        write_sorted(results, folder / "sorted", **options)
    return {home.name: sorted(path.stem for path in home.rglob("*.JPG")) for home in (folder / "sorted").iterdir()}


def season(folder, tuning):
    for name, (label, seconds) in STILLS.items():
        add_still(folder / "cards" / "gate" / f"{name}.JPG", label, seconds)
    model = make_model(folder / "model", CLASSES, roles={"empty": "empty"}, tuning=tuning)
    ingest(model, folder / "cards", folder / "results", adjuster="none")
    return frames_of(folder / "results")


@pytest.mark.parametrize(
    ("thresholds", "home"), [({"none": 0.5}, "empty"), ({"none": 0.98}, "doubtful"), ({}, "doubtful")]
)
def test_only_whole_visits_above_the_models_threshold_are_empty(tmp_path, thresholds, home):
    frames = season(tmp_path, Tuning(temperatures={"none": 3.0}, blank_thresholds=thresholds))
    assert 0.5 < frames[-1].empty_probability < 0.98
    assert sort(tmp_path) == {"deer": ["a1", "a2", "a3"], home: ["b1", "b2"]}
    assert sort(tmp_path, empty_above=0.5)["empty"] == sort(tmp_path, empty_above=1)["doubtful"] == ["b1", "b2"]
    assert sort(tmp_path, gap=600) == {"deer": list(STILLS)}


def test_a_doubtful_visit_is_empty_once_all_of_it_is_reviewed(tmp_path):
    *_, one, other = season(tmp_path, Tuning(blank_thresholds={"none": 1.0}))
    for frame, home in ((one, "doubtful"), (other, "empty")):
        review(tmp_path / "results", [(frame.id, "empty")])
        assert sort(tmp_path)[home] == ["b1", "b2"]
