import sqlite3
from contextlib import closing

import pytest

import t3a
from t3a.base.errors import InputError, StoreError
from t3a.web.report import page as page_module
from t3a.web.report import write_report
from tests.models import picture_of
from tests.runtime.web.report.stores import CLASSES, Shot, data_of, hourly, make_store


def shown(page, gallery, label=None, camera=0):
    """Return a gallery's (total, withheld, dropped), and the ids of its pictures."""
    galleries = data_of(page, f"galleries-{camera}")
    entry = galleries[gallery]
    if label:
        (entry,) = (one for one in entry if one["label"] == label)
    counts = entry["total"], entry["withheld"], entry["dropped"]
    return counts, [galleries["frames"][place]["id"] for place in entry["shown"]]


def test_galleries_hold_the_right_frames_with_corrections_applied(tmp_path):
    shots = [
        Shot("deer", 0, confidence=0.7),
        Shot("deer", 100, plain="empty", confidence=0.4),
        Shot("deer", 200, confidence=0.3, correction="fox"),
        Shot("empty", 300, confidence=0.5, correction="badger"),
        Shot(None, 400),
    ]
    page = write_report(make_store(tmp_path, {"gate": shots}), people=True)
    ids = [shot.id for shot in shots]
    assert page == tmp_path / "report.html"
    assert sorted(shown(page, "labels", "deer")[1]) == sorted(ids[:2])
    assert shown(page, "labels", "fox")[1] == [ids[2]]
    assert shown(page, "labels", "badger")[1] == [ids[3]]
    assert shown(page, "changed")[1] == [ids[1]]
    assert shown(page, "unsure")[1] == [ids[1], ids[0]]
    assert shown(page, "reviewed")[1] == [ids[3], ids[2]]
    assert shown(page, "supports", "deer")[1] == ids[:3]
    assert page.read_text(encoding="utf-8").count('"jpeg":') == 4


@pytest.mark.parametrize("source", ["exif", "file"])
@pytest.mark.parametrize(
    "person",
    [
        {"label": "person", "plain": "deer"},
        {"label": "deer", "plain": "person"},
        {"label": "deer", "correction": "person"},
        {"label": "deer", "correction": "Human"},
        {"label": "deer", "correction": "People"},
        {"label": "person", "correction": "deer"},
        {"label": "deer", "correction": "vehicle"},
        {"label": "deer", "correction": "ranger"},  # of no kind yet
    ],
)
def test_no_picture_of_a_burst_with_a_person_is_in_the_file(tmp_path, person, source):
    burst = [Shot(**(person if at == 4 else {"label": "deer"}), time=1000 + at, source=source) for at in range(9)]
    others = [Shot("fox", time, source=source) for time in (0, 2000)]
    make_store(tmp_path, {"gate": [others[0], *burst, others[1]]})
    page = write_report(tmp_path, people=True)
    assert all(shot.is_in(page) for shot in burst)
    counts = data_of(page)["cameras"]

    write_report(tmp_path)
    assert not any(shot.is_in(page) for shot in burst)
    assert all(shot.is_in(page) for shot in others)
    assert data_of(page)["cameras"] == counts


@pytest.mark.parametrize("name", ["People", "persons", "HUMANS", "Homo_sapiens", "person on horse", "HumanStaff"])
def test_people_are_left_out_by_any_spelling_and_without_a_role(tmp_path, name, caplog):
    shots = [Shot(name, 0), Shot("deer", 900, correction=f"{name} (2)"), Shot("non-human primate", 1800)]
    page = write_report(make_store(tmp_path, {"gate": shots}, ("deer", name, "non-human primate")))
    assert [shot.is_in(page) for shot in shots] == [False, False, True]
    assert "no class for people" not in caplog.text


def test_so_are_vehicles(tmp_path):
    shots = hourly(*(names := ("Vehicles", "farm_truck", "caracal")))
    page = write_report(make_store(tmp_path, {"gate": shots}, names))
    assert [shot.is_in(page) for shot in shots] == [False, False, True]


def test_the_part_of_a_burst_where_a_person_went_unrecognised_is_left_out_too(tmp_path):
    labels = ["deer"] * 3 + ["empty"] * 3 + ["person"] * 3 + ["empty"] * 3
    burst, later = [Shot(label, at) for at, label in enumerate(labels)], Shot("empty", 90)
    page = write_report(make_store(tmp_path, {"gate": [*burst, later]}))
    assert not any(shot.is_in(page) for shot in burst)
    assert shown(page, "labels", "empty") == ((7, 6, 0), [later.id])


def test_a_model_that_cannot_see_people_says_so(tmp_path, caplog):
    page = write_report(make_store(tmp_path, {"gate": hourly("deer")}, CLASSES[:3]))
    assert "no class for people" in caplog.text
    assert "no class for people" in page.read_text(encoding="utf-8")


def test_the_pictures_are_bounded_and_every_class_gets_its_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "MAX_PICTURES", 20)
    cameras = {name: hourly("fox", *["deer"] * 40, *["empty"] * 40) for name in ("gate", "pond")}
    page = write_report(make_store(tmp_path, cameras))
    assert page.read_text(encoding="utf-8").count('"jpeg":') == 20
    assert all(shots[0].is_in(page) for shots in cameras.values())
    (total, *_), some = shown(page, "labels", "deer")
    assert total == 40 > len(some) > 0

    write_report(tmp_path, cameras=["gate"])
    assert [camera["name"] for camera in data_of(page)["cameras"]] == ["gate"]
    assert len(shown(page, "labels", "deer")[1]) > len(some)


def test_a_selection_takes_each_sighting_before_a_second_frame_of_any(tmp_path):
    long_burst = [Shot("deer", at / 10, confidence=0.8) for at in range(200)]
    singles = [Shot("deer", 3600 * hour, confidence=0.99) for hour in range(1, 9)]
    page = write_report(make_store(tmp_path, {"gate": long_burst + singles}))
    some = shown(page, "labels", "deer")[1]
    assert len(some) == 24
    assert {shot.id for shot in singles} < set(some[:9])


def test_with_room_for_few_pictures_the_animals_come_before_the_empty_frames(tmp_path, monkeypatch):
    make_store(tmp_path, {"gate": hourly(*["empty"] * 9, "fox", "deer", "deer")})
    monkeypatch.setattr(page_module, "MAX_PICTURES", 1)
    page = write_report(tmp_path)
    assert [len(shown(page, "labels", label)[1]) for label in ("deer", "fox", "empty")] == [1, 0, 0]


def test_a_damaged_state_costs_only_the_supports(tmp_path, caplog):
    (shot,) = shots = hourly("deer")
    make_store(tmp_path, {"gate": shots})
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as connection, connection:
        connection.execute("DELETE FROM blocks")
    page = write_report(tmp_path)
    assert shot.is_in(page)
    assert "could not be loaded" in data_of(page, "galleries-0")["supportsError"]
    assert "the saved state of camera 'gate'" in caplog.text


def test_it_is_written_beside_a_running_writer(tmp_path, model):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate")
        seen = gate.classify(picture_of("deer"))
        gate.correct(seen, "fox")
        assert shown(write_report(tmp_path), "labels", "fox")[1] == [seen.id]
        assert gate.classify(picture_of("empty")).label == "empty"


def test_mistakes_are_named_and_harm_nothing(tmp_path):
    folder = make_store(tmp_path / "results", {"gate": hourly("deer")})
    with pytest.raises(InputError, match=r"ends in \.html"):
        write_report(folder, folder / "results.sqlite")
    with pytest.raises(InputError, match="Did you mean 'gate'"):
        write_report(folder, cameras=["gaet"])
    with pytest.raises(StoreError, match="is not a results folder"):
        write_report(tmp_path)
    assert write_report(folder, tmp_path / "new" / "Season.HTML").is_file()
    assert not (folder / "report.html").exists()
