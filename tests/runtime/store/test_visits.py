import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import timedelta, timezone

import pytest
from t3a.store.hindsight import Hindsight
from t3a.store.visit_pages import VisitFilter, visit_page

from t3a.base.errors import InputError
from t3a.domain.records import Correction
from t3a.outputs.sightings import with_visits
from t3a.store import Results, timeline, visit_pages
from t3a.store.visits import CameraVisits, find_visit, frames_of
from tests.reviews import review
from tests.runtime.web.report.stores import START, Shot, make_store

LABELS = {"-": "empty", "d": "deer", "f": "fox", "p": "person"}


def shots_of(script, reviews="", **options):
    """A letter is a frame, a second after the last, and a capital a sure one. A space is a pause of ten minutes."""
    shots, seconds = [], 0
    for letter, mark in zip(script, reviews.ljust(len(script)), strict=True):
        seconds += 600 if letter == " " else 1
        if letter != " ":
            confidence = 0.97 if letter.isupper() else 0.6
            shots.append(Shot(LABELS[letter.lower()], seconds, None, confidence, LABELS.get(mark), **options))
    return shots


def visits_in(folder, gap=None):
    with Results.open(folder) as results:
        return list(CameraVisits(results, "gate", gap))


def labels_in(folder, gap=None):
    return ["+".join(visit.labels) for visit in visits_in(folder, gap)]


def label_visit(folder, id, animals):
    with Results.open(folder) as results:
        corrections = review(frames_of(results, find_visit(results, id)), animals, results.model)
    review(folder, corrections)
    return corrections


@pytest.mark.parametrize(
    ("script", "reviews", "expected"),
    [
        ("DDD DDD ---", "", ["deer", "deer", "empty"]),
        ("------FF-------", "", ["fox"]),
        ("-" * 40 + "D" + "-" * 40, "", ["deer"]),
        ("ffDDDDDD", "", ["deer"]),
        ("DDFDD-DDFFDfff", "", ["deer"]),
        ("DDDD--FFF", "", ["deer+fox"]),
        ("PPPPPPD", "", ["person+deer"]),
        ("DDDDD", "..f", ["fox"]),
        ("DDDDD", "d.f", ["deer+fox"]),
        ("D" * 20, "...f...f...f", ["deer+fox"]),
        ("DDDDD", "....-", ["deer"]),
        ("-D-", ".-", ["empty"]),
        ("-----", "..f", ["fox"]),
    ],
)
def test_what_a_visit_showed(tmp_path, script, reviews, expected):
    assert labels_in(make_store(tmp_path, {"gate": shots_of(script, reviews)})) == expected


def test_an_empty_visit_is_shown_by_the_frame_that_may_hold_an_animal(tmp_path):
    shots = [Shot("empty", at, confidence=sure) for at, sure in enumerate([0.99, 0.6, 0.5, 0.9])]
    shots[2].correction = "empty"
    (visit,) = visits_in(make_store(tmp_path, {"gate": shots}))
    assert (visit.sightings[0].best.id, visit.sightings[0].confidence) == (shots[1].id, 0.6)


def test_time_alone_cuts_and_a_long_gap_is_not_cut_short(tmp_path):
    make_store(tmp_path, {"gate": [Shot("deer", seconds) for seconds in (0, 60, 121, 1900, 3700, 5501)]})
    assert [visit.frames for visit in visits_in(tmp_path)] == [2, 1, 1, 1, 1]
    long, _ = visits_in(tmp_path, 1800)
    assert (long.frames, long.end - long.start) == (5, timedelta(seconds=3700))
    with Results.open(tmp_path) as results:
        assert find_visit(results, long.id) == long


def test_times_with_zones_are_put_on_one_axis(tmp_path):
    east = (START + timedelta(hours=2, seconds=5)).replace(tzinfo=timezone(timedelta(hours=2)))
    shots = [Shot("deer", east), Shot("fox", 3600), Shot("deer", START.replace(tzinfo=timezone.utc))]
    assert labels_in(make_store(tmp_path, {"gate": shots})) == ["deer", "fox"]


def test_a_copied_card_is_not_one_visit_and_a_stream_is_not_endless(tmp_path):
    shots = [Shot(label, 5, source="file") for label in ("deer", "deer", "fox")]
    shots = [Shot("deer", 0), *shots, Shot("deer", 10)]
    shots += [Shot("empty", 6000 + 30 * at, source="clock") for at in range(50)]
    assert [(visit.label, visit.frames) for visit in visits_in(make_store(tmp_path, {"gate": shots}))] == [
        ("deer", 2), ("empty", 20), ("empty", 20), ("empty", 10), ("deer", 2), ("fox", 1),
    ]  # fmt: skip


def random_script(rng, length=150):
    return "".join(rng.choices("---dDDfFFpP  ", k=length))


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_reading_changes_nothing_and_every_frame_finds_its_visit(tmp_path, seed):
    rng = random.Random(seed)
    shots = shots_of(random_script(rng))
    in_order = [(one.start, one.frames, one.labels) for one in visits_in(make_store(tmp_path / "a", {"gate": shots}))]
    rng.shuffle(shots)
    visits = visits_in(make_store(tmp_path / "b", {"gate": [*shots, Shot(None, 3)]}))
    assert [(one.start, one.frames, one.labels) for one in visits] == in_order
    with Results.open(tmp_path / "b") as results:
        homes = {frame.id: visit for visit in visits for frame in frames_of(results, visit)}
        assert homes.keys() == {shot.id for shot in shots}
        finder = CameraVisits(results, "gate")
        assert all(finder.of(frame) == homes.get(frame.id) for frame in results.frames())
        assert all(find_visit(results, f"v{id[1:]}") == visit for id, visit in homes.items())


@pytest.mark.parametrize("seed", range(8))
def test_confirming_never_changes_a_count(tmp_path, seed):
    rng = random.Random(seed)
    shots = shots_of(random_script(rng))
    before = labels_in(make_store(tmp_path, {"gate": shots}))
    for share in (0.3, 1):
        confirmed = [(shot.id, shot.label) for shot in shots if rng.random() < share]
        review(tmp_path, confirmed)
        assert labels_in(tmp_path) == before

    relabelled = [(shot.id, rng.choice([*LABELS.values(), None, None])) for shot in rng.sample(shots, 60)]
    review(tmp_path, relabelled)
    visits = visits_in(tmp_path)
    with Results.open(tmp_path) as results:
        reviews = (review(frames_of(results, one), dict.fromkeys(one.labels), results.model) for one in visits)
        corrections = [one for some in reviews for one in some]
    review(tmp_path, corrections)
    assert [(one.id, set(one.labels), one.reviewed) for one in visits_in(tmp_path)] == [
        (one.id, set(one.labels), True) for one in visits
    ]


def test_a_confirmed_frame_that_its_visit_outvotes_keeps_the_visit_open(tmp_path):
    (visit,) = visits_in(make_store(tmp_path, {"gate": shots_of("DDDDf", "ddddf")}))
    assert (visit.labels, visit.outvoted, visit.reviewed) == (["deer"], ("fox",), False)


def test_a_visit_is_labelled_without_teaching_its_empty_frames(tmp_path):
    shots = shots_of("--DDf-- ---")
    first, second = visits_in(make_store(tmp_path, {"gate": shots}))
    assert label_visit(tmp_path, first.id, {"Fox": None}) == [Correction(shot.id, "fox") for shot in shots[2:5]]
    assert len(label_visit(tmp_path, second.id, {"deer": None})) == 1
    assert labels_in(tmp_path) == ["fox", "deer"]
    label_visit(tmp_path, first.id, {"empty": None})
    assert labels_in(tmp_path) == ["empty", "deer"]
    assert len(label_visit(tmp_path, first.id, {"fox": None})) == 3
    label_visit(tmp_path, first.id, {})
    assert visits_in(tmp_path)[0].sightings == first.sightings


def test_two_species_and_their_counts_survive_confirming(tmp_path):
    shots = shots_of("DDD")
    (visit,) = visits_in(make_store(tmp_path, {"gate": shots}))

    def counts():
        return {one.label: one.count for one in visits_in(tmp_path)[0].sightings}

    label_visit(tmp_path, visit.id, {"deer": 3, "fox": None})
    label_visit(tmp_path, visit.id, {"deer": None, "fox": None})
    review(tmp_path, [(shot.id, "deer") for shot in shots])
    assert counts() == {"deer": 3, "fox": None}
    label_visit(tmp_path, visit.id, {"deer": 2})
    assert counts() == {"deer": 2}
    for wrong in ({"deer": 0}, {"deer": 1.5}, {"empty": 1}, {"deer": None, "empty": None}, {"deer": 1, "yeti": 1}):
        with pytest.raises(InputError):
            review(tmp_path, [Correction(shots[0].id, "deer", wrong)])


def test_the_timeline_follows_the_frames(tmp_path):
    make_store(tmp_path, {"gate": shots_of("DD FF"), "pond": shots_of("D")})
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as connection, connection:
        connection.execute("DELETE FROM frames WHERE camera = 'gate' AND label = 'fox'")
        connection.execute("UPDATE frames SET camera = 'gate', seq = 9 WHERE camera = 'pond'")
    assert [(visit.label, visit.frames) for visit in visits_in(tmp_path)] == [("deer", 3)]


@pytest.mark.parametrize(
    "wanted",
    [
        VisitFilter(),
        VisitFilter(camera="b:2", label="fox"),
        VisitFilter(label="empty", reviewed=False),
        VisitFilter(reviewed=True),
        VisitFilter(since=START + timedelta(hours=1), until=START + timedelta(hours=2), max_confidence=0.7),
    ],
)
def test_pages_hold_every_visit_that_passes_once(tmp_path, monkeypatch, wanted):
    rng = random.Random(0)
    marks = "".join(rng.choices("df-" + "." * 30, k=150))
    make_store(tmp_path, {name: shots_of(random_script(rng), marks) for name in ("a", "b:2", "c")})
    monkeypatch.setattr(timeline, "STRIDE", 7)
    monkeypatch.setattr(visit_pages, "EFFORT", 40)
    with Results.open(tmp_path) as results:
        names = [wanted.camera] if wanted.camera else ["a", "b:2", "c"]
        expected = [visit for name in names for visit in CameraVisits(results, name) if wanted.admits(visit)]
        listed, cursor = visit_page(results, wanted, limit=3)
        while cursor:
            page, cursor = visit_page(results, wanted, cursor, limit=3)
            listed += page
        assert listed == expected
        assert len(listed) > 2
        with pytest.raises(InputError, match="is not a cursor"):
            visit_page(results, wanted, "nan:1:a")


@pytest.mark.parametrize("seed", range(3))
def test_frames_whose_clock_jumps_to_and_fro_find_their_visits_in_linear_time(tmp_path, monkeypatch, seed):
    shots = shots_of("d" * 100 + " ff " + "f" * 100 + " d " + "-" * 100 + " dd")
    random.Random(seed).shuffle(shots)
    make_store(tmp_path, {"gate": shots})
    expected = {visit.id: visit.rows for visit in visits_in(tmp_path)}
    weighed, weigh = [], Hindsight.weigh
    monkeypatch.setattr(Hindsight, "weigh", lambda *given: (weighed.append(1), weigh(*given)))
    with Results.open(tmp_path) as results:
        assert Counter(visit.id for _, visit in with_visits(results, "gate")) == expected
    assert len(weighed) <= 4 * len(shots)
