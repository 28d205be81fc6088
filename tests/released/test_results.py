"""A results folder that the release wrote: stills, a clip, a failed file, an embedded and a live camera."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import t3a
from tests.cards import exiftool
from tests.released.conftest import RELEASED


def table(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))


def read(path):
    return table(Path(path).read_text(encoding="utf-8"))


THEN = read(RELEASED / "results" / "predictions.csv")
CAMERAS = json.loads((RELEASED / "answers" / "streams.json").read_text())
ID = THEN[0].index("id")


def as_released(rows):
    """Columns may be added at the end."""
    return [row[: len(THEN[0])] for row in rows]


def cameras(cli):
    return {camera["camera"]: camera for camera in json.loads(cli("streams", "results", "--json").stdout)}


def assert_cameras_as_released(cli):
    now = cameras(cli)
    assert [{key: now[camera["camera"]][key] for key in camera} for camera in CAMERAS] == CAMERAS


def test_it_is_read_whole(survey, cli):
    assert as_released(table(cli("results", "results").stdout)) == THEN
    assert_cameras_as_released(cli)
    visits = list(csv.DictReader(io.StringIO(cli("results", "results", "--format", "visits").stdout)))
    assert sum({one["visit"]: int(one["frames"]) for one in visits}.values()) == sum(row[4] == "ok" for row in THEN)
    assert "badger" in {visit["label"] for visit in visits}
    cli("report", "results")
    assert "badger" in Path("results/report.html").read_text(encoding="utf-8")


def test_resumed_with_its_cards_it_classifies_nothing_twice(survey, cli):
    for source, *options in (["cards", "--min-confidence", "0.9"], ["later", "--crop", "bottom=8%"], ["cards"]):
        assert "classified 0 frames" in cli("run", "model", source, "--out", "results", *options).stdout
        assert as_released(read("results/predictions.csv")) == THEN
    assert_cameras_as_released(cli)


def test_a_new_card_gets_the_answers_that_the_release_gave(survey, cli):
    cli("run", "model", "more", "--out", "results", "--crop", "bottom=8%")
    now, then = as_released(read("results/predictions.csv")), read("answers/more.csv")
    assert now[: len(THEN)] == THEN
    assert not Path("results/predictions.edited.csv").exists()
    assert len(now) == len(then) == len(THEN) + 6
    for row, old in zip(now[len(THEN) :], then[len(THEN) :], strict=True):  # a T3A camera, whose scores are fixed
        assert row[:6] == old[:6]
        assert float(row[6]) == pytest.approx(float(old[6]), abs=5e-3)


def test_snapshots_are_restored(survey, cli):
    for camera, snapshot in (("north", "spring"), ("pond", "first")):
        cli("streams", "results", "reset", camera)
        cli("streams", "results", "restore", camera, snapshot)
    now = cameras(cli)
    for camera in CAMERAS:
        assert now[camera["camera"]]["supports"] == camera["supports"]


def test_its_streams_go_on_and_every_frame_has_its_thumbnail(survey, cli):
    with closing(sqlite3.connect("results/results.sqlite")) as released:
        thumbnails = dict(released.execute("SELECT id, thumbnail FROM frames JOIN media ON frame = key"))
    assert len(thumbnails) == len(THEN) - 2
    with t3a.Runtime("model", state="results") as runtime:
        assert runtime.precision == "fp32"
        for row in THEN[1:]:
            if row[ID] in thumbnails:
                runtime.stream(row[0]).correct(row[ID], "deer")
        new = [runtime.stream(camera).classify("cards/north/undated.png").id for camera in ("gate", "feeder")]
    assert {row[ID] for row in table(cli("results", "results").stdout)} == {*(row[ID] for row in THEN), *new}
    assert not thumbnails.keys() & new

    cli("results", "results", "--format", "data", "--out", "data")  # the cards have moved, so these are thumbnails
    written = {path.stem: path for path in Path("data").rglob("*.jpg")}
    assert written.keys() == thumbnails.keys()
    for id, path in written.items():
        np.testing.assert_array_equal(Image.open(path), Image.open(io.BytesIO(thumbnails[id])))


def test_a_correction_is_withdrawn(survey, cli):
    cli("correct", "results", "north/IMG_0001.JPG", "--withdraw")
    (changed,) = (row for row in as_released(table(cli("results", "results").stdout)) if row not in THEN)
    assert (changed[1], changed[5], changed[15]) == ("north/IMG_0001.JPG", "empty", "false")


def test_its_live_camera_is_watched_again(survey, cli):
    cli("watch", "watch.toml")
    now = as_released(table(cli("results", "results").stdout))
    assert [row for row in now if row in THEN] == THEN
    assert {row[0] for row in now if row not in THEN} == {"feeder"}


def test_its_edited_predictions_are_kept_and_applied(survey, cli):
    path = Path("results/predictions.csv")
    path.write_bytes(edited := path.read_bytes().replace(b"ok,deer", b"ok,fox", 1))
    ran = cli("run", "model", "more", "--out", "results", "--crop", "bottom=8%")
    assert "it is now predictions.edited.csv" in ran.stderr
    path = path.with_name("predictions.edited.csv")
    assert "Recorded 1 and withdrew 0" in cli("correct", "results", path).stdout
    cli("correct", "results", "north/IMG_0001.JPG", "deer")
    assert "--overrule" in cli("correct", "results", path).stderr
    assert "Recorded 1 " in cli("correct", "results", path, "--overrule").stdout
    cli("results", "results", "--out", "results/predictions.csv")
    assert path.read_bytes() == edited
    current = read("results/predictions.csv")
    assert (len(current), current[2][5]) == (len(THEN) + 6, "fox")


def test_files_that_were_tagged_and_moved_before_the_upgrade_keep_their_rows(survey, cli):
    exiftool("-XMP:Subject+=bobcat", *Path("cards").rglob("IMG_*.JPG"))
    for path in list(Path("cards").rglob("IMG_*.JPG")):
        path.rename(path.with_name(f"2024_{path.name}"))
    assert "classified 0 frames" in cli("run", "model", "cards", "--out", "results").stdout
    now = as_released(read("results/predictions.csv"))
    assert [[row[0], row[1].replace("2024_", ""), *row[2:]] for row in now] == THEN != now
