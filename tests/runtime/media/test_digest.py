import io
import shutil
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from t3a.base.errors import FrameError
from t3a.media.clips import Clip
from t3a.media.digest import HEAD, Digest, file_digest
from tests.cards import exiftool, write_clip

NOISE = np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8)
STILLS = [
    ("jpg", {}), ("jpg", {"progressive": True}), ("png", {}), ("tif", {}), ("tif", {"compression": "tiff_lzw"}),
    ("webp", {}), ("webp", {"lossless": True}), ("bmp", {}),
]  # fmt: skip


@pytest.mark.parametrize(("suffix", "options"), STILLS[:-1])
def test_tagging_a_still_leaves_its_digest(tmp_path, suffix, options):
    Image.fromarray(NOISE).save(path := tmp_path / f"a.{suffix}", **options)
    before, digest = path.read_bytes(), file_digest(path)
    exiftool("-XMP:Subject+=bobcat", "-DateTimeOriginal=2024:05:04 12:00:00", f"-Description={'x' * 70_000}", path)
    assert path.read_bytes() != before
    assert digest == file_digest(path) == Digest().add_still(path.read_bytes())
    assert digest[:HEAD] == file_digest(path, head=True)


@pytest.mark.parametrize(("suffix", "options"), STILLS)
def test_a_change_anywhere_in_the_picture_changes_it(tmp_path, suffix, options):
    digests = set()
    for corner in (np.s_[:0], np.s_[:8, :8], np.s_[-8:, -8:], np.s_[120:128, :8]):
        pixels = NOISE.copy()
        pixels[corner] = 0
        Image.fromarray(pixels).save(path := tmp_path / f"a.{suffix}", **options)
        digests.add(file_digest(path))
    assert len(digests) == 4


@pytest.mark.parametrize("piece", [1, 2, 7, 1 << 16])
def test_a_jpegs_comments_and_trailer_do_not_count(monkeypatch, piece):
    Image.fromarray(NOISE[:32, :32]).save(file := io.BytesIO(), "JPEG")
    whole, expected = file.getvalue(), Digest().add_still(file.getvalue())
    monkeypatch.setattr("t3a.media.digest.PIECE", piece)
    for twin in (whole + b"trailer\xff\xd9", whole[:-2], whole[:2] + b"\xff\xff\xfe\0\4\xff\xd9" + whole[2:]):
        assert Digest().add_still(twin) == expected


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("suffix", "options"), STILLS)
def test_damaged_files_have_one_digest_from_disk_and_from_memory(tmp_path, suffix, options):
    rng = np.random.default_rng(2)
    Image.fromarray(NOISE[:40, :40]).save(path := tmp_path / f"a.{suffix}", **options)
    whole = path.read_bytes()
    for _ in range(100):
        data = np.frombuffer(whole, np.uint8).copy()
        data[rng.integers(-150, 150, 3)] = rng.integers(0, 256, 3)
        path.write_bytes(data[: rng.choice([len(data), rng.integers(len(data))])].tobytes())
        assert file_digest(path) == Digest().add_still(path.read_bytes())


@pytest.mark.parametrize("suffix", ["mp4", "mov", "avi", "mkv", "asf"])
def test_a_clip_is_known_by_its_video_packets(tmp_path, suffix):
    pictures = [np.roll(NOISE, step, axis=1) for step in range(20)]
    path = write_clip(tmp_path / f"a.{suffix}", pictures)
    digest = file_digest(path)
    assert digest == file_digest(write_clip(tmp_path / f"b.{suffix}", pictures, metadata={"title": "bobcat"}))
    other = file_digest(write_clip(tmp_path / f"c.{suffix}", [*pictures[:-1], pictures[0]]))
    assert other != digest and other[:HEAD] == digest[:HEAD] == file_digest(path, head=True)
    for share in (1, 0.6, 0.01):
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        with suppress(FrameError):
            list(Clip(path, 1, (decoded := Digest()).add))
        assert decoded.text == file_digest(path)


def test_real_files_keep_their_digests_when_tagged(test_data, tmp_path):
    folder = shutil.copytree(test_data / "field-files", tmp_path / "files", copy_function=shutil.copyfile)
    paths = [
        path for path in folder.glob("*/*") if path.suffix.lower() in (".jpg", ".mp4") and "trunc" not in path.name
    ]
    before = {path: (path.stat().st_size, file_digest(path)) for path in paths}
    exiftool("-m", "-XMP:Subject+=bobcat", "-AllDates+=1", *paths)
    assert all(path.stat().st_size != size and file_digest(path) == digest for path, (size, digest) in before.items())
    assert len({digest for _, digest in before.values()}) == len(paths) > 20
