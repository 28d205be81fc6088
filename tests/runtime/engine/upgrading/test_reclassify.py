import shutil
from datetime import timedelta

import pytest
from PIL import Image

import t3a
from t3a.data.detections import FileDetections
from t3a.engine.upgrading import reclassify
from t3a.media.box import Box, Detection
from t3a.model import Model
from t3a.store import Results
from t3a.store.visits import CameraVisits
from tests.cards import NOON, frames_of, ingest, write_card, write_clip
from tests.models import HUES, make_model, scene_of
from tests.reviews import review
from tests.runtime.engine.upgrading.moving import hue, move, state_of, write_hues


@pytest.fixture
def cards(tmp_path):
    write_card(tmp_path / "cards" / "gate", 30)
    write_clip(tmp_path / "cards" / "gate" / "CLIP.mp4", [hue("hare", seed) for seed in range(25)])
    (tmp_path / "cards" / "gate" / "BROKEN.JPG").write_bytes(b"no picture")
    return tmp_path / "cards"


def answers(out):
    return [(one.id, one.label, one.source_label, one.uncertain) for one in frames_of(out)]


@pytest.mark.parametrize("name", ["wider", "other"])
def test_the_answers_are_those_of_a_new_run_and_the_first_ones_can_be_put_back(request, name, model, cards, tmp_path):
    new, out, options = request.getfixturevalue(name), tmp_path / "out", {"min_confidence": 0.8}
    ingest(model, cards, out, **options)
    ingest(new, cards, tmp_path / "fresh", **options)
    before, state = frames_of(out), state_of(out)
    done = move(out, new, again=True)
    assert answers(out) == answers(tmp_path / "fresh")
    assert [one.confidence or 0 for one in frames_of(out)] == pytest.approx(
        [one.confidence or 0 for one in frames_of(tmp_path / "fresh")], abs=0.02
    )
    assert (done.answers.total(), done.from_pictures, done.unreachable) == (33, 33 * (name == "other"), {})
    changed = [(old.label, one.label) for old, one in zip(before, frames_of(out), strict=True) if one.label]
    assert sorted(done.answers.elements()) == sorted(changed) and any(old != label for old, label in changed)
    assert [one.first_label for one in frames_of(out)] == [one.label for one in before]
    assert not move(out, new, again=True).answers
    shutil.rmtree(cards)
    move(out, model, again=True)
    assert (frames_of(out), state_of(out)) == (before, state)


def test_it_resumes_exactly_and_waits_for_a_card_that_is_away(model, other, cards, tmp_path, monkeypatch):
    ingest(model, cards, out := tmp_path / "out")
    whole = shutil.copytree(out, tmp_path / "whole")
    move(whole, other, again=True)

    def interrupt(stage, done, total):
        if done == 13:
            raise KeyboardInterrupt

    monkeypatch.setattr(reclassify, "BATCH", 5)
    with pytest.raises(KeyboardInterrupt):
        move(out, other, again=True, progress=interrupt)
    away = cards.rename(tmp_path / "away")
    assert move(out, other, again=True).unreachable == {"gate": 23}
    away.rename(cards)
    assert move(out, other, again=True).from_pictures == 23
    assert frames_of(out) == frames_of(whole)


def test_no_review_is_touched_nor_outvoted_not_even_one_that_comes_meanwhile(model, wider, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate", adjuster="none")
        seen = [gate.classify(hue("hare"), time=NOON + timedelta(seconds=second)) for second in range(7)]
        gate.correct(seen[0], seen[0].label)
    before = frames_of(tmp_path)

    def meanwhile(stage, done, total):
        if done == total:
            review(tmp_path, [(seen[1].id, seen[1].label)])

    move(tmp_path, wider, again=True, progress=meanwhile)
    after = frames_of(tmp_path)
    assert after[0] == before[0] and (after[1].model, after[1].first) == (before[1].model, None)
    assert [frame.label for frame in after[2:]] == ["hare"] * 5
    with Results.open(tmp_path) as results:
        (visit,) = CameraVisits(results, "gate")
    assert seen[0].label in visit.labels


def test_visits_of_undated_files_keep_their_ids(model, wider, tmp_path):
    write_hues(gate := tmp_path / "cards" / "gate", ["deer", "hare", "hare", "fox", "fox"])
    for number, path in enumerate(sorted(gate.iterdir())):
        path.rename(gate / f"{number}.png")
    ingest(model, tmp_path / "cards", out := tmp_path / "out")

    def visits():
        with Results.open(out) as results:
            return [(visit.id, visit.frames) for visit in CameraVisits(results, "gate")]

    before = visits()
    assert move(out, wider, again=True).answers.total() == 5
    assert visits() == before and [frame.label for frame in frames_of(out)][:3] == ["deer", "hare", "hare"]


def test_a_detectors_boxes_are_looked_at_again(tmp_path):
    old, new = make_model(tmp_path / "old", looks=2), make_model(tmp_path / "new", HUES, looks=2)
    left, right = Box(0.1, 0.1, 0.3, 0.4), Box(0.6, 0.5, 0.3, 0.4)
    boxes = {"one": [Detection(left)], "two": [Detection(left), Detection(right, score=0.8)], "none": []}
    boxes["person"] = [Detection(right, "person", 0.9)]
    (gate := tmp_path / "cards" / "gate").mkdir(parents=True)
    for number, name in enumerate(boxes):
        Image.fromarray(scene_of(("deer", left), ("fox", right), size=(240, 320 + number))).save(gate / f"{name}.png")
    found = {f"gate/{name}.png": FileDetections({None: tuple(some)}, None) for name, some in boxes.items()}
    for model, out in ((old, "out"), (new, "fresh")):
        ingest(model, tmp_path / "cards", tmp_path / out, detections=found)
    done = move(tmp_path / "out", new, again=True)
    assert (done.answers.total(), done.from_pictures) == (4, 1)
    again, fresh = (
        [(one.model, one.labels, [s.box for s in one.subjects]) for one in frames_of(tmp_path / out)]
        for out in ("out", "fresh")
    )
    assert again == fresh and (Model.open(new).id, ("deer", "fox"), [left, right]) in again
