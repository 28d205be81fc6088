"""`t3a streams RESULTS clock`, `rename` and `remove`."""

import shutil
from datetime import datetime, timedelta

import pytest

import t3a
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import ShiftClock
from t3a.engine.cameras.rename_remove import Merge, Rename
from t3a.engine.cameras.submitting import submit_alone
from t3a.store import Results, adjuster_state
from t3a.store.admin import Choice, chosen_files
from t3a.store.visits import CameraVisits
from tests.cards import NOON, blend, current_rows, frames_of, ingest, write_card, write_clip
from tests.models import picture_of
from tests.reviews import review


@pytest.fixture
def cards(model, tmp_path):
    write_card(tmp_path / "cards/gate/100RECNX", 4)
    write_card(tmp_path / "cards/gate/101RECNX", 4, first=4)
    write_clip(tmp_path / "cards/gate/101RECNX/IMG_0009.avi", [picture_of("fox")] * 2, rate=1)
    write_card(tmp_path / "cards/barn", 3, first=50)
    ingest(model, tmp_path / "cards", tmp_path / "out")
    return tmp_path / "cards"


@pytest.fixture
def out(cards):
    return cards.parent / "out"


def hours(out):
    times = ((row["time"], row["recorded_time"]) for row in current_rows(out) if row["camera"] == "gate")
    return [(datetime.fromisoformat(now) - datetime.fromisoformat(then)) / timedelta(hours=1) for now, then in times]


def visits(out):
    with Results.open(out) as results:
        return [(visit.start, visit.frames) for visit in CameraVisits(results, "gate") if visit.dated]


def test_a_clock_is_shifted_in_parts_and_for_later_files_and_put_back(cli, model, cards, out):
    before = frames_of(out)
    assert "10 frames are at -1h" in cli("streams", out, "clock", "gate", "-1h").stdout
    cli("streams", out, "clock", "gate", "+02:00", "--clips")
    cli("streams", out, "clock", "gate", "-1d", "--from", "100recnx\\img_0003.jpg", "--to", before[8].id)
    assert hours(out) == [-1] * 3 + [-25] * 3 + [-1] * 2 + [1] * 2
    assert visits(out)[0] == (NOON + timedelta(hours=-25, seconds=60), 3)
    assert [frame.recorded_time for frame in frames_of(out)] == [frame.time for frame in before]
    assert [frame.file.time for frame in frames_of(out)[:11]] == [frame.time for frame in frames_of(out)[:11]]

    write_card(cards / "gate/102RECNX", 1, first=20)
    cli("run", model, cards, "--out", out)
    assert hours(out)[-1] == -1
    cli("streams", out, "clock", "gate", "0")
    assert hours(out) == [0] * 11
    assert frames_of(out)[:-1] == before


def test_a_running_program_takes_a_shift_once_for_each_frame(model, out):
    with t3a.Runtime(model, state=out) as runtime:
        pond = runtime.stream("pond")
        pond.unfreeze()
        pond.classify(blend(0), time=NOON)
        submit(out, ShiftClock("pond", 60, None, ("stills", "clips")))
        assert pond.classify(blend(1), time=NOON).time == NOON + timedelta(minutes=1)
        with pytest.raises(t3a.StoreBusyError):
            submit_alone(out, Rename("pond", "lake"))
    assert [(frame.time - NOON).seconds for frame in frames_of(out)[-2:]] == [60, 60]


def test_a_renamed_folder_is_noticed_and_followed(cli, model, cards, out):
    cli("correct", out, "gate/100RECNX/IMG_0001.JPG", "fox")
    before = {frame.id: frame.label for frame in frames_of(out)}
    (cards / "gate").rename(cards / "north gate")
    assert f"t3a streams {out} rename gate 'north gate'" in cli("run", model, cards, "--out", out, status=1).stderr
    cli("streams", out, "rename", "gate", "north gate")
    assert {row["camera"] for row in current_rows(out)} == {"barn", "north gate"}
    for name in ("north gate", "gate"):
        next(cards.glob("*gate")).rename(cards / name)
        assert ingest(model, cards, out).frames == 0
        assert {frame.id: frame.label for frame in frames_of(out)} == before
        assert all(frame.original.is_file() for frame in frames_of(out))


def test_a_merge_keeps_ids_and_reviews_and_counts_doubles_once(model, cards, out):
    shutil.copytree(cards / "gate/100RECNX", cards / "gate2/100RECNX")
    write_card(cards / "gate2/102RECNX", 2, first=30)
    ingest(model, cards, out, copies=True)
    rows = frames_of(out)
    gate, gate2 = ([frame for frame in rows if frame.camera == name] for name in ("gate", "gate2"))
    review(out, [(gate[0].id, "deer"), (gate2[0].id, "fox"), (gate2[5].id, "empty")])

    assert submit_alone(out, Rename("gate", "gate2")) == Merge("gate", 4)
    merged = [frame for frame in frames_of(out) if frame.camera != "barn"]
    assert [(frame.id, frame.camera) for frame in merged] == [(frame.id, "gate2") for frame in gate + gate2[4:]]
    assert {frame.id: frame.label for frame in merged if frame.correction} == {gate[0].id: "fox", gate2[5].id: "empty"}
    with Results.open(out) as results:
        assert [(camera.name, camera.seen) for camera in results.cameras()] == [("barn", 3), ("gate2", 12)]
        state = adjuster_state.load_adjuster(results, results.camera("gate2"))[0].state()
    assert sorted(state["correction_ids"]) == [merged[0].seq, merged[-1].seq]
    shutil.rmtree(cards / "gate2/100RECNX")
    assert ingest(model, cards, out).frames == 0


def test_removing_says_what_will_go_and_asks(cli, model, cards, out):
    cli("correct", out, "gate/100RECNX/IMG_0001.JPG", "fox")
    arguments = ("streams", out, "remove", "gate", "--to", "100RECNX/IMG_0001.JPG")
    for answer in ("n\n", ""):
        assert "2 frames of 2 files, with 1 reviews" in cli(*arguments, input=answer, status=1).stdout
    assert len(frames_of(out)) == 13
    cli(*arguments, input="y\n")
    assert (ingest(model, cards, out).frames, len(current_rows(out))) == (0, 11)
    cli("streams", out, "remove", "gate", "--yes")
    assert {row["camera"] for row in current_rows(out)} == {"barn"}
    assert ingest(model, cards, out).frames == 10


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (Choice(["IMG_0001.JPG"]), "names 2 files"), (Choice(["RECNX"]), "no file or folder"),
        (Choice(first="101RECNX", last="100RECNX"), "comes before"),
    ],
)  # fmt: skip
def test_an_unclear_choice_of_files_is_refused(out, choice, message):
    with Results.open(out) as results, pytest.raises(t3a.InputError, match=message):
        chosen_files(results, "gate", choice)
