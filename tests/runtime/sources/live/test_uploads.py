"""A drop folder's changes are all noticed, and a look costs what has changed."""

import os
import shutil
import sys
from collections import Counter

import pytest

from t3a.media.walk import media_files
from t3a.sources.live.feeds import uploads
from t3a.sources.live.feeds.uploads import Uploads


@pytest.fixture(autouse=True)
def without_waiting(monkeypatch):
    monkeypatch.setattr(uploads, "REST", 0)
    monkeypatch.setattr(uploads, "STEADY_SECONDS", 0)


def taken(folder, looks=2):
    names = []
    for _ in range(looks):
        for name in folder.look():
            folder.files[name].done = True
            names.append(name)
    return names


@pytest.mark.skipif(sys.platform == "win32", reason="it makes links")
def test_it_finds_what_the_walk_finds_as_the_tree_changes(tmp_path):
    root = tmp_path / "up"
    for name in ("up/10.jpg", "up/9.JPG", "up/a/b/1.png", "up/.hidden/1.jpg", "up/notes.txt", "elsewhere/2.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for link, target in {"a/loop": root, "0-alias": root / "a", "far": tmp_path / "elsewhere", "top": tmp_path}.items():
        (root / link).symlink_to(target)
    folder = Uploads(root)
    assert taken(folder, 1) == []
    assert taken(folder) == list(media_files(root)) == ["9.JPG", "10.jpg", "a/b/1.png", "far/2.jpg"]
    (root / "a").rename(root / "c")
    (root / "9.JPG").unlink()
    assert taken(folder) == ["c/b/1.png"] and folder.files.keys() == set(media_files(root))
    shutil.rmtree(root)
    with pytest.raises(FileNotFoundError):
        folder.look()


def test_a_look_at_a_large_folder_touches_few_files_and_misses_no_change(tmp_path, monkeypatch):
    for name, value in {"IN_TURN": 10, "LATEST": 3, "COARSE_SECONDS": -1}.items():
        monkeypatch.setattr(uploads, name, value)
    for number in range(300):
        (tmp_path / f"{number}.jpg").touch()
    os.utime(tmp_path, (1, 1))  # so that its next change shows, however coarse the clock
    folder, calls = Uploads(tmp_path), Counter()
    assert len(taken(folder, 3)) == 300
    with monkeypatch.context() as patch:
        for name in ("stat", "scandir"):
            real = getattr(os, name)
            patch.setattr(os, name, lambda path, name=name, real=real: calls.update([name]) or real(path))
        folder.look()
    assert calls["scandir"] == 0 and 10 < calls["stat"] <= 14

    (tmp_path / "new.jpg").touch()
    (tmp_path / "draft").write_text("another")
    (tmp_path / "draft").replace(tmp_path / "7.jpg")
    assert taken(folder) == ["7.jpg", "new.jpg"] and folder.files["7.jpg"].rewritten
    (tmp_path / "new.jpg").write_text("written over")
    assert taken(folder) == ["new.jpg"]
    (tmp_path / "8.jpg").write_text("written over")
    assert taken(folder, 62) == ["8.jpg"]
