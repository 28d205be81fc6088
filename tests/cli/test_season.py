"""docs/camera-traps.md, command by command."""

import os
import re
import shlex
import subprocess
from datetime import datetime
from pathlib import Path

from tests.cards import write_still
from tests.released.conftest import RELEASED
from tests.runtime.outputs.survey import rows_of

PAGE = (Path(__file__).parents[2] / "docs" / "camera-traps.md").read_text(encoding="utf-8")
SEASON, MONTHS = PAGE.split("## Better every month")  # the latter is run by watch/test_upgrading.py
SEEN = [  # south's clock is slow, so its deer came in the second week
    ("north", "deer", 2, 9), ("north", "empty", 4, 9), ("north", "fox", 16, 9), ("north", "fox", 23, 9),
    ("south", "deer", 7, 18),
]  # fmt: skip


def blocks(language, text=SEASON):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def to_review(line):
    """The visits of todo.csv with their true labels; for the example of a count, the one that is deer after all."""
    truth = {(camera, day + (camera == "south")): label for camera, label, day, _ in SEEN}
    visits = {(row["camera"], int(row["start"][8:10])): row for row in rows_of(Path("todo.csv"))}
    if "LABEL" not in line:
        return [(visits["north", 16]["visit"], "deer")]
    return [(row["visit"], truth[key]) for key, row in visits.items()]


def test_a_season_from_cards_to_a_detection_history(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels, deployments, history = blocks("csv")
    lines = labels.splitlines()[:1]
    for number in range(36):
        label, domain = ("empty", "deer", "fox")[number % 3], f"CA-0{number // 12}"
        write_still(path := Path(f"photos/{number}.jpg"), label, seed=number, time=datetime(2023, 5, 1 + number % 28))
        lines.append(f"{path},{label},{domain}")
    Path("labels.csv").write_text("\n".join(lines))
    for camera, label, day, hour in SEEN:
        for second in range(3):
            path = Path(f"cards/{camera}/DCIM/IMG_{day:02}{second}.JPG")
            write_still(path, label, seed=100 + 3 * day + second, time=datetime(2024, 5, day, hour, 0, second))

    for line in "".join(blocks("sh")).splitlines():
        if line.startswith("t3a start"):  # test_start.py runs it, on real pictures
            continue
        if "--order confirm" in line:
            Path("results/deployments.csv").write_text(deployments)
        if "VISIT" in line:
            for visit, label in to_review(line):
                cli(*shlex.split(line.replace("VISIT", visit).replace("LABEL", label))[1:])
            continue
        tiny = (
            ["--backbone", f"local-dir:{RELEASED / 'backbone'}", "--no-pretrained"]
            if line.startswith("t3a train")
            else []
        )
        cli(*shlex.split(line)[1:], *tiny)

    assert Path("deer.csv").read_text() == history
    assert [(row["Species"], row["count"], row["sex"]) for row in rows_of(Path("records.csv"))] == [
        ("deer", "NA", "NA"), ("deer", "2", "female"), ("fox", "NA", "NA"), ("deer", "NA", "NA"),
    ]  # fmt: skip
    assert [(row["label"], row["estimate"]) for row in rows_of(Path("species.csv"))] == [
        ("deer", "3.0"),
        ("fox", "1.0"),
    ]
    assert {row["by"] for row in rows_of(Path("reviews.csv"))} == {"NAME"}
    assert "Vulpes vulpes" in Path("package/observations.csv").read_text()
    assert [row["camera_days"] for row in rows_of(Path("cameras.csv"))] == ["14", "21", "28"]
    assert len(rows_of(Path("reviewed/labels.csv"))) >= 12
    if rscript := os.environ.get("T3A_RSCRIPT"):
        assert "3 sites" in subprocess.check_output([rscript, "-"], input=blocks("r")[0], text=True)
