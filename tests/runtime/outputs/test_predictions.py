import os

import pytest

from t3a.outputs import predictions
from t3a.outputs.frames_csv import write_frames
from t3a.outputs.predictions import CHECKSUMS, write_predictions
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
    "the order": lines(lambda rows: [rows[0], *rows[:0:-1]]),
    "another encoding": lambda data: data.decode().encode("cp1252"),
}


def write(survey):
    return write_predictions(survey.out)


def grow(survey):
    add_still(survey.cards / "=süd/NEW.JPG", "fox", 90000)
    add_still(survey.cards / "east/NEW.JPG", "fox", 90000)
    survey.run(survey.cards)
    survey.correct(FIRST, "fox")


def tables(survey):
    return sorted(path.name for path in survey.out.glob("*.csv"))


@pytest.mark.parametrize("recorded", [True, False])
def test_each_edited_file_is_set_aside(survey, caplog, recorded):
    survey.correct("north/DCIM/IMG_2.JPG", "lynx")
    path = write(survey)
    ours = path.read_bytes()
    for edit in EDITS.values():
        path.write_bytes(edit(ours))
        if not recorded:
            (survey.out / CHECKSUMS).unlink()
        assert write(survey).read_bytes() == ours
    kept = sorted(one.read_bytes() for one in survey.out.glob("predictions.edited*.csv"))
    assert kept == sorted(edit(ours) for edit in EDITS.values())
    assert f"`t3a correct {survey.out} {survey.out / 'predictions.edited.csv'}`" in caplog.text


def test_rows_that_were_deleted_are_an_edit(survey):
    path = write(survey)
    path.write_bytes(lines(lambda rows: rows[:-1])(path.read_bytes()))
    write(survey)
    assert tables(survey) == ["predictions.csv", "predictions.edited.csv"]


def test_an_untouched_file_is_replaced(survey):
    write(survey)
    grow(survey)
    assert len(rows_of(write(survey))) == 14
    assert tables(survey) == ["predictions.csv"]


def test_an_edit_that_is_saved_during_the_write_is_kept(survey, monkeypatch):
    path = write(survey)
    survey.correct(FIRST, "fox")
    monkeypatch.setattr(predictions, "write_frames", lambda *given: (write_frames(*given), path.write_text("mine")))
    write(survey)
    assert path.with_name("predictions.edited.csv").read_text() == "mine"


def test_a_write_that_ends_before_its_rename_leaves_a_file_that_is_ours(survey, monkeypatch):
    path = write(survey)
    before = path.read_bytes()
    grow(survey)
    monkeypatch.setattr(predictions, "COARSEST_TIME", -1)
    write(survey).write_bytes(before)
    assert len(rows_of(write(survey))) == 14
    assert tables(survey) == ["predictions.csv"]


def test_it_is_written_again_only_after_a_change(survey):
    os.utime(survey.out / "results.sqlite", (0, 0))
    first = write(survey).stat().st_mtime_ns
    survey.run(survey.cards)
    assert write(survey).stat().st_mtime_ns == first
    survey.correct(FIRST, "lynx")
    assert b"lynx" in write(survey).read_bytes()
