"""A camera that is moved, blocked, fogged or dark is flagged from the right frame, and night is no fault."""

import csv
import random
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image

import t3a
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import Accept
from t3a.engine.cameras.rename_remove import Rename
from t3a.engine.cameras.submitting import submit_alone
from t3a.engine.cameras.view_monitor import Condition
from t3a.media.view_signature import glance_of
from t3a.sources.live.feeds.source import Shot
from t3a.store import Results, adjuster_state, faults
from t3a.store.faults import KINDS, faults_of
from t3a.store.writer import Writer
from tests.runtime.engine.cameras.test_announcer import START, Box
from tests.runtime.engine.upgrading.moving import taught
from tests.views import view_of


def at(minute):
    return START + timedelta(minutes=minute)


def changes(minutes, view):
    """Return each one's kind, whether it "begins" or "ends", the minute that it is dated, and that of its news."""
    condition, found = Condition(), []
    for minute in minutes:
        for one in condition.see(glance_of(Image.fromarray(view(minute))), at(minute), minute):
            dated = (datetime.fromisoformat(one.time) - START) / timedelta(minutes=1)
            found.append((one.kind, "ends" if one.seq is None else "begins", dated, minute))
    return found


def stored(folder):
    with Results.open(folder) as results:
        return faults_of(results), faults.saved_condition(results, "gate")


@pytest.mark.parametrize("kind", KINDS)
def test_a_live_camera_is_flagged_after_ten_minutes_and_not_for_less(kind):
    found = changes(range(60), lambda now: view_of(kind if 10 <= now < 19 or 30 <= now < 50 else None, now))
    assert found == [(kind, "begins", 30, 40), (kind, "ends", 50, 50)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_trap_is_flagged_at_its_fifth_visit(kind):
    visits = range(0, 20 * 1400, 1400)
    found = changes(visits, lambda now: view_of(kind if now >= visits[12] else None, now))
    assert found == [(kind, "begins", visits[12], visits[16])]


def daylight(minute):
    """Dusk begins at 18:00, and halves the light every three minutes."""
    return min(1.0, 2 ** ((360 - abs(minute % 1440 - 720)) / 3))


NIGHTS = {
    "infrared, with nothing of the day's view": lambda now: view_of(None, now, place=7, grey=True),
    "a weak lamp": lambda now: view_of("fogged", now, place=7, light=0.3),
    "unlit": lambda now: view_of(None, now, light=daylight(now)),
}


@pytest.mark.parametrize(("night", "start"), [*((night, 900) for night in NIGHTS), ("unlit", 0)])
def test_night_is_no_fault_and_hides_none(night, start):
    def view(now):
        return view_of("blocked" if now >= 3600 else None, now) if daylight(now) == 1 else NIGHTS[night](now)

    minutes = [now for now in range(start, 3750) if now % 30 == 0 or -2 < abs(now % 1440 - 720) - 360 < 20]
    assert changes(minutes, view) == [("blocked", "begins", 3600, 3720)]


def test_a_flash_that_fails_is_not_cleared_by_day():
    def view(now):
        return view_of("dark" if 5 * 1440 <= now < 9 * 1440 and daylight(now) < 1 else None, now)

    found = changes([day * 1440 + minute for day in range(10) for minute in (60, 120, 720)], view)
    assert found == [("dark", "begins", 5 * 1440 + 60, 7 * 1440 + 60), ("dark", "ends", *[9 * 1440 + 60] * 2)]


def test_a_lens_that_fogs_over_hours_does_not_become_the_usual():
    found = changes(range(0, 2400, 15), lambda now: view_of("fogged", now, veil=np.clip((now - 1600) / 600, 0, 0.9)))
    assert [one[:2] for one in found] == [("fogged", "begins")]


def test_a_moved_camera_is_watched_at_its_new_place():
    found = changes(range(70), lambda now: view_of("dark" if 40 <= now < 60 else None, now, place=int(now >= 10)))
    assert found == [("moved", "begins", 10, 20), ("dark", "begins", 40, 50), ("dark", "ends", 60, 60)]


def test_a_slip_the_setting_up_and_a_camera_that_never_stands_still_raise_nothing():
    assert changes(range(40), lambda now: np.roll(view_of(None, now), 4 * (now > 10), 1)) == []
    assert changes(range(40), lambda now: view_of(None, now, place=int(now < 4))) == []
    assert changes(range(40), lambda now: view_of(None, now, place=now * (now > 10))) == []


def test_five_months_of_a_real_trap_raise_nothing_until_it_is_turned(test_data):
    condition, found, folder = Condition(), [], test_data / "camera-trap"
    with (folder / "labels-timed.csv").open(newline="") as file:
        for seq, row in enumerate(csv.DictReader(file)):
            if condition.due(time := datetime.fromisoformat(row["time"])):
                glance = glance_of(Image.open(folder / row["file"]).convert("RGB"))
                found += condition.see(np.roll(glance, 12 * (seq >= 1400), 1), time, seq)
    ((kind, _, seq),) = found
    assert kind == "moved" and 1400 <= seq < 1460


STORY = [None] * 20 + ["fogged"] * 25 + [None] * 5 + ["moved"] * 30 + ["dark"] * 25


def frame(number):
    return view_of(STORY[number], number, place=100 * (STORY[number] == "dark"))


def show(box, number):
    box.gate.classify(Shot(lambda: frame(number), time=at(number / 2)))


def test_neither_crashes_nor_batches_change_what_is_found(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path / "whole") as runtime:
        gate = runtime.stream("gate")
        runtime.classify_many([(gate, frame(number), at(number / 2)) for number in range(len(STORY))])
    rng, box, number, committed = random.Random(0), Box(model, tmp_path / "broken"), 0, 0
    while number < len(STORY):
        show(box, number)
        number += 1
        if rng.random() < 0.3:
            box.cameras.commit()
            committed = number
        elif rng.random() < 0.1:
            box.crash()
            box, number = Box(model, tmp_path / "broken"), committed
    box.pipeline.close()
    found, _ = stored(tmp_path / "whole")
    assert stored(tmp_path / "broken") == stored(tmp_path / "whole")
    assert [one[1:4] for one in found] == [("fogged", at(10), at(23)), ("moved", at(25), None), ("dark", at(40), None)]


def test_the_motion_gate_hides_no_fault_and_a_failed_commit_loses_none(model, tmp_path, monkeypatch):
    def full(*arguments):
        raise t3a.StoreFullError("the disk is full")

    box = Box(model, tmp_path, motion=True)
    for number in range(45):
        show(box, number)
    with monkeypatch.context() as patch, pytest.raises(t3a.StoreFullError):
        patch.setattr(faults, "save", full)
        box.cameras.commit()
    box.pipeline.close()
    with Results.open(tmp_path) as results:
        (fogged,) = (frame for frame in results.frames() if frame.time == at(10))
        assert faults_of(results) == [("gate", "fogged", at(10), None, fogged.id)]


@pytest.mark.parametrize("ending", ["accept", "another crop", "damage"])
def test_faults_follow_a_rename_and_end_when_the_view_is_learned_anew(model, tmp_path, ending):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        for number in range(80):
            runtime.stream("old").classify(frame(number), time=at(number / 2))
    submit_alone(tmp_path, Rename("old", "gate"))
    found, state = stored(tmp_path)
    assert [one.kind for one in found if not one.until] == ["moved"] and "home 0" in state
    if ending == "accept":
        submit(tmp_path, Accept("gate"))
    elif ending == "damage":
        writer = Writer(tmp_path)
        writer.connection.execute("UPDATE conditions SET data = substr(data, 2)")
        writer.close()
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate", crop="left=30%" if ending == "another crop" else None)
        for minute in range(50, 70):
            gate.classify(view_of("moved", minute), time=at(minute))
    found, state = stored(tmp_path)
    assert len(found) == 2 and all(one.until for one in found) and "home 0" not in state


def test_a_moved_camera_starts_afresh_and_keeps_its_reviews_and_a_snapshot(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate")
        for number in range(80):
            seen = gate.classify(frame(number), time=at(number / 2))
            if number == 3:
                gate.correct(seen, "fox")
    with Results.open(tmp_path) as results:
        record = results.camera("gate")
        now, then = (adjuster_state.load_adjuster(results, record, name)[0] for name in ("", "before-move-1"))
    now, then = ({seq for seqs in one.support_ids() for seq in seqs} - {3} for one in (now, then))
    assert min(then) < 50 < min(now)
    assert taught(tmp_path) == {3: "fox"}
