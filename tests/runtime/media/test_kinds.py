"""The kinds of still and clip beyond JPEG and MP4."""

import math
import subprocess
import sys
from datetime import datetime

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from t3a.base.errors import FrameError
from t3a.media import IMAGE_SUFFIXES, open_rgb
from t3a.media.capture import capture_time
from t3a.media.clips import Clip
from t3a.media.digest import Digest, file_digest
from t3a.media.walk import media_files
from tests.cards import NOON, exiftool, write_clip, write_still
from tests.models import picture_of

PICTURES = [picture_of(number // 25 % 3, seed=number) for number in range(100)]


def still(path, **options):
    if path.suffix == ".heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    elif path.suffix not in IMAGE_SUFFIXES:
        assert path.suffix == ".avif"
        pytest.skip("this Pillow has no AVIF")
    return write_still(path, time=NOON, **options)


@pytest.mark.parametrize(
    ("written", "name", "codec"),
    [
        ("a.wmv", "PICT0001.WMV", "wmv2"),
        ("a.m2ts", "00001.MTS", "libx264"),
        ("a.ts", "a.ts", "mpeg2video"),
        ("a.mpg", "MOV001.MPG", "mpeg1video"),
        ("a.m1v", "bare.mpeg", "mpeg1video"),
        ("a.vob", "MOV001.MOD", "mpeg2video"),
        ("a.avi", "240501AA.TLV", "mjpeg"),
        ("a.3gp", "a.3gp", "mpeg4"),
        ("a.flv", "a.flv", "flv"),
        ("a.webm", "a.webm", "libvpx"),
    ],
)
def test_clips(tmp_path, written, name, codec):
    path = write_clip(tmp_path / written, PICTURES, 25, codec).rename(tmp_path / name)
    assert list(media_files(tmp_path)) == [name]
    decoded = Digest()
    numbers, seconds, pictures = zip(*Clip(path, math.inf, decoded.add), strict=True)
    assert numbers == tuple(range(100))
    assert seconds == pytest.approx(np.arange(100) / 25, abs=0.09)  # MPEG's program streams stamp only some frames
    assert [picture.mean((0, 1)).argmax() for picture in pictures] == [number // 25 % 3 for number in numbers]
    assert decoded.text == file_digest(path)


def avchd(path):
    """A camcorder puts the time in a message before each key frame's picture."""
    records = bytes.fromhex("03 130000030000 1802202405 190100000302")  # with a 3 after two zeros, as H.264 has it
    message = b"\0\0\0\1\6\5\x24" + bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM" + records + b"\x80"
    with av.open(str(path), "w", format="mpegts") as container:
        stream = container.add_stream("libx264", rate=25)
        stream.codec_context.height, stream.codec_context.width = PICTURES[0].shape[:2]
        packets = [p for rgb in PICTURES[:25] for p in stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24"))]
        for coded in packets + stream.encode():
            packet = av.Packet(message * coded.is_keyframe + bytes(coded))
            packet.stream, packet.pts, packet.dts, packet.time_base = stream, coded.pts, coded.dts, coded.time_base
            container.mux(packet)
    return path


def test_an_avchd_clip_has_its_time(tmp_path):
    assert capture_time(avchd(tmp_path / "00001.MTS")) == (datetime(2024, 5, 1, 0, 0, 2), "container")


@pytest.mark.parametrize("suffix", ["heic", "avif", "gif", "ppm", "mpo"])
def test_stills(tmp_path, suffix):
    path = still(tmp_path / f"a.{suffix}")
    assert list(media_files(tmp_path)) == [path.name]
    assert np.mean(open_rgb(path), (0, 1)) == pytest.approx(picture_of("deer").mean((0, 1)), abs=4)
    assert capture_time(path) == (None if suffix in ("gif", "ppm") else (NOON, "exif"))


@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_tagging_leaves_the_digest(tmp_path, suffix):
    path = still(tmp_path / f"a.{suffix}")
    digest = file_digest(path)
    assert digest != file_digest(still(tmp_path / f"b.{suffix}", seed=1))
    exiftool("-XMP:Subject+=bobcat", "-DateTimeOriginal+=1", f"-Description={'x' * 70_000}", path)
    assert capture_time(path) == (NOON.replace(hour=13), "exif")
    assert digest == file_digest(path) == Digest().add_still(path.read_bytes())


def test_a_heic_is_turned_upright_once(tmp_path):
    path, exif, stored = still(tmp_path / "a.heic"), Image.Exif(), np.zeros((64, 96, 3), np.uint8)
    exif[ExifTags.Base.Orientation], stored[:, :48] = 6, 255
    Image.fromarray(stored).save(path, exif=exif.tobytes())
    pixels = np.asarray(open_rgb(path))
    assert pixels.shape == (96, 64, 3)
    assert pixels[:44].min() > 200 > 50 > pixels[52:].max()


def test_a_damaged_heic_is_a_frame_error(tmp_path):
    path, rng = still(tmp_path / "a.heic"), np.random.default_rng(0)
    whole = path.read_bytes()
    for length in (14, 200, len(whole) // 2, len(whole) - 200):
        path.write_bytes(whole[:length])
        with pytest.raises(FrameError):
            open_rgb(path)
    for _ in range(200):
        data = np.frombuffer(whole, np.uint8).copy()
        data[rng.integers(8, 250, 4)] = rng.integers(0, 256, 4)
        path.write_bytes(data.tobytes())
        assert file_digest(path) == Digest().add_still(data.tobytes())


def test_without_its_extra_a_heic_names_it(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(64))
    code = "import sys; sys.modules['pillow_heif'] = None; import t3a.media; t3a.media.open_rgb(sys.argv[1])"
    assert "extra [heic]" in subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    "path",
    [
        "#RECYCLE/gate/1.jpg",
        "gate/@eaDir/1.jpg/SYNOPHOTO_THUMB_XL.jpg",
        "gate/SYNOPHOTO_THUMB_M.jpg",
        "gate/.@__thumb/default1.jpg",
        "gate/@__thumb/s1001.jpg",
        "@Recently-Snapshot/monday/1.jpg",
        "Network Trash Folder/1.jpg",
        "trashbox/1.jpg",
        ".Trash-1000/files/1.jpg",
        "PRIVATE/M4ROOT/THMBNL/C0001T01.JPG",
    ],
)
def test_bins_and_thumbnails_are_no_photos(tmp_path, path):
    write_still(tmp_path / path)
    write_still(tmp_path / "gate/1.jpg")
    assert list(media_files(tmp_path)) == ["gate/1.jpg"]
