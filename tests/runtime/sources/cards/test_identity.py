"""A file is known by its picture, through all that people and failing cards do to it."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import t3a
from t3a.media.paths import volume_of
from t3a.outputs.sightings import by_file
from t3a.store import Results
from t3a.store.originals import original_of
from tests.cards import NOON, blend, exiftool, frames_of, ingest, write_card, write_clip, write_still


def write_photo(path, seed=0):
    """Over 200 KB, and as dense as a real photo must be for libjpeg to take its zeroed end for picture."""
    noise = np.random.default_rng(seed).integers(-60, 60, (400, 560, 3))
    pixels = (np.asarray(Image.fromarray(blend(seed)).resize((560, 400))) + noise).clip(0, 255).astype(np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=98, subsampling=0)
    return path


def write_film(path, first=0, count=50, **options):
    pictures = [np.asarray(Image.fromarray(blend(first + n)).resize((128, 96))) for n in range(count)]
    pictures = [one ^ np.random.default_rng(n).integers(0, 32, one.shape, np.uint8) for n, one in enumerate(pictures)]
    return write_clip(path, pictures, metadata={"creation_time": "2024-05-04T13:00:00Z"}, **options)


def overwrite(path, content):
    """As `cp -p` does."""
    status = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def to_format_1(out):
    with closing(sqlite3.connect(out / "old")) as old:
        old.executescript((Path(t3a.__file__).parent / "store/formats/1.sql").read_text(encoding="utf-8"))
        old.execute("ATTACH ? AS new", (str(out / "results.sqlite"),))
        named = "(SELECT name FROM new.cameras WHERE key = camera)"
        instead = {"camera": named, "new_species": "0", "made": "'2026-01-01T00:00:00+00:00'"}
        for table in (
            "folder",
            "models",
            "cameras",
            "imports",
            "files",
            "frames",
            "media",
            "corrections",
            "states",
            "blocks",
        ):
            columns = ", ".join(instead.get(one[1], one[1]) for one in old.execute(f"PRAGMA main.table_info({table})"))
            old.executescript(f"DELETE FROM main.{table}; INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        (application,) = old.execute("PRAGMA new.application_id").fetchone()
        old.executescript(f"DETACH new; PRAGMA application_id = {application}; PRAGMA user_version = 1")
        old.execute("PRAGMA journal_mode = WAL")
    (out / "old").replace(out / "results.sqlite")


class Survey:
    def __init__(self, model, home, released):
        self.model, self.cards, self.out, self.released = model, home / "cards", home / "out", released
        self.gate = self.cards / "gate"
        write_card(self.gate, 6)

    def run(self, source=None, **options):
        return ingest(self.model, source or self.cards, self.out, **options)

    def begin(self):
        """The first run, with every other frame reviewed."""
        self.run()
        with t3a.Runtime(self.model, state=self.out) as runtime:
            for row in self.rows()[::2]:
                if row.label:
                    runtime.stream(row.camera).correct(row.id, "fox")
        if self.released:
            to_format_1(self.out)
        return self.answers()

    def rows(self):
        return frames_of(self.out)

    def answers(self):
        return [(row.id, row.file.id, row.seq, row.model_confidence, row.correction) for row in self.rows()]

    def taught(self):
        with Results.open(self.out) as results:
            return results.camera("gate").seen


@pytest.fixture(params=["current", "format 1"])
def survey(model, tmp_path, request):
    return Survey(model, tmp_path, request.param == "format 1")


@pytest.fixture
def current(model, tmp_path):
    return Survey(model, tmp_path, False)


def tag(survey):
    exiftool("-XMP:Subject+=bobcat", "-r", survey.gate)


def mend(survey):
    exiftool("-AllDates+=2", "-r", survey.gate)


def move(survey):
    (survey.gate / "may").mkdir()
    for path in survey.gate.glob("*.*"):
        path.rename(survey.gate / "may" / f"gate_{path.name}")


def renumber(survey):
    for number in range(5, -1, -1):
        (survey.gate / f"IMG_{number:04}.JPG").rename(survey.gate / f"IMG_{number + 1:04}.JPG")


@pytest.mark.parametrize(
    "changes", [[tag], [mend], [move], [renumber], [tag, mend, move]], ids=lambda c: c[-1].__name__
)
def test_a_file_keeps_its_rows(survey, changes):
    write_film(survey.gate / "clip.mp4")
    write_still(survey.gate / "undated.png", seed=77)
    before, times = survey.begin(), [row.time for row in survey.rows()]
    for change in changes:
        change(survey)
        if survey.released and change is tag:  # without a digest, either its path or its time has to lead to a row
            survey.run()
    for _ in range(2):
        summary = survey.run()
        assert (summary.known, summary.frames) == (8, 0)
        assert survey.answers() == before
    for row, time in zip(survey.rows(), times, strict=True):
        assert original_of(row).is_relative_to(survey.gate)
        assert row.time - time == timedelta(hours=2 if mend in changes and row.time_source != "file" else 0)


def test_two_copies_are_two_rows_and_each_keeps_its_own(survey, caplog):
    before = survey.begin()
    shutil.copy2(survey.gate / "IMG_0000.JPG", survey.gate / "A.JPG")
    assert survey.run().frames == 1
    assert survey.answers()[:-1] == before
    both = survey.answers()
    move(survey)
    assert survey.run().frames == 0
    assert survey.answers() == both
    assert [survey.rows()[at].file.path for at in (0, -1)] == ["gate/may/gate_IMG_0000.JPG", "gate/may/gate_A.JPG"]
    shutil.copy2(survey.gate / "may/gate_IMG_0000.JPG", survey.gate / "IMG_0000.JPG")  # whose first id is taken
    assert survey.run().frames == 1
    assert len({row.id for row in survey.rows()}) == 8
    assert "copies of known pictures, and count again (1, such as gate/IMG_0000.JPG" in caplog.text


@pytest.mark.parametrize("mounted", [True, False])
def test_a_file_on_a_card_that_is_not_mounted_is_still_there(current, tmp_path, monkeypatch, mounted):
    volumes = {str(current.cards.resolve()), volume_of(tmp_path)}
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) in volumes)
    current.begin()
    (tmp_path / "archive/gate").mkdir(parents=True)
    current.gate.rename(tmp_path / "archive/gate/may")
    if not mounted:
        volumes.remove(str(current.cards.resolve()))
    assert current.run(tmp_path / "archive").frames == (0 if mounted else 6)


def test_a_source_may_be_given_at_another_level(survey):
    before = survey.begin()
    for source in (survey.gate, survey.gate / "IMG_0002.JPG", survey.cards):
        assert survey.run(source, camera="gate").frames == 0
        assert survey.answers() == before


def test_the_next_card_is_new_even_with_the_same_names_and_times(survey):
    write_film(survey.gate / "clip.avi")
    before = survey.begin()
    for number in range(6):
        write_still(survey.gate / f"IMG_{number:04}.JPG", None, NOON + timedelta(seconds=20 * number), 100 + number)
    write_film(survey.gate / "clip.avi", first=100)
    assert not any(map(original_of, survey.rows()))
    assert survey.run().frames == 11
    assert survey.answers()[:11] == before
    assert [bool(original_of(row)) for row in survey.rows()] == [False] * 11 + [True] * 11


def test_a_tagged_original_is_found_before_any_run_has_seen_it(current):
    write_film(current.gate / "clip.mov")
    current.begin()
    tag(current)
    assert all(map(original_of, current.rows()))


def test_a_bitmap_that_starts_like_the_last_is_new(current):
    pixels = np.full((300, 300, 3), 90, np.uint8)
    for shade in range(3):
        pixels[50:60] = 80 * shade
        Image.fromarray(pixels).save(current.gate / "snapshot.bmp")
        os.utime(current.gate / "snapshot.bmp", (1e9 + shade,) * 2)
        assert current.run().frames == (1 if shade else 7)
    assert len({row.id for row in current.rows()}) == 9


@pytest.mark.parametrize("then", [None, move])
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.avi", {"codec": "mjpeg"}), ("a.mkv", {}), ("a.mp4", {"options": {"movflags": "faststart"}}), ("b.mp4", {})],
)
def test_a_truncated_clip_is_completed(survey, name, options, then):
    whole = (path := write_film(survey.gate / name, **options)).read_bytes()
    write_still(survey.gate / "later.jpg", None, NOON + timedelta(hours=5), 50)
    path.write_bytes(whole[: len(whole) // 2])
    before = [answer for answer in survey.begin() if answer[3]]
    assert (len(before) > 7) == (name != "b.mp4")  # which has lost its index
    path.write_bytes(whole)
    if then and name != "b.mp4":
        then(survey)
    survey.run()
    assert survey.answers()[: len(before)] == before
    assert survey.taught() == len(survey.rows()) == 12
    with Results.open(survey.out) as results:
        ((clip, frames),) = [(file, frames) for file, frames in by_file(results, None) if file.video]
    assert (clip.status, clip.error) == ("ok", None)
    assert [(frame.number, (frame.time - clip.time).seconds) for frame in frames] == [(10 * n, n) for n in range(5)]
    path = frames[0].original
    for content in (whole[: len(whole) // 2], whole):  # nor does a bad copy over the good one teach anything
        path.write_bytes(content)
        survey.run()
    assert survey.taught() == len(survey.rows()) == 12


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:100_000],
        lambda data: data[:100_000].ljust(len(data), b"\0"),
        lambda data: data[:70_000] + bytes(4096) + data[74_096:],
    ],
    ids=["truncated", "zeroed", "a hole that no sample sees"],
)
def test_a_good_copy_replaces_a_damaged_photo(survey, damage):
    whole = (path := write_photo(survey.cards / "alone/a.jpg")).read_bytes()
    path.write_bytes(damage(whole))
    before = survey.begin()
    assert survey.rows()[0].status == "error"
    assert survey.run().known == 7
    assert survey.answers() == before
    overwrite(path, whole)
    assert survey.run().files == {"ok": 1}
    assert [row.status for row in survey.rows()] == ["ok"] * 7


def bytes_read(action):
    def count():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = count()
    action()
    return count() - before


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of bytes read")
def test_files_are_read_whole_only_once(survey, tmp_path):
    size = 4 << 20

    def write(folder, seed):
        for number in range(2):
            noise = np.random.default_rng([seed, number]).integers(0, 255, (2048, 2048), np.uint8)
            Image.fromarray(noise).save(folder / f"{number}.tif")

    def whole_reads(source=None):
        return bytes_read(lambda: survey.run(source)) // size

    write(survey.gate, 0)
    survey.begin()
    assert [whole_reads(), whole_reads()] == [2 * survey.released, 0]
    assert whole_reads(survey.cards.rename(tmp_path / "renamed")) == 0
    copy = shutil.copytree(tmp_path / "renamed", survey.cards)
    assert [whole_reads(copy), whole_reads(copy)] == [2, 0]
    (survey.gate / "0.tif").touch()
    assert [whole_reads(), whole_reads()] == [1, 0]
    write(survey.gate, 1)
    assert [whole_reads(), whole_reads()] == [2, 0]


def test_where_a_run_is_killed_changes_nothing(survey, tmp_path):
    whole = (clip := write_film(survey.gate / "a.avi", codec="mjpeg")).read_bytes()
    clip.write_bytes(whole[: len(whole) // 2])
    (survey.gate / "empty.jpg").touch()
    survey.begin()
    clip.write_bytes(whole)
    write_still(survey.gate / "empty.jpg", None, NOON + timedelta(hours=3), 60)
    exiftool("-XMP:Subject+=bobcat", survey.gate / "IMG_0001.JPG")
    (survey.gate / "IMG_0001.JPG").rename(survey.gate / "B.JPG")
    shutil.copy(survey.gate / "B.JPG", survey.gate / "C.JPG")
    write_still(survey.gate / "IMG_0002.JPG", None, NOON, 61)
    source, outcomes = survey.cards.rename(tmp_path / "archive"), set()
    for last in range(7):

        def progress(stage, done, total, last=last):
            if (stage, done) == ("classifying files", last):
                raise KeyboardInterrupt

        out = shutil.copytree(survey.out, tmp_path / str(last))
        with suppress(KeyboardInterrupt):
            ingest(survey.model, source, out, progress=progress)
        ingest(survey.model, source, out)
        outcomes.add(tuple((row.id, row.seq, row.confidence, row.original, row.time) for row in frames_of(out)))
    assert [len(rows) for rows in outcomes] == [6 + 5 + 3]


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_names_that_are_not_utf8_can_be_reached_again(model, tmp_path, cli):
    survey = Survey(model, tmp_path / os.fsdecode(b"\xe9t\xe9"), True)
    survey.out, name = tmp_path / "out", os.fsdecode(b"for\xeat/caf\xe9.jpg")
    photo = write_still(survey.cards / name, seed=90)
    literal = write_still(survey.gate / r"th\xe9.jpg", seed=91)
    survey.begin()
    assert {photo, literal} <= set(map(original_of, survey.rows()))
    (tmp_path / "labels.csv").write_text("file,label\n" r"for\xeat/caf\xe9.jpg,empty")
    for arguments, label in (([name, "deer"], "deer"), ([tmp_path / "labels.csv"], "empty")):
        cli("correct", survey.out, *arguments)
        assert survey.rows()[0].correction == label
    for kind in ("copies", "links", "data"):
        cli("results", survey.out, "--format", kind, "--out", tmp_path / kind)
        assert photo.read_bytes() in [path.read_bytes() for path in (tmp_path / kind).rglob("*.jpg")]
    assert survey.run().frames == 0
