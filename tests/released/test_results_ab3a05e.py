"""The results folders, models and exported camera that ab3a05e wrote. write_ab3a05e.py says what each holds."""

import csv
import io
import json
from contextlib import closing
from pathlib import Path

import pytest

import t3a
from t3a.store.outbox import MQTT, Outbox
from tests.runtime.web.serving import Client, served

PICTURED = "fe4801032b6f37077209"  # the best frame of an event of the feeder
FOLDERS = ["results", "upgraded", "boxes", "looked", "live"]


@pytest.fixture
def release():
    return "ab3a05e"


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def then(folder, name):
    text = Path("answers", folder, name).read_text(encoding="utf-8")
    return json.loads(text) if name.endswith(".json") else rows(text)


def assert_same(now, released):
    """Columns may be added."""
    assert released
    assert [{key: row[key] for key in released[0]} for row in now] == released


def cameras(cli, folder):
    return {camera["camera"]: camera for camera in json.loads(cli("streams", folder, "--json").stdout)}


def without(released, *columns):
    return [{key: value for key, value in row.items() if key not in columns} for row in released]


def frames_then(folder):
    """A stream's visits are now cut where the scene changes, and a frame's review adds its species to its visit."""
    return without(
        then(folder, "frames.csv"), *{"live": ["visit", "visit_label"], "results": ["visit_label"]}.get(folder, [])
    )


@pytest.mark.parametrize("folder", FOLDERS)
def test_it_is_read_whole(survey, cli, folder):
    assert_same(rows(cli("results", folder).stdout), frames_then(folder))
    visits, released = rows(cli("results", folder, "--format", "visits").stdout), then(folder, "visits.csv")
    lengths = [sum({row["visit"]: int(row["frames"]) for row in table}.values()) for table in (visits, released)]
    assert lengths[0] == lengths[1]
    if folder != "live":
        known = {(row["visit"], row["label"]) for row in released}
        same = [row for row in visits if (row["visit"], row["label"]) in known]
        assert_same(same, without(released, "outvoted", "best_id", "best_file", "best_frame"))
        assert len(visits) - len(same) == 2 * (folder == "results")
    lagged = ["drift"] if folder == "live" else []  # it catches up with the rows
    assert_same(cameras(cli, folder).values(), without(then(folder, "streams.json"), *lagged))
    cli("report", folder)


@pytest.mark.parametrize(
    ("folder", "run"),
    [
        ("results", "model cards"),
        ("results", "model later"),
        ("upgraded", "learned cards"),
        ("boxes", "model scenes --detections detections.json"),
        ("looked", "two-looks scenes"),
    ],
)
def test_resumed_it_classifies_nothing_twice(survey, cli, folder, run):
    ran = cli("run", *run.split(), "--out", folder)
    assert "classified 0 frames" in ran.stdout
    assert "edited" not in ran.stderr
    assert_same(rows(Path(folder, "predictions.csv").read_text(encoding="utf-8")), frames_then(folder))


@pytest.mark.parametrize(("folder", "run"), [("looked", "two-looks scenes"), ("upgraded", "learned later")])
def test_its_models_give_the_same_answers(survey, cli, folder, run):
    cli("run", *run.split(), "--out", "again")
    released = {row["file"]: row for row in then(folder, "frames.csv")}
    for row in rows(cli("results", "again").stdout):
        old = released[row["file"]]
        assert row["source_label"] == old["source_label"]
        assert float(row["source_confidence"]) == pytest.approx(float(old["source_confidence"]), abs=2e-3)


def test_a_snapshot_is_restored_and_an_exported_camera_imported(survey, cli):
    (north,) = (camera for camera in then("results", "streams.json") if camera["camera"] == "north")
    cli("streams", "new", "import", "south", "north.npz")
    assert cameras(cli, "new")["south"]["supports"] == north["supports"]
    cli("streams", "results", "reset", "north")
    assert not any(cameras(cli, "results")["north"]["supports"].values())
    cli("streams", "results", "restore", "north", "spring")
    assert any(cameras(cli, "results")["north"]["supports"].values())


def test_lagging_state_catches_up_from_the_packs(survey, cli):
    with t3a.Runtime("model", state="live") as runtime:
        runtime.stream("feeder")
    now, (lagging, *_) = cameras(cli, "live")["feeder"], then("live", "streams.json")
    assert now["frames"] == lagging["frames"]
    assert sum(now["supports"].values()) >= sum(lagging["supports"].values())
    assert now["drift"] != lagging["drift"]


def test_a_posted_frame_is_not_taken_twice_and_an_event_keeps_its_picture(survey):
    receipt = json.loads(Path("answers/receipts.json").read_text())["porch-1"]
    with served(Path("live"), model=Path("model")) as url:
        client = Client(url)
        again = client("POST", receipt["path"], Path("posted.jpg").read_bytes(), {"Idempotency-Key": "porch-1"})
        assert_same([again], [receipt["answer"]])
        assert len(client.all("/v1/frames?camera=porch")) == 22
        assert client.send("GET", f"/v1/frames/{PICTURED}/picture").headers["T3A-Picture"] == "kept"


def test_its_waiting_messages_are_kept(survey):
    with t3a.Runtime("model", state="live"), closing(Outbox(Path("live"), [MQTT])) as outbox:
        assert outbox.waiting()[MQTT] > 10
        assert json.loads(outbox.next(MQTT, 0).event)["type"] == "start"
