import errno
import io
import random
import struct
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from t3a.base.errors import FrameError
from t3a.media.clip_times import container_time
from t3a.media.clips import Clip
from tests.cards import frames_of, ingest, write_clip
from tests.models import picture_of

PICTURES = [picture_of(number // 10 % 3, seed=number) for number in range(60)]


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.mov", "a.mkv"])
@pytest.mark.parametrize(
    ("rate", "fps", "numbers"),
    [
        (10, 1, range(0, 60, 10)),
        (10, 2, range(0, 60, 5)),
        (10, 50, range(60)),
        (Fraction(25, 2), 1, [0, 13, 25, 38, 50]),
    ],
)
def test_frames_are_sampled_by_timestamp(tmp_path, name, rate, fps, numbers):
    sampled = list(Clip(write_clip(tmp_path / name, PICTURES, rate), fps))
    assert [number for number, _, _ in sampled] == list(numbers)
    for number, seconds, pixels in sampled:
        assert seconds == pytest.approx(number / rate, abs=1e-3)
        assert pixels.mean((0, 1)).argmax() == number // 10 % 3


@pytest.mark.parametrize("declared", [0, 180_000])
def test_an_unbelievable_rate_still_gives_frames(tmp_path, declared):
    path = write_clip(tmp_path / "a.avi", PICTURES, 30, "mjpeg")
    data = bytearray(path.read_bytes())
    struct.pack_into("<II", data, data.index(b"strh") + 28, 1, declared)
    path.write_bytes(data)
    assert [number for number, _, _ in Clip(path, 1)] == [0, 30]


def test_chroma_sampling_may_change_part_way(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("mjpeg", rate=1)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = 48, 64, "yuvj420p"
        for number, subsampling in enumerate([2, 1, 0]):
            file = io.BytesIO()
            Image.fromarray(picture_of(number)).save(file, "JPEG", subsampling=subsampling)
            packet = av.Packet(file.getvalue())
            packet.stream, packet.pts, packet.dts, packet.time_base = stream, number, number, Fraction(1)
            container.mux(packet)
    assert [pixels.mean((0, 1)).argmax() for _, _, pixels in Clip(tmp_path / "a.avi", 1)] == [0, 1, 2]


def test_rotation_is_honoured(tmp_path):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:, :32] = 255
    path = write_clip(tmp_path / "a.mp4", [stored])
    data = bytearray(path.read_bytes())
    clockwise = (0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)  # as a phone held upright writes it
    struct.pack_into(">9i", data, data.index(b"tkhd") + 44, *clockwise)
    path.write_bytes(data)
    ((_, _, pixels),) = Clip(path, 1)
    assert pixels.shape == (64, 48, 3)
    assert pixels[:30].min() > 200 > 50 > pixels[34:].max()


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mjpeg"), ("a.mkv", "mpeg4"), ("a.mp4", "mpeg4")])
def test_a_clip_that_breaks_keeps_its_frames(model, tmp_path, name, codec):
    options = {"movflags": "faststart"} if name == "a.mp4" else None
    path = write_clip(tmp_path / "cards/gate" / name, PICTURES * 2, codec=codec, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    assert ingest(model, tmp_path / "cards", tmp_path / "out").files == {"partial": 1}
    rows = frames_of(tmp_path / "out")
    assert 3 <= len(rows) < 12
    assert [row.source_label for row in rows[:3]] == ["empty", "deer", "fox"]
    assert [(row.time - rows[0].time).total_seconds() for row in rows[:3]] == [0, 1, 2]
    assert (rows[0].file.status, rows[0].file.frame_rate) == ("partial", 10)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_tag_need_not_be_utf_8(tmp_path, name):
    tags = {"title": "Cafe", "creation_time": "2024-05-04T12:00:00Z"}
    path = write_clip(tmp_path / name, PICTURES, metadata=tags)
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert (container_time(path), len(list(Clip(path, 1)))) == (datetime(2024, 5, 4, 12), 6)


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mjpeg"), ("a.mkv", "mpeg4"), ("a.asf", "wmv2")])
def test_damage_is_a_frame_error_and_prints_nothing(tmp_path, capfd, name, codec):
    path = write_clip(tmp_path / name, PICTURES[:4], codec=codec)
    whole, refused = path.read_bytes(), 0
    for seed in range(100):
        rng, data = random.Random(seed), bytearray(whole)
        for place in rng.sample(range(600), 4):
            data[place : place + 4] = rng.choice([b"\0" * 4, b"\xff" * 4, rng.randbytes(4)])
        path.write_bytes(data)
        try:
            assert all(timedelta(seconds=seconds).days < 4000 for _, seconds, _ in Clip(path, 1))
        except FrameError:
            refused += 1
    assert 10 < refused < 100
    assert capfd.readouterr().err == ""


def test_a_card_that_fails_part_way_is_not_taken_for_a_damaged_clip(tmp_path, monkeypatch, capfd):
    class Failing(io.FileIO):
        def read(self, size):
            if 40_000 < self.tell() < 80_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    path = write_clip(tmp_path / "a.avi", PICTURES * 4, codec="mjpeg")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Input/output"):
        patch.setattr(Path, "open", lambda path, mode: Failing(path))
        list(Clip(path, 1))
    assert len(list(Clip(path, 1))) == 24
    assert capfd.readouterr().err == ""


def test_a_playlist_cannot_name_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "other.avi", PICTURES)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.avi\n")
    with pytest.raises(FrameError, match="not a video"):
        list(Clip(tmp_path / "a.mp4", 1))


def test_real_clips_are_whole(test_data):
    counts = {path.name: len(list(Clip(path, 0.5))) for path in (test_data / "field-files/videos").iterdir()}
    assert counts == {
        "04250002.MP4": 31, "09100029_Eland.MP4": 16, "09190048_Hyena.AVI": 8, "11060025.AVI": 8, "PICT0074.ASF": 31,
    }  # fmt: skip
