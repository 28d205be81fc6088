import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from t3a.base import atomic
from t3a.base.atomic import replacing, replacing_folder

WRITERS = {
    "file": "with replacing(home / 'one.txt') as draft:\n draft.write_text('new'); pause()",
    "folder": "with replacing_folder(home / 'one', overwrite=True) as draft:\n (draft / 'new').touch(); pause()",
    "between renames": (
        "rename = Path.rename\n"
        "Path.rename = lambda *paths: (rename(*paths), pause())\n"
        "with replacing_folder(home / 'one', overwrite=True) as draft:\n (draft / 'new').touch()"
    ),
}


@contextmanager
def paused_writer(home, kind):
    start = "import sys; from pathlib import Path; from t3a.base.atomic import *; home = Path(sys.argv[1])\n"
    start += "pause = lambda: (print(flush=True), sys.stdin.readline())\n"
    command = [sys.executable, "-c", start + WRITERS[kind], home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline()
        yield writer


def tree(home):
    return sorted(path.relative_to(home).as_posix() for path in home.rglob("*"))


def write(path, text="other"):
    with replacing(path) as draft:
        draft.write_text(text)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "one").mkdir()
    (tmp_path / "one/old").touch()
    (tmp_path / "one.txt").write_text("old")
    return tmp_path


@pytest.mark.parametrize("kind", WRITERS)
def test_after_a_kill_the_next_write_leaves_the_old_and_no_draft(home, kind):
    before = tree(home)
    with paused_writer(home, kind) as writer:
        writer.kill()
    assert tree(home) != before
    write(home / "two.txt")
    assert tree(home) == [*before, "two.txt"]
    assert (home / "one.txt").read_text() == "old"


@pytest.mark.parametrize("kind", WRITERS)
def test_a_draft_in_use_is_left_alone(home, kind):
    with paused_writer(home, kind) as writer:
        write(home / "two.txt")
        writer.communicate()
    assert writer.returncode == 0
    assert tree(home) == ["one", "one.txt", "one/old" if kind == "file" else "one/new", "two.txt"]
    assert (home / "one.txt").read_text() == ("new" if kind == "file" else "old")


def test_threads_that_write_one_file(tmp_path):
    texts = [str(number) * 1000 for number in range(200)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda text: write(tmp_path / "one.txt", text), texts))
    assert tree(tmp_path) == ["one.txt"]
    assert (tmp_path / "one.txt").read_text() in texts


def test_a_disk_without_locks_is_written_to_and_keeps_others_drafts(tmp_path, monkeypatch):
    def refuse(file):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(atomic, "_lock", refuse)
    with replacing(tmp_path / "one.txt") as draft:
        draft.write_text("new")
        write(tmp_path / "two.txt")
    assert tree(tmp_path) == ["one.txt", "two.txt"]


def test_a_folder_that_was_filled_meanwhile_is_kept(tmp_path):
    with pytest.raises(OSError, match="not empty"), replacing_folder(tmp_path / "one") as draft:
        (draft / "new").touch()
        (tmp_path / "one/theirs").mkdir(parents=True)
    assert tree(tmp_path) == ["one", "one/theirs"]


def test_the_current_folder_is_filled_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with replacing_folder(Path()) as draft:
        (draft / "new").touch()
    assert tree(Path()) == ["new"]


def test_a_crowded_folder_is_not_listed_for_every_file(tmp_path, monkeypatch):
    for number in range(1001):
        (tmp_path / str(number)).touch()
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    for number in range(5):
        write(tmp_path / f"{number}.txt")
    assert listed.count(tmp_path) == 1
