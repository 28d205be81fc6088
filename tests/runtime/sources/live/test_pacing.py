"""Fair shares, frame rates and catching up: what keeps lag from growing."""

import threading
import time

import av
import numpy as np
import pytest
from PIL import Image

from t3a.domain.visits import VisitRules
from t3a.sources.live.feeds.source import MAX_HUNG, Dropout, Pace, Relay
from t3a.sources.live.feeds.video import Decoding
from t3a.sources.live.inbox import Inbox
from t3a.sources.live.motion import MotionGate
from tools.benchmarks.camera_rig import encode_clip, wait_for


def test_under_overload_cameras_take_turns_with_their_newest_frame():
    inbox, served, dropped = Inbox(), [], dict.fromkeys("abc", 0)
    for tick in range(30):
        for camera in "a" * 10 + "bc":
            dropped[camera] += inbox.put(camera, tick)
        with inbox.turn() as turn:
            served.append(turn)
    assert served == [("abc"[tick % 3], tick) for tick in range(30)]
    assert dropped == {"a": 300 - 10 - 1, "b": 30 - 10 - 1, "c": 30 - 10}


def test_a_camera_is_with_one_worker_at_a_time():
    inbox = Inbox()
    inbox.put("a", 1)
    with inbox.turn():
        inbox.put("a", 2)
        inbox.put("b", 1)
        with inbox.turn() as turn:
            assert turn == ("b", 1)
    with inbox.turn() as turn:
        assert turn == ("a", 2)
    inbox.close()
    with inbox.turn() as turn:
        assert turn is None


@pytest.mark.parametrize(("rate", "fps"), [(25, 2), (15, 10), (2, 2), (1, 5), (30, 0.1)])
def test_the_pace_is_fps_or_every_frame(rate, fps):
    rng = np.random.default_rng(0)
    for phase in np.linspace(0, 1, 20):
        pace, arrivals = Pace(fps, phase), (np.arange(100 * rate) + rng.uniform(-0.2, 0.2, 100 * rate)) / rate
        assert sum(map(pace.takes, arrivals)) == pytest.approx(100 * min(rate, fps), abs=2)


def test_cameras_keep_their_phase_after_a_pause():
    pace, arrivals = Pace(1, 0.25), np.concatenate([np.arange(0, 3, 0.1), np.arange(9.9, 13, 0.1)])
    assert [round(at, 1) for at in arrivals if pace.takes(at)] == [0, 0.3, 1.3, 2.3, 9.9, 10.3, 11.3, 12.3]


def test_a_decoder_that_is_behind_skips_to_the_newest_key_frame(tmp_path):
    clip = encode_clip(
        tmp_path / "ramp.mp4", (Image.new("RGB", (64, 64), (8 * n,) * 3) for n in range(30)), (64, 64), 1, 10
    )
    with av.open(clip) as container:
        stream = container.streams.video[0]
        packets = [(stream.codec_context, packet) for packet in container.demux(stream) if packet.size]
        decoding, late, fresh = Decoding(Pace(1, 0)), time.monotonic() - 1000, time.monotonic() + 1000
        first = list(decoding.shots([(late, packets[0])]))
        behind = list(decoding.shots([(late + n, packets[n]) for n in range(1, 15)]))
        after = list(decoding.shots([(fresh + n, packets[n]) for n in range(15, 30)]))
        numbers = [round(shot.frame().mean() / 8) for shot in first + behind + after]
    assert numbers == [0, 10, *range(20, 30)]
    assert sum(shot.overtaken for shot in behind + after) == 30 - len(numbers)


def test_reads_that_hang_for_ever_are_given_up_and_do_not_pile_up():
    release, calls = threading.Event(), []

    def read():
        calls.append(threading.current_thread())
        release.wait()
        yield "frame"

    relay = Relay(read, 0.01)
    for words in ["does not answer"] * MAX_HUNG + ["still hang"] * 2:
        with pytest.raises(Dropout, match=words):
            next(relay.batches(threading.Event()))
    wait_for(lambda: len(calls) == MAX_HUNG, "the reads to begin")
    release.set()
    for thread in calls:
        thread.join()
    relay._timeout = 90
    assert [item for batch in relay.batches(threading.Event()) for _, item in batch] == ["frame"]


def test_the_motion_gate_ignores_noise_and_sees_a_small_animal(test_data):
    scene = np.asarray(Image.open(min((test_data / "camera-trap/CA-01").iterdir())).convert("RGB").resize((224, 224)))
    gate, rng = MotionGate(0.005, VisitRules(lasting=1)), np.random.default_rng(0)
    noisy = [(scene + rng.normal(0, 8, scene.shape)).clip(0, 255).astype(np.uint8) for _ in range(10)]
    noisy[4][100:120, 100:124] ^= 128  # 1% of the picture
    assert [second for second in range(10) if gate.passes(noisy[second], second)] == [0, 1, 2, 4, 5, 6, 7]
    assert [gate.passes(scene, second) for second in (36, 37, 38)] == [False, True, False]
