import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import t3a
from t3a.store import Results
from tests.cards import predictions, write_card, write_clip, write_still
from tests.models import picture_of

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
COLUMNS = "camera,file,frame,time,status,label,confidence,source_label,source_confidence,error,id"
# The command, with commits so frequent that a small pile has many.
RUN = [
    sys.executable,
    "-c",
    "import t3a.engine.cameras.committer as c, t3a_cli.main as m; c.COMMIT_FRAMES=60; m.main()",
    "run",
]


@pytest.fixture(scope="module")
def pile(model, cli, tmp_path_factory):
    """Enough files for several commits, and the CSV of a run that nothing disturbed."""
    folder = tmp_path_factory.mktemp("pile")
    write_card(folder / "cards/gate/DCIM/100MEDIA", 100)
    for camera in "abcdefg":
        shutil.copytree(folder / "cards/gate", folder / "cards" / camera)
    (folder / "cards/b/empty.jpg").touch()
    write_clip(folder / "cards/c/clip.mp4", [picture_of(number % 3) for number in range(30)], rate=1)
    cli("run", model, folder / "cards", "--out", folder / "out")
    return folder / "cards", (folder / "out/predictions.csv").read_bytes()


def stored(out):
    try:
        with Results.open(out) as results:
            return results.count()
    except t3a.StoreError:
        return -1


def interrupt(model, cards, out, ready, number):
    command = [*RUN, model, cards, "--out", out]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
    while process.poll() is None and not ready():
        time.sleep(0.002)
    process.send_signal(number)
    return process.communicate(timeout=60)[1], process.returncode


def test_rows_summary_and_a_second_run(cli, model, tmp_path):
    cards, out = tmp_path / "my cards", tmp_path / "out"
    write_card(cards / "étang", 2)
    write_still(cards / "=gate/fox.PNG", "fox")
    (cards / "=gate/bad.jpg").write_text("nothing")
    write_clip(cards / "clip.avi", [picture_of("deer")] * 20)
    before = {path: path.stat().st_mtime_ns for path in cards.rglob("*")}
    done = cli("run", model, cards, "--out", out, "--min-confidence", 0.5)
    assert "using int8 on cpu" in done.stderr or "on cuda" in done.stderr
    assert "3 cameras: classified 5 frames from 4 new files; 1 error." in done.stdout
    rows = predictions(out)
    assert ",".join(rows[0]).startswith(COLUMNS)
    assert [(row["camera"], row["file"], row["status"]) for row in rows] == [
        ("'=gate", "'=gate/bad.jpg", "error"),
        ("'=gate", "'=gate/fox.PNG", "ok"),
        ("my cards", "clip.avi", "ok"),
        ("my cards", "clip.avi", "ok"),
        ("étang", "étang/IMG_0000.JPG", "ok"),
        ("étang", "étang/IMG_0001.JPG", "ok"),
    ]
    assert [row["label"] for row in rows[:4]] == ["", "fox", "deer", "deer"]
    assert [row["frame"] for row in rows[2:4]] == ["0", "10"]
    assert "5 files already done" in cli("run", model, cards, "--out", out).stdout
    assert predictions(out) == rows
    assert {path: path.stat().st_mtime_ns for path in cards.rglob("*")} == before


def test_crop_cuts_off_an_info_bar(cli, model, tmp_path):
    picture = picture_of("fox")
    picture[16:] = picture_of("deer")[16:]
    write_clip(tmp_path / "cards/a.avi", [picture])
    cli("run", model, tmp_path / "cards", "--out", tmp_path / "out", "--crop", "bottom=70%", "--camera", "gate")
    assert [(row["camera"], row["label"]) for row in predictions(tmp_path / "out")] == [("gate", "fox")]


def test_dry_run_writes_nothing(cli, model, tmp_path):
    write_card(tmp_path / "cards/gate", 4)
    write_still(tmp_path / "cards/gate/undated.jpg")
    listed = cli("run", model, tmp_path / "cards", "--out", tmp_path / "out", "--dry-run").stdout
    assert " ".join(listed.splitlines()[1].split()) == "gate 5 0 1 2024-05-04 12:00:00 2024-05-04 12:01:00"
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("cards", 2, "--out"), ("cards --out cards/out", 2, "inside"), ("cards --out out --fps 0", 2, "--fps"),
        ("cards --out out --crop 9", 2, "crop"), ("nowhere --out out", 1, "does not exist"),
        ("blank --out out", 1, "no stills"),
    ],
)  # fmt: skip
def test_mistakes(cli, model, tmp_path, arguments, status, message):
    write_still(tmp_path / "cards/a.jpg")
    (tmp_path / "blank").mkdir()
    assert message in cli("run", model, *arguments.split(), status=status, cwd=tmp_path).stderr
    assert not (tmp_path / "out").exists()


@posix
def test_after_kills_the_csv_is_that_of_an_undisturbed_run(cli, model, pile, tmp_path):
    (cards, expected), out = pile, tmp_path / "out"
    interrupt(model, cards, out, (out / "results.sqlite").exists, signal.SIGKILL)
    for _ in range(2):
        before = max(stored(out), 0)
        interrupt(model, cards, out, lambda before=before: stored(out) > before, signal.SIGKILL)
    assert 0 < stored(out) < 831
    with Results.open(out) as results:
        assert sum(camera.next_seq for camera in results.cameras()) == results.count()
    cli("run", model, cards, "--out", out)
    assert (out / "predictions.csv").read_bytes() == expected


@posix
def test_ctrl_c_says_how_to_go_on(cli, model, pile, tmp_path):
    cards, expected = pile
    message, status = interrupt(model, cards, tmp_path, lambda: stored(tmp_path) > 0, signal.SIGINT)
    assert (status, "Traceback" in message) == (1, False)
    assert "run the same command again" in message
    cli("run", model, cards, "--out", tmp_path)
    assert (tmp_path / "predictions.csv").read_bytes() == expected


@posix
def test_a_full_disk_is_named_and_resumes(cli, model, pile, tmp_path):
    import resource

    cards, expected = pile
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))}
    done = subprocess.run([*RUN, model, cards, "--out", tmp_path], capture_output=True, text=True, **full)
    assert (done.returncode, "disk is full" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert stored(tmp_path) > 0
    cli("run", model, cards, "--out", tmp_path)
    assert (tmp_path / "predictions.csv").read_bytes() == expected


def test_a_second_writer_is_refused(cli, model, tmp_path):
    write_still(tmp_path / "cards/a.jpg")
    with t3a.Runtime(model, state=tmp_path / "out"):
        assert "write lock" in cli("run", model, tmp_path / "cards", "--out", tmp_path / "out", status=1).stderr


def test_streams_lists_and_controls_cameras(cli, model, tmp_path):
    out = tmp_path / "out"
    write_card(tmp_path / "cards/gate", 20)
    cli("run", model, tmp_path / "cards", "--out", out, "--adjuster", "t3a")

    def listed():
        return json.loads(cli("streams", out, "--json").stdout)[0]

    learned = listed()
    changed = sum(row["label"] != row["source_label"] for row in predictions(out))
    assert (learned["frames"], learned["changed"], sum(learned["supports"].values())) == (20, changed, 20)
    cli("streams", out, "save", "gate", "may")
    cli("streams", out, "reset", "gate", "--adjuster", "guarded")
    cli("streams", out, "freeze", "gate")
    assert cli("streams", out).stdout.splitlines()[1].split()[:4] == ["gate", "guarded", "(frozen)", "20"]
    assert sum(listed()["supports"].values()) == 0
    cli("streams", out, "restore", "gate", "may")
    cli("streams", out, "unfreeze", "gate")
    assert listed() == learned | {"snapshots": ["may"]}
    assert "Did you mean 'gate'" in cli("streams", out, "reset", "gat", status=1).stderr
    cli("streams", out, "save", "gate", status=2)
