"""A commit writes only what has changed, and a crash loses nothing by that."""

import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from t3a.engine.cameras.rename_remove import Remove
from t3a.engine.cameras.submitting import submit_alone
from t3a.engine.observer import Look, Observation
from t3a.media.box import WHOLE
from t3a.store.outbox import MQTT, STDOUT
from tests.cards import frames_of
from tests.models import picture_of
from tests.runtime.engine.cameras.test_announcer import START, Box
from tests.runtime.engine.upgrading.moving import state_of


class Live(Box):
    def __init__(self, model, folder):
        super().__init__(model, folder, {"max_length": 600}, adjuster="guarded")
        self.writer, self.rng, self.thumbnails = self.cameras.committer.writer, np.random.default_rng(0), {}
        self.looks = [self.pipeline.observer.observe(picture_of(label)).looks[0] for label in ("deer", "fox")]

    def run(self, frames, every=10):
        """Two frames a second, each of 4 KB."""
        for at in range(len(self.thumbnails), len(self.thumbnails) + frames):
            features = self.looks[at // 200 % 2].features
            look = Look(WHOLE, (features * self.rng.uniform(0.7, 1.3, len(features))).astype(np.float32))
            seen = Observation((look,), self.rng.bytes(4000), START + timedelta(seconds=at / 2), "given")
            self.thumbnails[self.cameras.answer("gate", [seen])[0].row.id] = seen.thumbnail
            if at % every == every - 1:
                self.cameras.commit()
                self.take(STDOUT), self.take(MQTT)

    def state(self):
        return self.cameras._cache.loaded["gate"].adjuster.state()


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def written():
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the kernel's count")
def test_it_writes_what_it_keeps_less_than_three_times(model, tmp_path):
    Live(model, tmp_path).pipeline.close()
    kept, before, box = size(tmp_path), written(), Live(model, tmp_path)
    box.run(600)
    box.pipeline.close()
    assert 1 < (written() - before) / (size(tmp_path) - kept) < 3


def test_after_a_crash_the_state_is_exactly_that_of_the_last_commit(model, tmp_path):
    box = Live(model, tmp_path)
    box.run(90)
    state = {name: array.tobytes() for name, array in box.state().items()}
    box.run(5)
    box.crash()
    assert (state_of(tmp_path), len(frames_of(tmp_path))) == (state, 90)


def test_a_removed_camera_leaves_no_picture_and_no_message(model, tmp_path):
    box = Live(model, tmp_path)
    box.run(9)
    box.pipeline.close()
    assert next(iter(box.thumbnails.values()))[:500] in (tmp_path / "results.sqlite").read_bytes()
    submit_alone(tmp_path, Remove("gate"))
    left = (tmp_path / "results.sqlite").read_bytes()
    assert not any(jpeg[:500] in left for jpeg in box.thumbnails.values()) and b'"camera": "gate"' not in left
