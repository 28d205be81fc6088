import csv
import re
import subprocess
import sys

import pytest

pytest.importorskip("torch")


def test_a_shortened_demo_prints_what_its_run_measured(tmp_path):
    folder = tmp_path / "t3a-demo"
    (folder / "results").mkdir(parents=True)
    for name in ("t3a-demo.txt", "results/left-from-last-time", "my-notes.txt"):
        (folder / name).touch()
    script = "import pathlib, t3a_cli.demo.tour as tour; tour.run_demo(pathlib.Path('t3a-demo'), steps=90, digits=480)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    with (folder / "labels.csv").open() as labels, (folder / "results/predictions.csv").open() as predictions:
        truth = {row["file"]: row["label"] for row in csv.DictReader(labels)}
        rows = list(csv.DictReader(predictions))
    for title, column in (("without adaptation", "source_label"), ("the default", "label")):
        accuracy = sum(row[column] == truth[f"card/{row['file']}"] for row in rows) / len(rows)
        assert re.search(rf"{title}\W+{accuracy:.1%}", printed)
        assert accuracy > 0.15  # guessing gives 0.09
    assert "synthetic" in printed
    assert printed.split()[-3:] == ["t3a", "serve", str(folder.relative_to(tmp_path) / "results")]
    assert (folder / "results/report.html").stat().st_size > 100_000
    assert (folder / "my-notes.txt").exists() and not (folder / "results/left-from-last-time").exists()


def test_another_folder_is_left_alone(cli, tmp_path):
    (tmp_path / "model").mkdir()
    assert "left as it is" in cli("demo", "--out", tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
