import errno
from pathlib import Path

import pytest

from t3a.base.errors import InputError, StoreError
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import UndoReviews
from t3a.outputs.formats import Options, write_format
from t3a.outputs.frames_csv import write_frames
from t3a.store import Results
from tests.runtime.outputs.survey import rows_of


def test_frames(survey, tmp_path):
    survey.correct("north/DCIM/IMG_2.JPG", "fox")
    with Results.open(survey.out) as results:
        write_frames(results, tmp_path / "frames.csv")
    contract = b"camera,file,frame,time,status,label,confidence,source_label,source_confidence,error,id,"
    assert (tmp_path / "frames.csv").read_bytes().startswith(contract)
    rows = {(row["file"], row["frame"]): row for row in rows_of(tmp_path / "frames.csv")}
    assert len(rows) == 12
    corrected = rows["north/DCIM/IMG_2.JPG", ""]
    assert [corrected[key] for key in ("label", "confidence", "model_label", "reviewed", "time", "time_source")] == [
        "fox", "1.0", "deer", "true", "2024-05-04T12:00:01.500000", "exif",
    ]  # fmt: skip
    assert [rows["north/CLIP.MP4", number]["label"] for number in ("0", "5", "15")] == ["empty", "fox", "empty"]
    assert [rows["north/BAD.AVI", ""][key] for key in ("status", "label", "error")] == [
        "error",
        "",
        "the file is empty",
    ]
    formula = rows["'=süd/DCIM/IMG..2.JPG", ""]
    assert (formula["camera"], formula["label"], formula["source_label"]) == ("'=süd", "'=hare", "'=hare")


def table(survey, format, **options):
    with Results.open(survey.out) as results:
        write_format(results, format, survey.folder / "table.csv", Options(camera="north", **options))
    return rows_of(survey.folder / "table.csv")


def test_who_and_the_details_are_in_every_table(survey):
    details = {"sex": "F", "lifeStage": "Sub-adult", "behavior": "grazing", "observationComments": "=ear tag"}
    survey.settle("north/DCIM/IMG_1.JPG", {"deer": 2, "fox": None}, by="A. B.", details=details)
    keys = ("by", *details)
    said = ["A. B.", "female", "subadult", "grazing", "'=ear tag"]
    for format, options in {"visits": {}, "reviews": {}, "record-table": {"unreviewed": "drop"}}.items():
        deer, fox = ([row[key] for key in keys] for row in table(survey, format, **options)[:2])
        assert (deer, set(fox[1:]) - {"NA"} | {""}) == (said, {""})
    frames = {row["file"]: [row[key] for key in ("label", *keys)] for row in table(survey, "csv")}
    assert frames["north/DCIM/IMG_1.JPG"] == ["deer", *said]
    assert frames["north/DCIM/IMG_3.JPG"] == ["unknown", "A. B.", "", "", "", ""]


def test_details_stay_until_they_are_taken_back(survey):
    survey.correct("north/DCIM/IMG_1.JPG", "deer", details={"sex": "male", "behavior": "running"})
    survey.correct("north/DCIM/IMG_2.JPG", "deer")
    survey.correct("north/DCIM/IMG_1.JPG", "deer", details={"behavior": ""})
    assert [table(survey, "visits")[0][key] for key in ("sex", "behavior")] == ["male", ""]
    for details in ({"sex": "both"}, {"colour": "red"}, {"behavior": "x" * 2001}, {"behavior": "\0"}):
        with pytest.raises(InputError, match="xpected"):
            survey.correct("north/DCIM/IMG_1.JPG", "deer", details=details)


def test_the_log_keeps_what_was_taken_back(survey):
    survey.settle("north/DCIM/IMG_1.JPG", "fox", by="one")
    survey.correct("=süd/DCIM/IMG_1.JPG", "fox")
    survey.correct("north/DCIM/IMG_2.JPG", None)
    submit(survey.out, UndoReviews([3], "other"))
    rows = table(survey, "reviews")
    assert list(rows[0])[:7] == ["revision", "time", "by", "camera", "visit", "frame", "label"]
    assert [[row[key] for key in ("revision", "by", "label", "of", "action", "undoes")] for row in rows] == [
        ["1", "one", "fox", "visit", "label", ""],
        ["3", "", "", "frame", "withdraw", ""],
        ["4", "other", "", "frame", "undo", "3"],
    ]
    assert {row["visit"] for row in rows} == {table(survey, "visits")[0]["visit"]}


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        ("replace", PermissionError(errno.EACCES, "Access is denied"), "a spreadsheet, has locked it. Close it"),
        ("open", OSError(errno.ENOSPC, "No space left on device"), "No space left on device. Make room"),
    ],
)
def test_a_file_that_cannot_be_replaced_stays_as_it_was(survey, tmp_path, monkeypatch, step, error, message):
    path = tmp_path / "tables" / "frames.csv"
    path.parent.mkdir()
    path.write_text("before")

    def refuse(*arguments, **options):
        raise error

    with Results.open(survey.out) as results, monkeypatch.context() as patch:
        patch.setattr(Path, step, refuse)
        with pytest.raises(StoreError, match=message):
            write_frames(results, path)
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("frames.csv", "before")]
