import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.cards import frames_of, write_clip, write_still
from tests.models import make_model, picture_of

ROOT = Path(__file__).parents[2]


def run(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


def test_opencv_loop(model, tmp_path):
    clip = write_clip(tmp_path / "a.avi", [picture_of(label) for label in ("empty", "fox", "deer")], codec="mjpeg")
    printed = run(tmp_path, ROOT / "examples/opencv_loop.py", model, clip)
    assert [line.split()[0] for line in printed.splitlines()] == ["empty", "fox", "deer"]
    assert len(frames_of(tmp_path / "results")) == 3


def test_own_features(test_data, tmp_path):
    fold = dict(np.load(test_data / "features/pacs-frozen/cartoon.npz"))
    order = np.random.default_rng(0).permutation(len(fold["labels"]))
    np.savez(tmp_path / "fold.npz", **fold | {"features": fold["features"][order], "labels": fold["labels"][order]})
    printed = run(tmp_path, ROOT / "examples/own_features.py", "fold.npz")
    accuracy = {name: float(value) for name, value in map(str.split, printed.splitlines())}
    assert min(accuracy["t3a"], accuracy["guarded"]) > accuracy["plain"] + 0.02


def test_the_readmes_example(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    make_model(tmp_path / "model", ("empty", "deer", "bobcat"))
    write_still(tmp_path / "photo.jpg", "deer")
    assert run(tmp_path, "-c", code).startswith("deer")
    assert [row.label for row in frames_of(tmp_path / "results")] == ["bobcat"]
