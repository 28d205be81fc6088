import csv
import json
import os
import shlex
import shutil

import pytest

from tests.runtime.outputs.survey import Survey, rows_of


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    survey = Survey(tmp_path_factory.mktemp("survey").resolve())
    shutil.rmtree(survey.model)
    return survey


def test_text_goes_to_stdout_in_utf_8_and_files_suit_excel(cli, survey, tmp_path):
    shown = cli("results", survey.out, env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout
    cli("results", survey.out, "--out", tmp_path / "frames.csv")
    assert (tmp_path / "frames.csv").read_bytes().startswith(b"\xef\xbb\xbfcamera,")
    assert list(csv.DictReader(shown.splitlines())) == rows_of(tmp_path / "frames.csv")
    visits = cli(
        "results", survey.out, "--format", "visits", "--camera", "North", "--relative-to", survey.folder
    ).stdout
    assert {row["best_file"][:17] for row in csv.DictReader(visits.splitlines())} == {"survey/may/north/"}


def test_a_refusal_names_the_choices_and_a_command_that_works(cli, survey):
    said = cli("results", survey.out, "--format", "detection-history", "--species", "fox", status=1).stderr
    assert all(f"--unreviewed {choice}" in said for choice in ("keep", "drop", "mark"))
    (listed,) = (shlex.split(line)[1:] for line in said.splitlines() if "--order confirm" in line)
    needed = [row["label"] for row in csv.DictReader(cli(*listed).stdout.splitlines()) if row["needed"] == "true"]
    assert (needed, "2 reviews would settle it" in said) == (["fox", "fox"], True)


def test_from_timelapse_to_next_seasons_data(cli, survey, tmp_path):
    done = cli("results", survey.out, "--format", "megadetector")
    assert "north/CLIP.MP4" in [image["file"] for image in json.loads(done.stdout)["images"]]
    assert f"Paths start at {survey.cards.as_posix()}" in done.stderr
    (tmp_path / "timelapse.csv").write_text("File,RelativePath,Species\nIMG_3.JPG,north\\DCIM,Deer\n")
    cli("correct", survey.out, tmp_path / "timelapse.csv")
    cli("results", survey.out, "--format", "data", "--out", tmp_path / "data")
    assert [(row["label"], row["domain"]) for row in rows_of(tmp_path / "data/labels.csv")] == [("deer", "north")]
    assert "Sorted 7 files" in cli("results", survey.out, "--format", "copies", "--out", tmp_path / "sorted").stdout
    assert (tmp_path / "sorted/deer/north/DCIM/IMG_3.JPG").is_file()


def test_camtrap_dp(cli, survey, tmp_path):
    call = ("results", survey.out, "--format", "camtrap-dp", "--out", tmp_path / "dp", "--camera", "north")
    assert "a table of camera,latitude" in cli(*call, status=1).stderr
    (tmp_path / "sites.csv").write_text(
        "camera,latitude,longitude,utc_offset,label,scientificName\nnorth,1,2,3,deer,Cervus\n,,,,fox,Vulpes\n"
    )
    about = ("--title", "Spring", "--contact", "The field station", "--sampling-design", "simplerandom")
    cli(*call, "--deployments", tmp_path / "sites.csv", *about)
    assert json.loads((tmp_path / "dp/datapackage.json").read_text())["project"]["samplingDesign"] == "simpleRandom"


def test_wrong_calls(cli, survey):
    assert "--out" in cli("results", survey.out, "--format", "links", status=2).stderr
    assert "no effect" in cli("results", survey.out, "--gap", "5", status=2).stderr
    cli("results", survey.out, "--out", survey.out / "results.sqlite", status=2)
    assert "Did you mean 'north'" in cli("results", survey.out, "--camera", "nort", status=1).stderr
