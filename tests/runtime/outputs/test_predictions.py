import pytest

from t3a.engine.cameras import Command, submit
from t3a.engine.cameras import rename_remove as mending
from t3a.model.folder import checksum
from t3a.outputs import predictions, table_parts
from t3a.outputs.frames_csv import write_frames
from t3a.outputs.predictions import CHECKSUMS, NOTES, tables_in, write_predictions
from t3a.store import Results
from tests.cards import frames_of
from tests.runtime.outputs.survey import add_still, rows_of

FIRST = "north/DCIM/IMG_1.JPG"


def lines(change):
    return lambda data: b"".join(change(data.splitlines(keepends=True)))


EDITS = {
    "a label": lambda data: data.replace(b"ok,deer", b"ok,fox", 1),
    "a reviewed label": lambda data: data.replace(b"ok,lynx", b"ok,bobcat"),
    "a tick": lambda data: data.replace(b",false,false,", b",true,false,", 1),
    "a time": lambda data: data.replace(b"T12:", b"T13:"),
    "a column": lambda data: data.replace(b"\r\n", b",note\r\n"),
    "a cell past the last": lines(lambda rows: [*rows[:-1], rows[-1].rstrip() + b",look\r\n"]),
    "a row added": lambda data: data + b"checked up to here\r\n",
    "a row deleted": lines(lambda rows: rows[:4] + rows[5:]),
    "the order": lines(lambda rows: [rows[0], *rows[:0:-1]]),
    "another encoding": lambda data: data.decode().encode("cp1252"),
}


def write(survey):
    with Results.open(survey.out) as results:
        return write_predictions(results)


def grow(survey):
    add_still(survey.cards / "=süd/NEW.JPG", "fox", 90000)
    add_still(survey.cards / "east/NEW.JPG", "fox", 90000)
    survey.run(survey.cards)
    survey.correct(FIRST, "fox")


@pytest.mark.parametrize("recorded", [True, False])
def test_an_edited_file_is_left_as_it_is(survey, caplog, recorded):
    survey.correct("north/DCIM/IMG_2.JPG", "lynx")
    path = write(survey)
    ours = path.read_bytes()
    for kind, edit in EDITS.items():
        path.write_bytes(edited := edit(ours))
        if not recorded:
            (survey.out / CHECKSUMS).unlink()
        current = write(survey)
        assert (path.read_bytes(), current.name, current.read_bytes()) == (edited, "predictions.current.csv", ours), (
            kind
        )
    assert f"`t3a correct {survey.out} {path}`" in caplog.text


def test_last_rows_that_were_deleted_are_an_edit(survey):
    path = write(survey)
    path.write_bytes(lines(lambda rows: rows[:-1])(path.read_bytes()))
    assert write(survey) != path


@pytest.mark.parametrize("recorded", [True, False])
def test_an_unedited_file_follows_the_store(survey, recorded):
    path = write(survey)
    if not recorded:
        (survey.out / CHECKSUMS).unlink()
    grow(survey)
    assert [write(survey)] == tables_in(survey.out) == [path]
    assert len(rows_of(path)) == 14


def test_a_stand_in_is_guarded_too_and_goes_when_it_is_not_needed(survey):
    path = write(survey)
    archive = path.with_name("predictions.2024.csv")
    archive.write_bytes(path.read_bytes())
    path.write_text("mine")
    write(survey).write_text("mine too")
    assert write(survey).name == "predictions.current-2.csv"
    path.unlink()
    assert write(survey) == path
    assert sorted(survey.out.glob("*.csv")) == [archive, path, path.with_name("predictions.current.csv")]


def test_an_edit_that_is_saved_during_the_write_is_kept(survey, monkeypatch):
    path, record = write(survey), predictions._record
    survey.correct(FIRST, "fox")
    monkeypatch.setattr(predictions, "_record", lambda *given: (record(*given), path.write_text("mine")))
    assert write(survey) != path
    assert path.read_text() == "mine"


def test_a_write_that_ends_before_its_rename_leaves_a_file_that_is_ours(survey, monkeypatch):
    def interrupted(*given):
        record(*given)
        raise KeyboardInterrupt

    path, record = write(survey), predictions._record
    grow(survey)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(predictions, "_record", interrupted)
        write(survey)
    assert write(survey) == path


@pytest.fixture
def formatted(monkeypatch):
    """The cameras whose rows were made anew."""
    cameras, rows = [], table_parts.frame_rows
    monkeypatch.setattr(
        table_parts, "frame_rows", lambda results, camera: cameras.append(camera) or rows(results, camera)
    )
    return cameras


def test_only_the_cameras_that_changed_are_written_anew(survey, formatted):
    def rename_file():
        (survey.cards / FIRST).rename(survey.cards / "north/DCIM/A.JPG")
        survey.run(survey.cards)

    def file_id(path):
        return [frame.file.id for frame in frames_of(survey.out) if frame.file.path == path]

    changes = [
        (lambda: survey.run(survey.cards), []),
        (lambda: survey.correct(FIRST, "fox"), ["north"]),
        (lambda: survey.correct(FIRST, None), ["north"]),
        (rename_file, ["north"]),
        (lambda: submit(survey.out, Command("clock", "north", shift=(60, file_id("north/CLIP.MP4"), ()))), ["north"]),
        (lambda: mending.remove(survey.out, "north", file_id("north/DCIM/IMG_2.JPG")), ["north"]),
        (lambda: (add_still(survey.cards / "east/1.JPG", "fox", 9), survey.run(survey.cards)), ["east"]),
        (lambda: mending.rename(survey.out, "east", "west"), ["west"]),
        (lambda: mending.remove(survey.out, "=süd", None), []),
        (lambda: (survey.out / NOTES).write_bytes((survey.out / NOTES).read_bytes()[:-1] + b" }"), ["north", "west"]),
    ]
    write(survey)
    for number, (change, cameras) in enumerate(changes):
        formatted.clear()
        change()
        table = write(survey).read_bytes()
        with Results.open(survey.out) as results:
            write_frames(results, whole := survey.folder / "whole.csv")
        assert (formatted, table) == (cameras, whole.read_bytes()), number


@pytest.mark.parametrize("edited", [False, True])
def test_a_file_is_judged_once_until_it_changes(survey, monkeypatch, edited):
    path, read = write(survey), []
    path.write_bytes(path.read_bytes() + b"mine" * edited)
    monkeypatch.setattr(predictions, "checksum", lambda path: read.append(path) or checksum(path))
    with Results.open(survey.out) as results:
        for _ in range(3):
            predictions.record_unedited(results)
    assert read == [path]
