import csv
from collections import Counter
from pathlib import Path

import pytest

from t3a.outputs.predictions import write_predictions
from t3a.store import database
from t3a_cli.commands.correct import command
from tests.cards import current_rows, frames_of, ingest, write_clip, write_still
from tests.models import picture_of
from tests.runtime.web.report.stores import Shot, hourly, make_store


@pytest.fixture
def out(model, tmp_path):
    for number, label in enumerate(["deer", "fox", "empty"]):
        write_still(tmp_path / f"cards/gate/{number}.jpg", label)
    write_clip(tmp_path / "cards/gate/3.avi", [picture_of("fox")] * 2, rate=1)
    (tmp_path / "cards/gate/4.jpg").touch()
    ingest(model, tmp_path / "cards", tmp_path / "out")
    return tmp_path / "out"


def test_one_frame_is_corrected_changed_and_withdrawn(cli, out):
    first = frames_of(out)[0].id
    steps = {(first, "Fox"): "fox", ("gate/0.jpg", "lynx", "--new-species"): "lynx", (first, "--withdraw"): "deer"}
    for arguments, label in steps.items():
        cli("correct", out, *arguments)
        assert (current_rows(out)[0]["label"], current_rows(out)[0]["model_label"]) == (label, "deer")


def test_only_a_run_writes_the_table_and_one_that_is_behind_undoes_nothing(cli, model, out, tmp_path):
    run = ("run", model, tmp_path / "cards", "--out", out)
    cli("correct", out, "gate/0.jpg", "fox")
    cli(*run)
    table = (out / "predictions.csv").read_bytes()
    cli("correct", out, "gate/0.jpg", "empty")
    cli("streams", out, "clock", "gate", "+1h")
    cli("streams", out, "rename", "gate", "north")
    write_still(tmp_path / "cards/gate/5.jpg", seed=5)
    assert "was not written" in cli(*run, "--no-csv").stdout
    assert (out / "predictions.csv").read_bytes() == table
    assert "Recorded 0" in cli("correct", out, out / "predictions.csv").stdout
    assert "edited" not in cli(*run).stderr
    assert (out / "predictions.csv").read_text("utf-8") == cli("results", out).stdout
    assert (current_rows(out)[0]["label"], len(current_rows(out)), len(list(out.glob("*.csv")))) == ("empty", 7, 1)


def test_a_correction_costs_the_same_in_a_store_of_any_size(tmp_path, monkeypatch):
    steps, connect, open_path = Counter(), database.connect, Path.open

    def counted(folder, **options):
        connection = connect(folder, **options)
        connection.set_progress_handler(lambda: steps.update([folder.name]), 10)
        return connection

    def opened(path, *given, **named):
        assert path.suffix != ".csv"
        return open_path(path, *given, **named)

    for size in (10, 500):
        shots = [Shot("deer", 3600 * at, file=f"pond/{at}.jpg") for at in range(size)]
        folder = make_store(tmp_path / str(size), {"gate": hourly(*["deer"] * 50), "pond": shots})
        write_predictions(folder)
        with monkeypatch.context() as patch:
            patch.setattr(database, "connect", counted)
            patch.setattr(Path, "open", opened)
            command(folder, "IMG_0004.JPG", "deer")
        assert frames_of(folder)[4].correction == "deer"
    assert 0 < steps["500"] < 1.05 * steps["10"]


def test_a_visit_is_labelled_by_its_id(cli, tmp_path):
    shots = [Shot(label, at) for at, label in enumerate(["empty", "deer", "deer", "fox"])] + [Shot("deer", 900)]
    make_store(tmp_path, {"gate": shots})

    def table(*options):
        return list(csv.DictReader(cli("results", tmp_path, "--format", *options).stdout.splitlines()))

    first, second = table("visits")
    cli("correct", tmp_path, first["visit"], "deer", "--count", "3", "--also", "Fox=1")
    cli("correct", tmp_path, second["visit"], "person")
    assert [(row["label"], row["count"], row["frames"], row["reviewed"]) for row in table("visits")] == [
        ("deer", "3", "4", "true"), ("fox", "1", "4", "true"), ("person", "", "1", "true"),
    ]  # fmt: skip
    assert [(row["label"], row["visit_label"]) for row in table("csv")[:4:3]] == [("unknown", "deer"), ("fox", "fox")]
    long = table("visits", "--gap", "1800")[0]["visit"]
    cli("correct", tmp_path, long, "--withdraw")
    assert not any(frame.correction for frame in frames_of(tmp_path))
    assert "has no visit" in cli("correct", tmp_path, "v" + "0" * 19, "deer", status=1).stderr


def test_a_csv_is_applied_whole_or_not_at_all(cli, out, tmp_path):
    one, other = (frame.id for frame in frames_of(out)[:2])
    sheet = tmp_path / "review.csv"
    sheet.write_text(f"id,label\n{one},deer\n{other},dear\n")
    assert "'deer'" in cli("correct", out, sheet, status=1).stderr
    assert not any(frame.correction for frame in frames_of(out))
    sheet.write_text(f"id,label\n{one},deer\n{other},deer\n")
    assert "Recorded 2" in cli("correct", out, sheet).stdout
    assert [frame.correction for frame in frames_of(out)[:3]] == ["deer", "deer", None]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("gate/0.jpg dear", 1, "Did you mean 'deer'"), ("gate/3.avi deer", 1, "several frames"),
        ("gate/4.jpg deer", 1, "could not be read"), ("f00 deer", 1, "no frame"), ("f00", 2, "label"),
    ],
)  # fmt: skip
def test_mistakes(cli, out, arguments, status, message):
    assert message in cli("correct", out, *arguments.split(), status=status).stderr
