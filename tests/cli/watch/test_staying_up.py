"""Signals, full disks, size limits, and other commands beside a running watch."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from t3a.adjusters import make_adjuster
from t3a.store import Results, adjuster_state
from tests.cards import write_still
from tests.cli.watch.rig import jpeg_of


def replay(visits, more=""):
    return f"[cameras.gate]\nfile = '{visits}'\nfps = 100\n{more}\n"


def last_ends(events):
    return {event["id"]: event for event in events if event["type"] == "end"}


def assert_same_visits(printed, stored):
    assert {id: (end["label"], end["best_frame"]) for id, end in last_ends(printed).items()} == {
        visit.id: (visit.label, visit.sightings[0].best.id) for visit in stored
    }
    assert {event["id"] for event in printed if event["type"] == "start"} == last_ends(printed).keys()


def test_a_file_is_played_once_and_its_events_are_those_of_the_store(watch, visits):
    running = watch(replay(visits, "loop = false"))
    running.wait()
    assert_same_visits(running.events, running.visits("gate"))
    assert [event["frames"] for event in last_ends(running.events).values()] == [
        v.frames for v in running.visits("gate")
    ]
    labels = [event["label"] for event in running.events if event["type"] == "start"]
    assert len(labels) > 1 and labels == [label for label in ("empty", "deer", "fox") if label in labels]
    assert all(line[:2] == "20" and "\x1b" not in line for line in running.log)


def test_after_sigkill_rows_state_and_events_agree(watch, visits):
    printed = []
    for more in (3, 2, 1):
        running = watch("commit_seconds = 0.25\n" + replay(visits, "adjuster = 't3a'"))
        running.until(lambda running=running, more=more: len(running.lines) >= more, "events")
        running.until_frames("gate")
        running.kill() if more > 1 else running.stop()
        printed += running.events
        with Results.open(running.out) as results:
            assert all(results.frame(event["best_frame"]) for event in printed)  # committed before it was published
    assert_same_visits(printed, running.visits("gate"))
    with Results.open(running.out) as results:
        rows, camera = list(results.frames("gate")), results.camera("gate")
        assert [row.seq for row in rows] == list(range(camera.seen))
        again = make_adjuster("t3a", results.head, results.model.tuning)
        for row in rows:
            again.step(results.features(row.id)[None].astype(np.float32), ids=[row.seq])
        assert list(map(sorted, again.support_ids())) == list(
            map(sorted, adjuster_state.supports(results, "gate").values())
        )


@pytest.mark.skipif(sys.platform != "linux", reason="it sets another process's limit on file size")
def test_on_a_full_disk_it_says_so_goes_on_publishing_and_saves_later(watch, visits):
    import resource

    running = watch(replay(visits))
    running.until_frames("gate")
    usual = resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
    running.until_said("the disk is full")
    saved, count = len(running.rows("gate")), len(running.lines)
    running.until(lambda: len(running.lines) >= count + 4, "events from memory")
    assert (running.get("/health")[0], running.metric("t3a_store_writable")) == (503, 0)
    assert len(running.rows("gate")) == saved

    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, usual)
    running.until(lambda: running.get("/health")[0] == 200, "a commit")
    running.stop()
    assert running.said("the disk is full") == running.said("can be written again") == 1
    assert len(set(running.lines)) == len(running.lines)
    assert_same_visits(running.events, running.visits("gate"))


def test_other_commands_work_while_it_runs(watch, cli, visits, tmp_path):
    running = watch("commit_seconds = 0.25\n" + replay(visits))
    first = running.until(lambda: next(iter(last_ends(running.events).values()), None), "an event")
    cli("results", running.out, "--format", "visits", "--out", tmp_path / "events.csv")
    assert first["id"] in (tmp_path / "events.csv").read_text()
    cli("correct", running.out, first["best_frame"], "fox")
    cli("streams", running.out, "freeze", "gate")
    (camera,) = json.loads(cli("streams", running.out, "--json").stdout)
    assert camera["frozen"] and camera["frames"] > 0
    assert "is in use" in cli("watch", running.config, status=1).stderr
    running.until_frames("gate")
    running.until(lambda: running.metric("t3a_drift", "gate") == pytest.approx(camera["drift"]), "the drift")
    assert running.metric("t3a_lag_seconds_count", "gate") > 0 < running.metric("t3a_inference_seconds_sum", "gate")
    running.stop()
    assert [row.correction for row in running.rows("gate") if row.id == first["best_frame"]] == ["fox"]


def test_a_drop_folder_takes_each_still_once_when_it_is_complete(watch, tmp_path):
    uploads, text = tmp_path / "uploads", "[events]\ngap = 0.5\n[cameras.up]\nfolder = 'uploads'\ntimeout = 3600\n"
    running = watch(text)
    running.until_said("up", "cannot be listed")
    (uploads / "day").mkdir(parents=True)
    fox = jpeg_of("fox")
    (uploads / "day/slow.jpg").write_bytes(fox[: len(fox) - 200])
    (uploads / "broken.jpg").write_bytes(fox[:700])
    (uploads / "notes.txt").write_text("no picture")
    for number in range(5):
        (uploads / f"{number}.JPG").write_bytes(jpeg_of("deer", number))
    running.until(lambda: running.metric("t3a_frames_total", "up") == 5, "the complete stills")
    running.until(lambda: running.events and running.events[-1]["type"] == "end", "silence to end the event")
    (uploads / "day/slow.jpg").write_bytes(fox)
    (uploads / "0.JPG").touch()
    running.until(lambda: running.metric("t3a_frames_total", "up") == 6, "the slow upload")
    running.stop()

    (uploads / "1.JPG").write_bytes(jpeg_of("empty"))  # cameras reuse names
    printed, running = running.events, watch(text.replace("3600", "1"))
    running.until(lambda: running.metric("t3a_frames_total", "up") and running.said("broken.jpg"), "the new stills")
    running.stop()
    assert sorted((row.file.path, row.label or row.status) for row in running.rows("up")) == [
        ("0.JPG", "deer"), ("1.JPG", "deer"), ("1.JPG", "empty"), ("2.JPG", "deer"), ("3.JPG", "deer"),
        ("4.JPG", "deer"), ("broken.jpg", "error"), ("day/slow.jpg", "fox"),
    ]  # fmt: skip
    assert_same_visits(printed + running.events, running.visits("up"))


def test_a_drop_folder_knows_a_still_by_its_picture(watch, tmp_path):
    (uploads := tmp_path / "uploads").mkdir()
    running = watch("commit_seconds = 60\n[cameras.up]\nfolder = 'uploads'\n")
    pixels = np.full((300, 300, 3), 90, np.uint8)
    for count in (1, 2):  # alike in size, in time, and wherever they are sampled
        pixels[50:60] = 100 * count
        Image.fromarray(pixels).save(tmp_path / "draft.bmp")
        os.utime(tmp_path / "draft.bmp", (1e9, 1e9))
        (tmp_path / "draft.bmp").replace(uploads / "snapshot.bmp")
        running.until(lambda count=count: running.metric("t3a_frames_total", "up") == count, "the bitmap")
    (uploads / "snapshot.bmp").rename(uploads / "kept.bmp")
    running.until(lambda: len(running.rows("up")) == 2 and running.rows("up")[1].file.path == "kept.bmp", "the move")
    running.stop()
    assert [row.file.path for row in running.rows("up")] == ["snapshot.bmp", "kept.bmp"]


def test_frames_go_at_their_age(watch, tmp_path):
    write_still(tmp_path / "uploads/old.jpg", "fox", datetime.now() - timedelta(days=2))
    write_still(tmp_path / "uploads/recent.jpg", "deer", datetime.now() - timedelta(seconds=1))
    running = watch("max_age = '2 s'\ncommit_seconds = 0.25\n[cameras.up]\nfolder = 'uploads'\n")
    running.until(lambda: len(running.events) == 3 and not running.rows("up"), "both stills to come and go")
    running.stop()


def test_events_wait_while_nobody_reads_stdout(watch, visits):
    reading, writing = os.pipe()
    os.close(reading)
    running = watch(replay(visits), stdout=writing)
    os.close(writing)
    running.until_said("cannot write messages")
    running.until_frames("gate")
    running.stop()
    running = watch(replay(visits, "loop = false"))
    running.wait()
    assert_same_visits(running.events, running.visits("gate"))


def test_a_terminal_gets_a_table(model, visits, tmp_path):
    (tmp_path / "watch.toml").write_text(f"model = '{model}'\nout = 'out'\ncameras.'[bold]gate'.file = '{visits}'\n")
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "t3a_cli", "watch", tmp_path / "watch.toml"]
    process = subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    )
    os.close(theirs)
    shown, stopped = b"", False
    with suppress(OSError):  # how Linux says that the other end is closed
        while data := os.read(ours, 4096):
            shown += data
            if not stopped and b'"type": "start"' in shown:
                process.send_signal(signal.SIGINT)
                stopped = True
    os.close(ours)
    assert process.wait(90) == 0
    rows = [line for line in shown.decode().splitlines() if "%" in line]
    assert "dropped" in shown.decode() and "[bold]gate" in rows[-1] and "live" in rows[-1]


def test_a_mistake_in_the_config_is_a_message(cli, model, tmp_path):
    config = tmp_path / "watch.toml"
    config.write_text(f"model = '{model}'\nout = 'out'\nevents.labels = ['dear']\ncameras.up.folder = '.'\n")
    assert "Did you mean 'deer'?" in cli("watch", config, status=1).stderr
    assert "No such file" in cli("watch", tmp_path / "other.toml", status=1).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be deleted there")
def test_it_ends_when_its_results_folder_is_deleted(watch, visits):
    running = watch(replay(visits))
    running.until_frames("gate")
    shutil.rmtree(running.out)
    running.wait(status=1)
    assert running.said("was deleted") and not running.out.exists()
