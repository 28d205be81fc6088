import random
import struct
import uuid
from datetime import datetime, timedelta

import pytest
from PIL import ExifTags, Image

from t3a.media.capture import capture_time
from tests.cards import NOON, write_clip, write_still
from tests.models import picture_of

Tag = ExifTags.Base
MORNING = datetime(2026, 3, 14, 6, 15, 2)
PICTURES = [picture_of("fox")] * 3


@pytest.mark.parametrize(
    "name",
    [
        "CAM03_20260314_061502.jpg",
        "2026-03-14_06-15-02.jpg",
        "2026-03-14 06.15.02.png",
        "20260314061502.mp4",
        "cam20260314T061502Z.jpg",
        "2026-03-14T06:15:02+02:00.jpg",
        "2026_0314_061502_017.MOV",
        "2026_03_14_06_15_02.jpg",
        "2026.03.14-06h15m02s.jpg",
        "ridge__2026-03-14__06-15-02(1).JPG",
        "site_2025_01_20260314-061502-03.jpg",
        "192.168.1.64_01_20260314061502000_MOTION.jpg",
        "Image 2026-03-14 at 6.15.02\u202fAM.jpeg",
        "14-03-2026_06-15-02.jpg",
        "03.14.2026 061502.jpg",
        "14Mar2026_061502.jpg",
        "2026-03-14/06-15-02.jpg",
    ],
)
def test_times_in_names(tmp_path, name):
    assert capture_time(tmp_path / name) == (MORNING, "name")


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("PXL_20260314_061502250.jpg", "2026-03-14 06:15:02.250"),
        ("2026-03-14 6.15.02 PM.jpg", "2026-03-14 18:15:02"),
        ("2026-03-14_18-15-02_amsel.jpg", "2026-03-14 18:15:02"),
        ("2026-03-14_06h15.jpg", "2026-03-14 06:15"),
        ("20260314_241502.jpg", "2026-03-14 00:15:02"),
    ],
)
def test_fractions_and_hours_in_names(tmp_path, name, time):
    assert capture_time(tmp_path / name) == (datetime.fromisoformat(time), "name")


@pytest.mark.parametrize(
    "name",
    [
        "P1020304.jpg",
        "03140615.JPG",
        "IMG-20260314-WA0001.jpg",
        "20260314_0001.jpg",
        "2026-03-14_01_02.jpg",
        "20260314/000123.jpg",
        "2026-03-14_12-05-2026.jpg",
        "20260314_20260512.jpg",
        "20260314_061502/IMG_0001.jpg",
        "1773468902123.jpg",
        "920260314061502.jpg",
        "20261314_061502.jpg",
        "20260314_066102.jpg",
        "260314_061502.jpg",
        "04-03-2026_06-15-02.jpg",
    ],
)
def test_counters_dates_alone_and_ambiguous_dates_are_no_times(tmp_path, name):
    assert capture_time(tmp_path / name) is None


def test_any_time_is_found_and_no_random_id_holds_one(tmp_path):
    rng = random.Random(0)
    for _ in range(500):
        time = datetime(2000, 1, 1) + timedelta(seconds=rng.randrange(10**9))
        day, between, clock = rng.choice(["", *"-_."]), rng.choice("T_- "), rng.choice(["", *"-_."])
        stamp = time.strftime(f"%Y{day}%m{day}%d{between}%H{clock}%M{clock}%S")
        assert capture_time(tmp_path / f"C{rng.randrange(100)}_{stamp}_{rng.randrange(10**4)}.jpg") == (time, "name")
        assert capture_time(tmp_path / f"{uuid.UUID(int=rng.getrandbits(128))}.jpg") is None


def test_the_header_wins_over_the_name(tmp_path):
    assert capture_time(write_still(tmp_path / "20260314_061502.jpg", time=NOON)) == (NOON, "exif")


def exif_of(folder, inner, outer=None):
    exif, path = Image.Exif(), folder / "a.jpg"
    exif.update(outer or {})
    exif[ExifTags.IFD.Exif] = inner
    Image.new("RGB", (8, 8)).save(path, exif=exif.tobytes())
    found = capture_time(path)
    assert found == capture_time(path, path.read_bytes())
    return found and found[0]


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2024:05:01 24:10:00", datetime(2024, 5, 1, 0, 10)),
        ("2024:12:31 24:00:00", datetime(2024, 12, 31)),
        ("2024:05:24 23:24:24", datetime(2024, 5, 24, 23, 24, 24)),
        ("2024: 5: 1  7: 5: 9", datetime(2024, 5, 1, 7, 5, 9)),
        ("2024:05:01:07:05:09\0junk", datetime(2024, 5, 1, 7, 5, 9)),
        ("2024:05:01 25:10:00", None),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
    ],
)
def test_spellings_in_exif(tmp_path, text, time):
    assert exif_of(tmp_path, {Tag.DateTimeOriginal: text}) == time


HYPERFIRE = b"\x01\xf1\x03\0".ljust(22, b"\0")


@pytest.mark.parametrize(
    "note",
    [
        HYPERFIRE + struct.pack("<6H", 9, 43, 20, 4, 11, 2021),
        HYPERFIRE + struct.pack(">6H", 9, 43, 20, 4, 11, 2021),
        b"RECONYXH2".ljust(62, b"\0") + struct.pack("<6H", 9, 43, 20, 4, 11, 2021),
        b"RECONYXUF".ljust(59, b"\0") + struct.pack("<5BH", 9, 43, 20, 11, 4, 2021),
    ],
)
def test_a_reconyx_note_comes_after_the_time_of_capture_and_before_that_of_an_edit(tmp_path, note):
    taken, other = datetime(2021, 4, 11, 20, 43, 9), "2024:05:04 12:00:00"
    assert exif_of(tmp_path, {Tag.MakerNote: note}) == taken
    assert exif_of(tmp_path, {Tag.MakerNote: note}, {Tag.DateTime: other}) == taken
    assert exif_of(tmp_path, {Tag.MakerNote: note, Tag.DateTimeOriginal: other}) == NOON
    for damaged in (note[:-1], note[:-12] + bytes(12), b"Nikon" + note[5:]):
        assert exif_of(tmp_path, {Tag.MakerNote: damaged}, {Tag.DateTime: other}) == NOON


def test_a_real_note_agrees_with_its_exif(tmp_path, test_data):
    for path in (test_data / "field-files/reconyx-burst").glob("*.JPG"):
        with Image.open(path) as image:
            note = image.getexif().get_ifd(ExifTags.IFD.Exif)[Tag.MakerNote]
        time, _ = capture_time(path)
        assert (exif_of(tmp_path, {Tag.MakerNote: note}), str(time.date())) == (time, "2021-04-11")


def avi_with(path, kind, body):
    """Put a chunk in the room that FFmpeg leaves in a stream's header."""
    data = bytearray(write_clip(path, PICTURES, codec="mjpeg").read_bytes())
    at = data.index(b"JUNK")
    chunk = kind + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)
    chunk += b"JUNK" + struct.pack("<I", struct.unpack_from("<I", data, at + 4)[0] - len(chunk))
    data[at : at + len(chunk)] = chunk
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (b"IDIT", b"Wed May 01 19:30:00 2024\n\0"),
        (b"IDIT", b"WED MAY  1 19:30:00 2024"),
        (b"IDIT", b"2024/05/01 19:30:00\0"),
        (b"IDIT", b"2024/05/01 07:30:00 PM\0"),
        (b"IDIT", b"2024/ 5/ 1  7:30PM\0"),
        (b"IDIT", b"2024-05-01/ 19:30\0"),
        (b"IDIT", b"2024/05/01/ 19:30\0"),
        (b"IDIT", b"2024-05-01  19:30:00\0\0"),
        (b"IDIT", b"2024:05:01 19:30:00\0\xff\xff"),
        (b"strd", b"AVIF\0\0\0\0FUJIFILM\x002024:05:01 19:30:00\0"),
    ],
)
def test_spellings_in_avi(tmp_path, kind, body):
    assert capture_time(avi_with(tmp_path / "a.AVI", kind, body)) == (datetime(2024, 5, 1, 19, 30), "container")


UTC = {"creation_time": "2024-05-04T10:00:00Z"}


@pytest.mark.parametrize(
    ("name", "tags", "options"),
    [
        ("a.mov", {**UTC, "com.apple.quicktime.creationdate": "2024-05-04T12:00:00+0200"}, "use_metadata_tags"),
        ("a.mov", {**UTC, "date": "2024-05-04T12:00:00+02:00"}, None),
        ("a.mp4", {"creation_time": "2024-05-04T12:00:00Z", "date": "2024-05-04"}, None),
        ("a.mp4", {"creation_time": "2024-05-04T12:00:00Z"}, "use_metadata_tags"),
        ("a.mp4", {**UTC, "com.samsung.android.utc_offset": "+0200"}, "use_metadata_tags"),
        ("VID_20240504_120000.mp4", {**UTC, "com.android.version": "15"}, "use_metadata_tags"),
        ("a.avi", {"date": "2024-05-04 12:00:00"}, None),
        ("a.asf", {"creation_time": "2024-05-04T12:00:00Z"}, None),
    ],
)
def test_a_clip_has_its_local_time(tmp_path, name, tags, options):
    path = write_clip(tmp_path / name, PICTURES, metadata=tags, options=options and {"movflags": options})
    assert capture_time(path) == (NOON, "container")


@pytest.mark.parametrize("suffix", ["asf", "avi", "mp4", "mkv"])
def test_a_clip_whose_time_is_unset_falls_back_on_its_name(tmp_path, suffix):
    assert capture_time(write_clip(tmp_path / f"20260314_061502.{suffix}", PICTURES)) == (MORNING, "name")


def test_a_damaged_header_never_raises(tmp_path):
    avi = avi_with(tmp_path / "a.avi", b"IDIT", b"2024-05-04/ 12:00")
    asf = write_clip(tmp_path / "a.asf", PICTURES, metadata={"creation_time": "2024-05-04T12:00:00Z"})
    for path in (avi, asf):
        whole, found = path.read_bytes(), []
        for at in range(0, 260, 4):
            path.write_bytes(whole[:at] + b"\xff" * 4 + whole[at + 4 :])
            found.append(capture_time(path))
        assert {None, (NOON, "container")} <= set(found)
