import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta, timezone

import pytest

from t3a.base.errors import InputError
from t3a.domain import visits as rule
from t3a.domain.reviews import StaleReviewError, version_of
from t3a.domain.tally import Tally
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import UndoReviews
from t3a.outputs.sightings import with_visits
from t3a.store import Results, pages, reviews
from t3a.store.pages import Filter, visit_page
from t3a.store.visits import CameraVisits, find_visit, frames_between, frames_of, is_private
from tests import cards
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


def frame_labels(folder):
    letters = {label: letter for letter, label in LABELS.items()} | {"unknown": "?"}
    return "".join(letters[frame.label] for frame in cards.frames_of(folder))


def teaching(folder):
    return [frame.taught_label for frame in cards.frames_of(folder)]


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
        ("DDDDD", "..f", ["deer+fox"]),
        ("dd", "f", ["deer+fox"]),
        ("DD", "ff", ["fox"]),
        ("DDDDf", "ddddf", ["deer+fox"]),
        ("Dff", "d", ["fox+deer"]),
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


def test_a_copied_card_is_not_one_visit(tmp_path):
    shots = [Shot("deer", 0), *(Shot(label, 5, source="file") for label in ("deer", "deer", "fox")), Shot("deer", 10)]
    found = visits_in(make_store(tmp_path, {"gate": shots}))
    assert [(visit.label, visit.frames) for visit in found] == [("deer", 2), ("deer", 2), ("fox", 1)]


def stream_of(script, source="clock"):
    return shots_of(script, source=source, streamed=True)


@pytest.mark.parametrize(
    ("script", "classes", "expected"),
    [
        ("-----DF-----", "-df", [("empty", 5), ("deer", 2), ("empty", 5)]),
        ("--dfdfdfd---F", "-df", [("empty", 2), ("deer", 7), ("empty", 3), ("fox", 1)]),
        ("DD-DD-DD--DD--", "-df", [("deer", 14)]),
        ("DDD DDD", "-df", [("deer", 3), ("deer", 3)]),
        ("DDDDFDDDFFFFFDF", "df", [("deer", 8), ("fox", 7)]),
    ],
)
@pytest.mark.parametrize("batch", [1, 100])
def test_a_streams_visit_lasts_while_something_is_in_view_or_the_state_stays(
    tmp_path, script, classes, expected, batch
):
    make_store(tmp_path, {"gate": stream_of(script)}, [LABELS[one] for one in classes], batch)
    assert [(visit.label, visit.frames) for visit in visits_in(tmp_path)] == expected


def test_frames_with_given_times_may_be_bursts_and_so_need_a_change_to_outlast_the_gap(tmp_path):
    make_store(tmp_path, {"gate": stream_of("--DD-----D" + "-" * 70 + "FF", "given")})
    assert [(visit.label, visit.frames) for visit in visits_in(tmp_path)] == [("deer", 10), ("empty", 70), ("fox", 2)]


def test_a_person_withholds_only_their_own_stay_and_the_empty_frames_beside_it(tmp_path):
    make_store(tmp_path, {"gate": stream_of("----DD----PPPP----FF----")})
    with Results.open(tmp_path) as results:
        hidden = [is_private(results, visit) for visit in CameraVisits(results, "gate")]
    assert hidden == [False, False, True, True, True, False, False]


@pytest.mark.parametrize("seed", range(6))
def test_the_table_is_what_a_cut_of_all_the_frames_gives(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(rule, "MOST_EMPTY", 5)
    rng = random.Random(seed)
    shots = stream_of("".join(letter * rng.randint(1, 7) for letter in random_script(rng, 60)))
    for _ in range(10 * (seed % 3)):  # some come late
        shots.append(shots.pop(rng.randrange(len(shots))))
    make_store(tmp_path, {"gate": shots}, batch=rng.randint(1, 9))
    with Results.open(tmp_path) as results:
        whole = rule.cut(frames_between(results, "gate"), rule.VisitRules(), results.model)
        assert list(CameraVisits(results, "gate")) == list(whole)


def random_script(rng, length=150):
    return "".join(rng.choices("---dDDfFFpP  ", k=length))


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_reading_changes_nothing_and_every_frame_finds_its_visit(tmp_path, seed):
    rng = random.Random(seed)
    shots = shots_of(random_script(rng))
    in_order = [(one.start, one.frames, one.labels) for one in visits_in(make_store(tmp_path / "a", {"gate": shots}))]
    rng.shuffle(shots)
    visits = visits_in(make_store(tmp_path / "b", {"gate": [*shots, Shot(None, 3)]}, batch=1 + 3 * seed))
    assert [(one.start, one.frames, one.labels) for one in visits] == in_order
    with Results.open(tmp_path / "b") as results:
        homes = {frame.id: visit for visit in visits for frame in frames_of(results, visit)}
        assert homes.keys() == {shot.id for shot in shots}
        finder = CameraVisits(results, "gate")
        assert all(finder.of(frame) == homes.get(frame.id) for frame in results.frames())
        assert all(find_visit(results, f"v{id[1:]}") == visit for id, visit in homes.items())


@pytest.mark.parametrize("seed", range(8))
def test_confirming_keeps_the_labels_their_order_and_the_best_frame(tmp_path, seed):
    def seen():
        return [(one.id, one.labels, one.sightings[0].best.id) for one in visits_in(tmp_path)]

    rng = random.Random(seed)
    shots = shots_of(random_script(rng))
    for shot in shots:
        shot.confidence += rng.random() / 100
    make_store(tmp_path, {"gate": shots})
    before = seen()
    review(tmp_path, [(best, labels[0]) for _, labels, best in before if labels != ["empty"]])
    assert seen() == before
    review(tmp_path, [(id, dict.fromkeys(labels)) for id, labels, _ in before])
    assert seen() == before

    review(tmp_path, [(shot.id, rng.choice([*LABELS.values(), None, None])) for shot in rng.sample(shots, 60)])
    before = seen()
    review(tmp_path, [(id, dict.fromkeys(labels)) for id, labels, _ in before])
    assert [one[:2] for one in seen()] == [one[:2] for one in before]
    assert all(visit.reviewed for visit in visits_in(tmp_path))


def test_a_review_of_a_visit_settles_it_and_leaves_its_empty_frames_unknown(tmp_path):
    shots = shots_of("--DDf-- ---")
    first, second = visits_in(make_store(tmp_path, {"gate": shots}))
    review(tmp_path, [(first.id, "Fox"), (second.id, "deer")])
    assert (labels_in(tmp_path), frame_labels(tmp_path)) == (["fox", "deer"], "??fff?????")
    assert teaching(tmp_path) == [None] * 2 + ["fox"] * 3 + [None] * 5
    review(tmp_path, [(second.id, "deer")], shown=shots[8].id)
    assert frame_labels(tmp_path) == "??fff???d?" and visits_in(tmp_path)[1].sightings[0].best.id == shots[8].id
    review(tmp_path, [(first.id, "empty")])
    assert (labels_in(tmp_path), frame_labels(tmp_path)[:7]) == (["empty", "deer"], "-------")
    review(tmp_path, [(first.id, "deer"), (shots[0].id, "empty"), (first.id, "fox")])
    assert frame_labels(tmp_path)[:7] == "-?fff??"
    review(tmp_path, [(first.id, None)])
    (now, _), then = visits_in(tmp_path), first.sightings[0]
    assert now.sightings == (replace(then, best=replace(then.best, revision=now.revision)),)


def test_a_part_of_a_reviewed_visit_that_shows_nothing_known_is_no_sighting(tmp_path):
    (visit,) = visits_in(make_store(tmp_path, {"gate": [Shot("deer", 0), Shot("empty", 50), Shot("empty", 51)]}))
    review(tmp_path, [(visit.id, "fox")])
    assert labels_in(tmp_path, 10) == ["fox", "unknown"]


def test_a_review_of_a_frame_changes_that_frame_and_adds_its_species(tmp_path):
    shots = shots_of("D" * 29)
    make_store(tmp_path, {"gate": shots})
    review(tmp_path, [(shots[3].id, "fox")])
    (visit,) = visits_in(tmp_path)
    assert [(one.label, one.frames, one.reviewed) for one in visit.sightings] == [("deer", 28, False), ("fox", 1, True)]


def test_a_second_species_stays_second_and_counts_survive_confirming(tmp_path):
    shots = shots_of("DFFF")
    (visit,) = visits_in(make_store(tmp_path, {"gate": shots}))

    def counts():
        return [(one.label, one.count) for one in visits_in(tmp_path)[0].sightings]

    review(tmp_path, [(visit.id, {"deer": 3, "fox": None})])
    review(tmp_path, [(visit.id, {"deer": None, "fox": None}), (shots[1].id, "fox")])
    assert counts() == [("deer", 3), ("fox", None)]
    review(tmp_path, [(visit.id, {"deer": 2})])
    assert counts() == [("deer", 2)]
    review(tmp_path, [(visit.id, "deer")], complete=True)
    assert counts() == [("deer", None)]
    for wrong in ({"deer": 0}, {"deer": 1.5}, {"empty": 1}, {"deer": None, "empty": None}, {"deer": 1, "yeti": 1}):
        with pytest.raises(InputError):
            review(tmp_path, [(shots[0].id, wrong)])


def test_the_log_only_grows_and_an_undo_puts_back_what_was_there(tmp_path):
    shots = shots_of("-DDf")
    (visit,) = visits_in(make_store(tmp_path, {"gate": shots}))
    states, made = [], []
    for by, said in (("Ana", (shots[3].id, "person")), ("Ben", (visit.id, "fox")), (None, (visit.id, None))):
        states.append((frame_labels(tmp_path), labels_in(tmp_path)))
        made += review(tmp_path, [said], by=by)
    with pytest.raises(StaleReviewError):
        submit(tmp_path, UndoReviews(made[1:2]))
    for revision in reversed(made):
        submit(tmp_path, UndoReviews([revision], "Ana"))
        assert (frame_labels(tmp_path), labels_in(tmp_path)) == states.pop()
    with Results.open(tmp_path) as results:
        log = [(one.revision, one.by, one.whole, one.undoes) for _, one in reviews.log(results)]
    assert log[:3] == [(1, "Ana", False, None), (2, "Ben", True, None), (3, None, True, None)]
    assert [(one[0], one[3]) for one in log[3:]] == [(4, 3), (5, 2), (6, 1)]


def test_a_review_is_stale_once_the_log_has_a_later_one_of_its_frames(tmp_path):
    shots = shots_of("DD FF")
    first, second = visits_in(make_store(tmp_path, {"gate": shots}))
    review(tmp_path, [(second.id, "deer")])
    assert review(tmp_path, [(first.id, "fox")], versions=["other", version_of(first)]) == [2]
    assert review(tmp_path, [(first.id, "fox")], versions=[version_of(first)]) == []
    for id, version in ((first.id, version_of(first)), (shots[0].id, "0")):
        with pytest.raises(StaleReviewError):
            review(tmp_path, [(id, "deer")], versions=[version])


def test_a_streams_visit_that_has_grown_is_reviewed_as_far_as_it_was_seen(tmp_path):
    gate, trap = stream_of("DDDDD"), shots_of("DDDDD")
    make_store(tmp_path, {"gate": gate, "trap": trap})
    review(tmp_path, [(f"v{gate[0].id[1:]}", "fox")], versions=["0.3"])
    assert frame_labels(tmp_path)[:5] == "fffdd"
    with pytest.raises(StaleReviewError):
        review(tmp_path, [(f"v{trap[0].id[1:]}", "fox")], versions=["0.3"])


@pytest.mark.parametrize(
    "wanted",
    [
        Filter(),
        Filter(camera="b:2", label="fox"),
        Filter(label="empty", reviewed=False),
        Filter(reviewed=True),
        Filter(since=START + timedelta(hours=1), until=START + timedelta(hours=2), max_confidence=0.7),
    ],
)
def test_pages_hold_every_visit_that_passes_once(tmp_path, monkeypatch, wanted):
    rng = random.Random(0)
    marks = "".join(rng.choices("df-" + "." * 30, k=150))
    make_store(tmp_path, {name: shots_of(random_script(rng), marks) for name in ("a", "b:2", "c")})
    monkeypatch.setattr(pages, "STRIDE", 7)
    with Results.open(tmp_path) as results:
        names = [wanted.camera] if wanted.camera else ["a", "b:2", "c"]
        expected = [visit for name in names for visit in CameraVisits(results, name) if wanted.admits(visit)]
        listed, cursor = visit_page(results, wanted, None, 3)
        while cursor:
            page, cursor = visit_page(results, wanted, cursor, 3)
            listed += page
        assert listed == expected
        assert len(listed) > 2
        with pytest.raises(InputError, match="is not a cursor"):
            visit_page(results, wanted, b"nan:1:a".hex(), 3)


@pytest.mark.parametrize("seed", range(3))
def test_frames_whose_clock_jumps_to_and_fro_are_stored_and_listed_in_linear_time(tmp_path, monkeypatch, seed):
    shots = shots_of("dd ff " * 150)
    random.Random(seed).shuffle(shots)
    tallied, add = [], Tally.add
    monkeypatch.setattr(Tally, "add", lambda *given: (tallied.append(1), add(*given)))
    make_store(tmp_path, {"gate": shots}, batch=10)
    with Results.open(tmp_path) as results:
        assert set(Counter(visit.id for _, visit in with_visits(results, "gate")).values()) == {2}
    assert len(tallied) <= 12 * len(shots)
