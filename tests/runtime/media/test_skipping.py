"""Leaving packets out must change nothing: each clip is held to a decoding of all its frames."""

import math
import random

import av
import numpy as np
import pytest

from t3a.base.errors import FrameError
from t3a.media import skipping
from t3a.media.clips import Clip, video_packets
from tests.cards import write_clip

SCENE = np.random.default_rng(0).integers(0, 256, (8, 24, 3), np.uint8).repeat(8, 0).repeat(8, 1)
PANNING = [np.ascontiguousarray(SCENE[:, at : at + 64]) for at in range(90)]


def x264(settings):
    return "libx264", {"x264-params": f"scenecut=0:b-adapt=0:threads=1:{settings}", "preset": "veryfast"}


def x265(settings):
    return "libx265", {"x265-params": f"scenecut=0:b-adapt=0:log-level=none:{settings}", "preset": "ultrafast"}


# The file, its codec, and how many of its 90 packets nine frames may take.
CLIPS = {
    "Motion JPEG": ("a.avi", "mjpeg", None, 10),
    "a key frame each second": ("a.mp4", *x264("keyint=10:bframes=0"), 10),
    "key frames in between": ("a.mov", *x264("keyint=7:bframes=0"), 36),
    "start codes": ("a.avi", *x264("keyint=5:bframes=0"), 10),
    "B-frames": ("a.mkv", *x264("keyint=25:bframes=3"), 45),
    "a transport stream": ("a.ts", *x264("keyint=10:bframes=2"), 12),
    "open groups": ("a.mp4", *x264("keyint=12:bframes=3:open-gop=1"), 55),
    "no key frames": ("a.mp4", *x264("keyint=10:bframes=0:intra-refresh=1"), 81),
    "HEVC": ("a.mp4", *x265("keyint=10:bframes=3:open-gop=0"), 14),
    "HEVC in layers": ("a.mkv", *x265("keyint=24:bframes=3:temporal-layers=3:rc-lookahead=8"), 70),
    "B-frames without their times": ("a.avi", *x264("keyint=25:bframes=3"), None),
    "interlaced": ("a.mts", *x264("keyint=10:tff=1"), None),
}


def write(folder, kind):
    name, codec, coding, _ = CLIPS[kind]
    if codec not in av.codecs_available:
        pytest.skip(f"this PyAV has no {codec}")
    return write_clip(folder / name, PANNING, codec=codec, coding=coding)


def outcome(clip):
    found = []
    try:
        found.extend((number, seconds, pixels.tobytes()) for number, seconds, pixels in clip)
    except FrameError as error:
        found.append(str(error))
    return found


@pytest.fixture
def decoded(monkeypatch):
    """The packets that are sent to the decoder while others are left out."""
    sent, coded = [], skipping._coded

    class Watched:
        def __init__(self, packet):
            self._packet = packet

        def __getattr__(self, name):
            if name == "decode":
                sent.append(self._packet)
            return getattr(self._packet, name)

    def watched(*arguments):
        return (one._replace(packet=Watched(one.packet)) for one in coded(*arguments))

    monkeypatch.setattr(skipping, "_coded", watched)
    return sent


@pytest.mark.parametrize("kind", CLIPS)
def test_fewer_packets_give_the_same_frames(tmp_path, decoded, kind):
    path, most, packets = write(tmp_path, kind), CLIPS[kind][-1], []
    clip = Clip(path, 1, packets.append)
    assert len(outcome(clip)) >= 9
    assert packets == list(video_packets(path))
    assert clip.in_full if most is None else not clip.in_full and len(decoded) <= most
    for fps, options in [(1, {}), (0.3, {}), (math.inf, {"after": 61}), (3, {"after": 40}), (1, {"only": {1, 47, 89}})]:
        assert outcome(Clip(path, fps, **options)) == outcome(Clip(path, fps, **options, in_full=True))


@pytest.mark.parametrize("kind", ["open groups", "no key frames", "HEVC in layers"])
def test_a_group_that_is_too_long_to_hold_is_cut(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(skipping, "MAX_PACKETS", 9)
    clip = Clip(path := write(tmp_path, kind), 0.7)
    assert outcome(clip) == outcome(Clip(path, 0.7, in_full=True))
    assert not clip.in_full


@pytest.mark.parametrize("kind", ["Motion JPEG", "key frames in between", "B-frames", "HEVC"])
def test_a_lost_sector_is_reported_wherever_it_lies(tmp_path, kind):
    path, rng, reported = write(tmp_path, kind), random.Random(0), 0
    whole = path.read_bytes()
    for _ in range(8):
        at = rng.randrange(len(whole) // 4, len(whole) * 3 // 4)
        path.write_bytes(whole[:at] + rng.choice([bytes(512), rng.randbytes(512)]) + whole[at + 512 :])
        found, expected = outcome(Clip(path, 1)), outcome(Clip(path, 1, in_full=True))
        assert [one[:2] if isinstance(one, tuple) else one for one in found] == [
            one[:2] if isinstance(one, tuple) else one for one in expected
        ]
        reported += isinstance(found[-1], str)
    assert reported
