import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = ("85e38ff", "ab3a05e")
RELEASED = HERE / "85e38ff"


@pytest.fixture
def release():
    return "85e38ff"


@pytest.fixture
def survey(release, tmp_path, monkeypatch):
    """Work in a copy of what the release wrote. Its run folders name their backbone and images where they now lie."""
    home = shutil.copytree(HERE / release, tmp_path / "survey")
    for path in (*home.rglob("run.json"), *home.rglob("split.jsonl")):
        path.write_text(path.read_text().replace("/tmp/survey", home.as_posix()))
    monkeypatch.chdir(home)
    return home
