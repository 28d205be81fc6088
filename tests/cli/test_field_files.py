"""Cards in the shapes that users of other tools have reported, through the real command."""

import csv
import subprocess
import sys
from collections import defaultdict

from tests.cards import NOON, current_rows, predictions, write_clip, write_still
from tests.models import picture_of


def test_the_field_cases(cli, model, test_data, tmp_path):
    done = cli("run", model, test_data / "field-cases/cards", "--out", tmp_path / "out", "--fps", "all")
    rows = defaultdict(list)
    for row in predictions(tmp_path / "out"):
        assert (row["status"], row["partial"]) == ("ok", "false")
        rows[row["file"]].append(row)
    starts = {file: (first["time"][:19].replace("T", " "), first["time_source"]) for file, (first, *_) in rows.items()}
    assert {file: start for file, start in starts.items() if start[1] != "file"} == {
        "time-in-name/CAM03_20260314_061502.jpg": ("2026-03-14 06:15:02", "name"),
        "time-in-name/2026-03-14_06-15-40.jpg": ("2026-03-14 06:15:40", "name"),
        "hour-24/IMG_0001.JPG": ("2024-05-01 00:10:00", "exif"),
        "maker-note/RCNX0001.JPG": ("2020-03-16 10:00:00", "exif"),
        "nas/IMG_0001.JPG": ("2024-05-01 10:00:00", "exif"),
        "no-end-marker/IMG_0001.JPG": ("2024-05-01 08:00:00", "exif"),
        "clip-times/local.MOV": ("2024-05-01 06:30:00", "container"),
        "clip-times/slashes.AVI": ("2024-05-01 07:30:00", "container"),
        "clip-times/dashes.AVI": ("2024-05-01 08:30:00", "container"),
        "clip-times/old.ASF": ("2024-05-01 09:30:00", "container"),
    }
    assert {file: len(rows[file]) for file, start in starts.items() if start[1] == "file"} == {
        "other-kinds/00001.MTS": 12,
        "other-kinds/240501AA.TLV": 12,
        "other-kinds/PICT0001.WMV": 12,
        "time-lapse/TLAPSE01.AVI": 30,
    }
    assert "Left out 1 file that t3a does not read: 1 NEF." in done.stdout


def test_what_is_left_out_is_counted_and_a_time_lapse_is_taken_whole(cli, model, tmp_path):
    write_clip(tmp_path / "cards/gate/a.avi", [picture_of("fox", seed=seed) for seed in range(7)])
    for name in ("1.NEF", "2.nef", "3.CR2", "v1.2/log", "Thumbs.db", "._a.avi", "@eaDir/a.avi/index"):
        (path := tmp_path / "cards/gate" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    said = "Left out 4 files that t3a does not read: 2 NEF, 1 CR2, 1 without an extension. Export raw photos as JPEG"
    assert said in cli("run", model, tmp_path / "cards", "--dry-run").stdout
    assert said in cli("run", model, tmp_path / "cards", "--out", tmp_path / "out", "--fps", "ALL").stdout
    assert [row["frame"] for row in predictions(tmp_path / "out")] == list("0123456")
    assert "new clips" in cli("run", model, tmp_path / "cards", "--out", tmp_path / "out", "--fps", "all").stdout


def test_without_its_extra_heic_is_left_out_and_the_extra_is_named(model, tmp_path):
    (tmp_path / "1.HEIC").touch()
    code = "import sys; sys.modules['pillow_heif'] = None; import t3a_cli.main; t3a_cli.main.main()"
    done = subprocess.run([sys.executable, "-c", code, "run", model, tmp_path, "--dry-run"], capture_output=True)
    assert done.returncode == 1
    assert b"1 HEIC." in done.stderr and b"[heic]" in done.stderr


def species(cli, out):
    cli("results", out, "--format", "visits", "--out", out.parent / "visits.csv")
    with (out.parent / "visits.csv").open(encoding="utf-8-sig", newline="") as file:
        return [(row["camera"], row["label"], row["count"]) for row in csv.DictReader(file)]


def test_two_rows_of_timelapse_are_two_species_until_one_is_deleted(cli, model, tmp_path):
    write_still(tmp_path / "cards/gate/1.JPG", "deer", NOON)
    cli("run", model, tmp_path / "cards", "--out", out := tmp_path / "out")
    (table := tmp_path / "t.csv").write_text("File,RelativePath,Species,Count\n1.JPG,gate,deer,3\n1.JPG,gate,fox,1\n")
    cli("correct", out, table)
    assert sorted(species(cli, out)) == [("gate", "deer", "3"), ("gate", "fox", "1")]
    again = cli("correct", out, table)
    assert "Recorded 0" in again.stdout and "Replaced" not in again.stderr
    table.write_text("File,RelativePath,Species\n1.JPG,gate,deer\n")
    cli("correct", out, table)
    assert [label for _, label, _ in species(cli, out)] == ["deer"]


def test_the_field_case_of_two_species(cli, model, test_data, tmp_path):
    labels = test_data / "field-cases/labels"
    cli("run", model, labels / "photos", "--out", out := tmp_path / "out")
    cli("correct", out, labels / "timelapse/two-species.csv", "--new-species")
    (row,) = (row for row in current_rows(out) if row["file"] == "ridge/IMG_0000.JPG")
    assert "American Black Bear" in row["animals"] and "Snowshoe Hare" in row["animals"]
    assert {"American Black Bear", "Snowshoe Hare"} <= {label for _, label, _ in species(cli, out)}
