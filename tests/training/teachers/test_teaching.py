import json
from collections import Counter
from datetime import timedelta

import pytest

pytest.importorskip("torch")

import t3a
from t3a.base.errors import InputError
from t3a.base.progress import silent
from t3a.sources.cards.scan import Source
from t3a_export.exporting import export_model
from t3a_training.teachers import finder, hub, namer
from t3a_training.teachers.record import Course
from t3a_training.teachers.sampling import choose
from t3a_training.teachers.teaching import teach
from tests.cards import NOON, write_clip, write_still
from tests.models import picture_of


def write_visits(folder, visits, frames=1):
    for visit in range(visits):
        for frame in range(frames):
            time, number = NOON + timedelta(hours=visit, seconds=frame), visit * frames + frame
            write_still(folder / f"{number:04}.jpg", ("deer", "fox")[visit % 2], time, seed=number)


def test_the_sample_is_bounded_and_spread_over_cameras_visits_and_the_season(tmp_path):
    write_visits(tmp_path / "cards/busy", 32, frames=3)
    write_visits(tmp_path / "cards/quiet", 2, frames=2)
    samples = [one.sample for one in choose(Source.find(tmp_path / "cards"), {}, 12, tmp_path / "clips", silent)]
    assert Counter(one.domain for one in samples) == {"busy": 8, "quiet": 4}
    assert [one.time - NOON for one in samples[:8]] == [timedelta(hours=4 * at, seconds=1) for at in range(8)]


def test_names_make_a_model_that_carries_its_detector_and_a_second_call_looks_at_nothing(small, tmp_path, monkeypatch):
    write_visits(cards := tmp_path / "cards/gate", 8)
    write_clip(cards / "clip.avi", [picture_of("fox", seed=seed) for seed in range(4)], rate=2)
    (cards / "broken.jpg").write_bytes(b"no picture")
    source, course = Source.find(cards.parent), Course(species=("Red Fox", "deer"), **small)
    teaching = teach(source, tmp_path / "run", course)
    assert len(teaching.beliefs) == 8 + 2

    with monkeypatch.context() as patch:
        patch.delattr(finder.Finder, "cells")
        patch.setattr(namer.Namer, "forward", None)
        assert teach(source, tmp_path / "run", course) == teaching
        longer = course.model_copy(update={"species": (*course.species, "moose")})
        with pytest.raises(InputError, match="holds a run for other cards or options"):
            teach(source, tmp_path / "run", longer)
        teach(source, tmp_path / "run", longer, anew=True)

    model = export_model(tmp_path / "run", tmp_path / "model", precisions=["fp32", "int8"])
    assert model.classes == ("Red Fox", "deer", "moose", "empty", "person", "vehicle", "unknown")
    assert set(model.manifest.detector.variants) == {"fp32", "int8"}
    assert model.manifest.provenance["taught_by"] == "finder and namer"
    with t3a.Runtime(model.folder) as runtime:
        assert runtime.stream("gate").classify(cards / "0000.jpg").label in model.classes


def test_another_tools_species_outrank_the_names_and_join_the_list(small, tmp_path):
    write_visits(tmp_path / "cards/gate", 8)
    box = {"category": "1", "conf": 0.9, "bbox": [0.1, 0.1, 0.5, 0.5]}
    images = [
        {"file": f"gate/{at:04}.jpg", "detections": [box | {"classifications": [[str(at % 2), 0.97]]}] * (at < 6)}
        for at in range(8)
    ]
    (told := tmp_path / "md.json").write_text(
        json.dumps({"images": images, "classification_categories": {"0": "Deer", "1": "coyote"}})
    )
    teaching = teach(Source.find(tmp_path / "cards"), tmp_path / "run", Course(species=("deer",), **small), told)
    assert list(teaching.labels.values()) == ["deer", "coyote"] * 3 + ["empty"] * 2


def test_without_a_network_the_way_to_work_offline_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"cannot download google/owlvit.*To work offline.*HF_HUB_OFFLINE=1"):
        hub.fetch(Course().finder)
