"""A run costs what has changed, and comes to what it would if it opened every file."""

import os
import random
import shutil
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from t3a.engine.cameras import model_change
from t3a.engine.cameras.rename_remove import Remove
from t3a.engine.cameras.submitting import submit_alone
from t3a.media import identity
from tests.cards import NOON, frames_of, ingest, write_card, write_still

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a time of the last change")


class Cost:
    def __init__(self, monkeypatch):
        self.opened, self.loaded = set(), []
        open_path, adjuster = Path.open, model_change.load_adjuster

        def opening(path, *given, **named):
            self.opened.update([path.name] if path.suffix == ".JPG" else [])
            return open_path(path, *given, **named)

        def loading(results, camera, *given):
            self.loaded.append(camera.name)
            return adjuster(results, camera, *given)

        monkeypatch.setattr(Path, "open", opening)
        monkeypatch.setattr(model_change, "load_adjuster", loading)


@pytest.fixture
def cards(tmp_path):
    for first, folder in enumerate(["gate/100MEDIA", "gate/101MEDIA", "pond"]):
        write_card(tmp_path / "cards" / folder, 8, 10 * first)
    (tmp_path / "cards/pond/IMG_0003.JPG").write_bytes(b"damaged")
    return tmp_path / "cards"


@pytest.fixture
def run(model, cards, tmp_path):
    ingest(model, cards, tmp_path / "out")
    return lambda: ingest(model, cards, tmp_path / "out")


def test_known_files_are_not_opened(run, cards, monkeypatch):
    write_still(cards / "gate/101MEDIA/IMG_0008.JPG", time=NOON, seed=99)
    cost = Cost(monkeypatch)
    assert (run().known, cost.opened, cost.loaded) == (24, {"IMG_0008.JPG"}, ["gate"])
    cost = Cost(monkeypatch)
    assert (run().known, cost.opened, cost.loaded) == (25, set(), [])


def test_where_times_tell_nothing_every_file_is_opened(model, cards, tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "COARSE", 1)
    ingest(model, cards, tmp_path / "out")
    cost = Cost(monkeypatch)
    assert (ingest(model, cards, tmp_path / "out").known, len(cost.opened)) == (24, 8)


def test_a_file_is_met_again_once_its_row_is_gone(run, tmp_path):
    submit_alone(tmp_path / "out", Remove("pond", None))
    assert run().files == {"ok": 7, "error": 1}


def mishandle(cards, rng, step):
    files = sorted(cards.rglob("*.JPG"))
    file, folder = rng.choice(files), rng.choice(files).parent
    status, kind = file.stat(), rng.randrange(8)
    if kind < 3:
        for number in rng.sample(range(12 + step), 3):
            time = rng.choice([None, NOON + timedelta(hours=rng.randrange(-9, 9)), NOON, datetime(2017, 1, 1)])
            path = write_still(folder / f"IMG_{number + 8 * kind:04}.JPG", None, time, rng.randrange(10**6))
            os.utime(path, (1e9, 1e9))
    elif kind == 3:
        file.rename(folder / f"IMG_{rng.randrange(20):04}.JPG")
    elif kind == 4:
        shutil.copy2(file, folder / f"COPY_{step}.JPG")
    elif kind == 5:
        folder.rename(folder.with_name(f"{102 + step}MEDIA") if folder.name != "pond" else folder)
    else:  # with the size and the time that it had
        content = file.read_bytes()
        file.write_bytes(content.replace(b"2024:05", b"2024:06") if kind == 6 else content[::-1])
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("seed", range(3))
def test_the_results_are_those_of_opening_every_file(model, cards, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    for step in range(8):
        outcomes = []
        for coarse in (identity.COARSE, 1):
            with monkeypatch.context() as patch:
                patch.setattr(identity, "COARSE", coarse)
                summary = ingest(model, cards, tmp_path / str(coarse))
            outcomes.append((summary, frames_of(tmp_path / str(coarse))))
        assert outcomes[0] == outcomes[1], step
        for _ in range(2):
            mishandle(cards, rng, 2 * step + _)


def test_a_reset_is_seen_across_the_files_that_were_passed_over(run, cards, tmp_path, caplog):
    for number, minute in ((8, 5), (9, 1)):
        write_still(cards / f"gate/101MEDIA/IMG_{number:04}.JPG", time=datetime(2017, 1, 1, 0, minute), seed=number)
    run()
    assert "from 2024-05-04 12:05:40 to 2017-01-01 00:05:00 at gate/101MEDIA/IMG_0008.JPG" in caplog.text
    for number, minute in ((0, 30), (1, 20)):
        write_still(cards / f"gate/102MEDIA/IMG_{number:04}.JPG", time=datetime(2017, 1, 1, 0, minute), seed=minute)
    run()
    assert [row.time.minute for row in frames_of(tmp_path / "out")[16:20]] == [5, 1, 30, 20]
