import errno
from pathlib import Path

import pytest
from t3a.outputs.events_csv import write_events

from t3a.base.errors import StoreError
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


def test_events(survey, tmp_path):
    survey.correct("north/DCIM/IMG_2.JPG", "fox")
    with Results.open(survey.out) as results:
        write_events(results, tmp_path / "events.csv", camera="north")
        write_events(results, tmp_path / "short.csv", camera="north", gap=0.5)
    rows = rows_of(tmp_path / "events.csv")
    assert [(row["start"][11:], row["label"], row["frames"], row["best_file"], row["reviewed"]) for row in rows] == [
        ("12:00:00", "fox", "3", "north/DCIM/IMG_2.JPG", "true"),
        ("13:00:00", "person", "1", "north/DCIM/IMG_4.JPG", "false"),
        ("15:00:00", "fox", "4", "north/CLIP.MP4", "false"),
    ]
    assert len(rows_of(tmp_path / "short.csv")) == 8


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
