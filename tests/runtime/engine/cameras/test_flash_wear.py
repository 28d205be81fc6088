"""A live camera writes little more than it keeps, and a crash, a backup or retention loses nothing by that."""

import shutil
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from t3a.engine.cameras import cache as roster
from t3a.engine.cameras.rename_remove import Remove
from t3a.engine.cameras.submitting import submit_alone
from t3a.engine.observer import Look, Observation
from t3a.media.box import WHOLE
from t3a.store import Results, adjuster_state, packs, pictures
from t3a.store.outbox import MQTT, STDOUT
from t3a.store.results import back_up
from t3a.store.retention import Retention
from t3a.store.visits import CameraVisits
from tests.models import picture_of
from tests.runtime.engine.cameras.test_announcer import START, Box


class Live(Box):
    def __init__(self, model, folder):
        super().__init__(model, folder, {"max_length": 600}, adjuster="guarded")
        self.writer, self.rng, self.thumbnails = self.cameras._writer, np.random.default_rng(0), {}
        self.looks = [self.pipeline.observer.observe(picture_of(label)).looks[0] for label in ("deer", "fox")]

    def run(self, frames, every=10):
        """Two frames a second, each of 4 KB, with a new event every 200."""
        for at in range(len(self.thumbnails), len(self.thumbnails) + frames):
            features = self.looks[at // 200 % 2].features
            look = Look(WHOLE, (features * self.rng.uniform(0.7, 1.3, len(features))).astype(np.float32))
            seen = Observation((look,), self.rng.bytes(4000), START + timedelta(seconds=at / 2), "given")
            self.thumbnails[self.cameras.answer("gate", [seen])[0].row.id] = seen.thumbnail
            if at % every == every - 1:
                self.cameras.commit(defer=True)
                self.take(STDOUT), self.take(MQTT)

    def state(self):
        return self.cameras._cache.loaded["gate"].adjuster.state()


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def written():
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the kernel's count")
def test_it_writes_little_more_than_it_keeps(model, tmp_path):
    Live(model, tmp_path).pipeline.close()
    kept, before, box = size(tmp_path), written(), Live(model, tmp_path)
    box.run(600)
    box.pipeline.close()
    assert 1 < (written() - before) / (size(tmp_path) - kept) < 1.6


@pytest.mark.parametrize("ending", ["crash", "stop"])
def test_the_state_agrees_with_the_rows_after_a_crash_and_is_exact_after_a_stop(model, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(roster, "MAX_BEHIND", 50)
    box = Live(model, tmp_path)
    box.run(90)
    state = box.state()
    with Results.open(tmp_path) as results:
        assert (results.camera("gate").behind, results.count()) == (30, 90)
        assert adjuster_state.supports(results, "gate") != adjuster_state.supports(results, "gate", saved=True)
    box.crash() if ending == "crash" else box.pipeline.close()
    box = Live(model, tmp_path)
    with Results.open(tmp_path) as results:
        assert results.camera("gate").behind == 0
        for name, array in adjuster_state.load_adjuster(results, results.camera("gate"))[0].state().items():
            np.testing.assert_allclose(array, state[name], atol=0.05 * (ending == "crash"), rtol=0, err_msg=name)
    box.pipeline.close()


def test_retention_deletes_packs_and_keeps_what_matters_of_them(model, tmp_path):
    box = Live(model, tmp_path)
    retention = Retention(box.writer, 3_000_000, box.cameras.commit)
    for _ in range(16):
        box.run(100, every=50)
        while retention.step():
            pass
        assert retention.on_disk() == size(tmp_path) <= 3_000_000
    state = box.state()
    box.crash()
    with Results.open(tmp_path) as results:
        found = {id: jpeg for id in box.thumbnails if (jpeg := results.thumbnail(id))}
        assert 200 < len(found) < 700 and found.items() <= box.thumbnails.items()
        assert {event.best.id for event in CameraVisits(results, "gate")} <= found.keys()
        assert results.row("SELECT min(key) FROM packs")[0] > 10
        assert (
            adjuster_state.load_adjuster(results, results.camera("gate"))[0].state()["history_learned"]
            == state["history_learned"]
        )


def test_a_reader_keeps_its_moment_while_packs_are_given_up(model, tmp_path):
    box = Live(model, tmp_path)
    retention = Retention(box.writer, 1_500_000, box.cameras.commit)
    box.run(450, every=50)
    with Results.open(tmp_path) as results:
        assert results.count() == 450
        while retention.step():
            pass
        assert {id: results.thumbnail(id) for id in box.thumbnails} == box.thumbnails
    files = len(list(packs.files(tmp_path)))
    retention.step()
    assert len(list(packs.files(tmp_path))) == box.writer.results.row("SELECT count(*) FROM packs")[0] < files
    box.pipeline.close()


def test_a_backup_has_the_packs_and_a_removed_camera_is_wiped_from_them(model, tmp_path):
    box = Live(model, tmp_path / "results")
    box.run(20)
    back_up(tmp_path / "results", tmp_path / "copy")
    box.pipeline.close()
    submit_alone(tmp_path / "results", Remove("gate", None))
    assert {byte for path in packs.files(tmp_path / "results") for byte in path.read_bytes()} == {0}
    with Results.open(tmp_path / "copy") as results:
        assert {id: results.thumbnail(id) for id in box.thumbnails} == box.thumbnails


@pytest.mark.parametrize("damage", ["a changed byte", "a torn end", "no packs"])
def test_damage_to_a_pack_costs_only_what_it_touched_and_is_named(model, tmp_path, caplog, damage):
    box = Live(model, tmp_path)
    box.run(10)
    box.pipeline.close()
    (path,), thumbnails = packs.files(tmp_path), box.thumbnails
    content = path.read_bytes()
    path.write_bytes(content + b"half a commit" if damage == "a torn end" else content[:-1] + bytes([content[-1] ^ 1]))
    if damage == "no packs":
        shutil.rmtree(path.parent)
    box = Live(model, tmp_path)
    box.thumbnails = thumbnails
    box.run(10)
    box.pipeline.close()
    with Results.open(tmp_path) as results:
        lost = [at for at, (id, jpeg) in enumerate(thumbnails.items()) if results.thumbnail(id) != jpeg]
        assert lost == {"a changed byte": [9], "a torn end": [], "no packs": list(range(10))}[damage]
        assert all(results.thumbnail(list(thumbnails)[at]) is None for at in lost)
    assert caplog.text.count("missing or damaged") == bool(lost)


def test_a_snapshot_is_written_only_if_it_has_to_wait(model, tmp_path):
    box = Box(model, tmp_path)
    box.show("deer", 0)
    box.cameras.commit(defer=True)
    snapshot, results = box.outbox.next(MQTT, 0).snapshot, box.cameras._writer.results
    assert snapshot.startswith(b"\xff\xd8") and results.row("SELECT max(length(snapshot)) FROM outbox") == (0,)
    box.crash()
    box = Box(model, tmp_path)
    with Results.open(tmp_path) as results:
        (frame,) = results.frames()
        assert box.outbox.next(MQTT, 0).snapshot == results.thumbnail(frame.id)
    box.take(MQTT)
    box.show("fox", 100)
    box.cameras.commit(defer=True)
    box.outbox.delivered(MQTT, box.outbox.next(MQTT, 0))
    waiting = box.outbox.next(MQTT, 0)
    box.pipeline.close()
    box = Box(model, tmp_path)
    with Results.open(tmp_path) as results:
        frame = results.frame_at("gate", 1)
        assert box.outbox.next(MQTT, 0) == waiting and waiting.snapshot != results.thumbnail(frame.id)
        assert pictures.find(results, frame.id).jpeg.startswith(b"\xff\xd8")
    box.pipeline.close()
