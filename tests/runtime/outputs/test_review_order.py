"""The order of review, and the accuracy from the random sample in it."""

import csv
import json
from datetime import timedelta

import numpy as np
import pytest

from t3a import Runtime
from t3a.outputs.accuracy import accuracy_of, reviews_needed
from t3a.outputs.review_priority import visits_to_review
from t3a.store import Results
from t3a.store.visits import CameraVisits
from tests.models import picture_of
from tests.reviews import review
from tests.runtime.web.report.stores import START, Shot, hourly, make_store
from tools.benchmarks.intervals import REVIEWERS, simulate


def order_of(folder, order="worth", cameras=("gate",)):
    with Results.open(folder) as results:
        return list(visits_to_review(results, cameras, order))


def hours(turns):
    return [(visit.start - START) // timedelta(hours=1) for visit, _ in turns]


def label(folder, visits, label_of=lambda visit: visit.label):
    review(folder, [(visit.id, label_of(visit)) for visit in visits])


def accuracy(folder):
    with Results.open(folder) as results:
        return accuracy_of(results, "gate")


def test_doubt_disagreement_and_rarity_each_bring_a_visit_forward(tmp_path):
    shots = hourly(*["deer"] * 6, "fox", "deer")
    shots[3].confidence, shots[5].plain, shots[7].confidence, shots[7].correction = 0.3, "fox", 0.1, "deer"
    first, *others = hours(order_of(make_store(tmp_path, {"gate": shots})))
    assert (first, set(others[:2]), others[2:]) == (3, {5, 6}, [0, 1, 2, 4])


def test_a_picture_unlike_any_class_comes_first_although_the_model_is_sure(model, tmp_path):
    pictures = [picture_of("deer")] * 8
    pictures[4] = np.full_like(pictures[4], (0, 255, 0))  # further from the other classes than a deer is
    with Runtime(model, state=tmp_path) as runtime:
        stream = runtime.stream("gate", adjuster="none")
        answers = [stream.classify(one, time=START + timedelta(hours=hour)) for hour, one in enumerate(pictures)]
    assert max(answers, key=lambda answer: answer.confidence) is answers[4]
    assert hours(order_of(tmp_path))[0] == 4


def test_every_tenth_visit_is_drawn_even_for_one_who_asks_afresh(tmp_path):
    make_store(tmp_path, {"gate": hourly(*["deer"] * 60), "pond": hourly(*["fox"] * 40)})
    turns = order_of(tmp_path, cameras=["gate", "pond"])
    assert len({visit.id for visit, _ in turns}) == 100
    assert [place for place, (_, drawn) in enumerate(turns) if drawn] == list(range(9, 100, 10))
    of_both = [visit.id for visit, _ in order_of(tmp_path, "random", ["gate", "pond"]) if visit.camera == "gate"]
    assert of_both == [visit.id for visit, _ in order_of(tmp_path, "random")]
    label(tmp_path, [visit for visit, _ in turns[:9]])
    assert [(one.id, drawn) for one, drawn in order_of(tmp_path, cameras=["gate", "pond"])] == [
        (one.id, drawn) for one, drawn in turns[9:]
    ]


@pytest.fixture
def season(tmp_path):
    """200 visits of deer. Adaptation is wrong, and in doubt, on 40; the plain head on 20 of those and 60 more."""
    shots = []
    for hour in range(200):
        adapted, plain = "fox" if hour % 5 == 0 else "deer", "fox" if hour % 10 < 4 else "deer"
        shots += [Shot("empty", 3600 * hour), Shot(adapted, 3600 * hour + 1, plain, 0.5 if adapted == "fox" else 0.9)]
    return make_store(tmp_path, {"gate": shots})


def test_reviews_for_doubt_give_no_accuracy_and_the_sample_does(season, cli):
    with Results.open(season) as results:
        label(season, [visit for visit in CameraVisits(results, "gate") if visit.label == "fox"], lambda _: "deer")
    assert accuracy(season) is None
    assert "gate needs" in cli("streams", season).stdout

    table = cli("results", season, "--format", "visits", "--order", "random").stdout
    rows = list(csv.DictReader(table.splitlines()))
    assert (len(rows), {(row["reviewed"], row["drawn"]) for row in rows}) == (160, {("false", "true")})
    label(season, [visit for visit, _ in order_of(season, "random") if visit.id in {row["visit"] for row in rows[:40]}])
    found = accuracy(season)
    assert found.adapted.low < 0.8 < found.adapted.high < found.adapted.low + 0.2  # among all reviews it is a half
    assert found.plain.low < 0.6 < found.plain.high
    assert json.loads(cli("streams", season, "--json").stdout)[0]["accuracy"] == found.as_json()
    assert f"{found.adapted.estimate:.0%} ({found.adapted.low:.0%} to" in cli("streams", season).stdout

    label(season, [visit for visit, _ in order_of(season)])
    found = accuracy(season)
    assert (found.adapted, found.plain, found.mended, found.spoiled) == ((0.8,) * 3, (0.6,) * 3, 60, 20)


@pytest.mark.parametrize("count", [1, 4, 15])
def test_a_camera_says_how_many_reviews_it_needs_and_then_has_a_figure(tmp_path, count):
    make_store(tmp_path, {"gate": hourly(*["deer"] * count)})
    for needed in range(min(count, 10), 0, -1):
        with Results.open(tmp_path) as results:
            assert (reviews_needed(results, "gate"), accuracy(tmp_path)) == (needed, None)
        label(tmp_path, [order_of(tmp_path, "random")[0][0]], lambda _, needed=needed: "fox" if needed == 1 else "deer")
    share = round(1 - 1 / min(count, 10), 4)
    assert accuracy(tmp_path).adapted.estimate == share
    assert (accuracy(tmp_path).adapted == (share,) * 3) == (count < 10)


def test_an_order_is_only_for_visits_as_their_cameras_cut_them(season, cli):
    assert "no effect" in cli("results", season, "--order", "worth", status=2).stderr
    assert "--gap" in cli("results", season, "--format", "visits", "--order", "worth", "--gap", 5, status=2).stderr


@pytest.mark.parametrize("reviewer", [name for name in REVIEWERS if "doubtful third, then" in name or "double" in name])
def test_the_interval_covers_the_truth_nine_times_in_ten(reviewer):
    outcome = simulate(reviewer, 250)
    assert outcome.shown == 1
    assert 0.86 < outcome.covered < 0.95
    assert abs(outcome.bias) < 0.015
