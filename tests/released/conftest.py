import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("85e38ff")


@pytest.fixture
def survey(tmp_path, monkeypatch):
    """Work in a copy of what the release wrote. Its run folders name their backbone and images where they now lie."""
    home = shutil.copytree(RELEASED, tmp_path / "survey")
    for path in (*home.rglob("run.json"), *home.rglob("split.jsonl")):
        path.write_text(path.read_text().replace("/tmp/survey", home.as_posix()))
    monkeypatch.chdir(home)
    return home
