"""A gate, and the door of docs/live.md command by command, on one RTSP server and one broker."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import jinja2
import pytest
from PIL import Image

from t3a.web.report import write_report
from tests.cli.test_season import blocks
from tests.cli.watch.rig import PASSWORD, Listener, Watcher, jpeg_of, mosquitto
from tests.models import make_model, picture_of
from tests.released.conftest import RELEASED
from tests.runtime.web.serving import Client
from tools.benchmarks.camera_rig import encode_clip, feeder, rtsp_server, wait_for

GUIDE = (Path(__file__).parents[2] / "docs/live.md").read_text("utf-8").split("\n## A door")[1].split("\n## ")[0]
GATE, DOOR = ("empty", "deer", "person"), ("closed", "open")


def retained(broker):
    """What a newcomer is told. A marker of its own shows that nothing more is on the way."""
    with Listener(broker, f"newcomer {os.urandom(4).hex()}") as listener:
        listener.client.publish("marker", "x", qos=1)
        wait_for(lambda: listener.last("marker"), "the marker")
    return {topic: payload for topic, payload in listener.heard if payload and topic != "marker"}


def entities(held, camera):
    configs = {topic: json.loads(text) for topic, text in held.items() if topic.startswith("homeassistant/")}
    return {topic.split("/")[3]: one for topic, one in configs.items() if one["device"]["name"] == camera}


def shown(held, camera, entity):
    config = entities(held, camera)[entity]
    return jinja2.Template(config["value_template"]).render(value_json=json.loads(held[config["state_topic"]]))


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
def test_a_gate_and_a_door(cli, program, tmp_path, cleanup, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    server, broker = rtsp_server(program("mediamtx"), tmp_path, PASSWORD), mosquitto(program, tmp_path)
    cleanup.callback(server.kill)
    cleanup.callback(broker.kill)
    listener, feeds = cleanup.enter_context(Listener(broker)), {}
    cleanup.callback(lambda: [feed.kill() for feed in feeds.values()])

    def show(path, classes, labels):
        pictures = [Image.fromarray(picture_of(label, classes, size=(96, 128))) for label in labels]
        clip = encode_clip(tmp_path / f"{path}-{labels[-1]}.mp4", pictures, (128, 96), 20, 5)
        if path in feeds:
            feeds[path].kill()
        published = server.log.read_text().count(f"is publishing to path '{path}'")
        feeds[path] = feeder(program("ffmpeg"), clip, server, path)
        wait_for(lambda: server.log.read_text().count(f"is publishing to path '{path}'") > published, "the feeder")

    def url(path):
        return f"rtsp://viewer:{quote(PASSWORD, safe='')}@127.0.0.1:{server.port}/{path}"

    grabbing, training, starting = blocks("sh", GUIDE)
    for line in grabbing.splitlines():
        if state := next((state for state in DOOR if line.startswith("ffmpeg") and f"/{state}/" in line), None):
            show("door", DOOR, [state] * 10)
        quick = line.replace("fps=1", "fps=20").replace("60", "12").replace("ffmpeg", "ffmpeg -analyzeduration 1")
        subprocess.run(quick, shell=True, check=True, env=os.environ | {"DOOR_URL": url("door")}, capture_output=True)
    for line in training.splitlines():
        tiny = ["--backbone", f"local-dir:{RELEASED / 'backbone'}", "--no-pretrained", "--freeze-backbone"]
        cli(*shlex.split(line, comments=True)[1:], *(tiny if line.startswith("t3a train") else ["--precision", "fp32"]))

    login = f"port = {broker.port}\nusername = 'box'\npassword = '${{SECRET}}'\n"
    show("door", DOOR, ["closed"] * 10)
    show("gate", GATE, ["empty"] * 30 + ["deer"] * 4 + ["empty"] * 6)
    monkeypatch.setenv("DOOR_URL", url("door"))
    (config,) = blocks("toml", GUIDE)
    Path("door.toml").write_text(text := config.replace("motion = true", "motion = true\nfps = 10") + login)
    check, start = (shlex.split(line)[1:] for line in starting.splitlines())
    assert "FAILED" not in cli(*check, env=os.environ | {"SECRET": PASSWORD}).stdout and start == check[:-1]
    door = Watcher(tmp_path, "door-model", text.partition("\n\n")[2])
    cleanup.callback(door.kill)

    (yard := tmp_path / "yard").mkdir()
    model = make_model(yard / "model", GATE)
    top = f"people = false\ncommit_seconds = 0.5\n[mqtt]\nhost = '127.0.0.1'\n{login}[cameras.post]\nfolder = '.'\n"
    gate = Watcher(yard, model, f"{top}[cameras.gate]\nurl = '{url('gate')}'\nfps = 20\nignore = 'empty'\n")
    cleanup.callback(gate.kill)

    def state():
        return json.loads(listener.last("garage/door/state") or "{}").get("label")

    door.until(lambda: state() == "closed" and door.metric("t3a_frames_still_total", "door"), "the door to be closed")
    assert [shown(retained(broker), "door", name) for name in ("label", "occupancy")] == ["closed", "OFF"]
    show("door", DOOR, ["open"] * 10)
    door.until(lambda: state() == "open", "the door to open")
    door.stop()
    assert [shown(retained(broker), "door", name) for name in ("label", "occupancy")] == ["open", "ON"]
    assert [(one["type"], one["label"]) for one in door.events] == [("start", "open"), ("end", "open")]

    heard = gate.until(lambda: listener.on("t3a/gate/events")[3:] and listener.on("t3a/gate/events"), "two deer")
    assert [(one["type"], one["label"]) for one in map(json.loads, heard[:4])] == [
        ("start", "deer"),
        ("end", "deer"),
    ] * 2

    # One frame of a person is no news, and yet it takes back the picture of the visit that it joins.
    client = Client(f"http://127.0.0.1:{gate.port}/")
    deer = [client("POST", "/v1/cameras/post/frames", jpeg_of("deer", seed)) for seed in range(2)]
    gate.until(lambda: listener.last("t3a/post/snapshot"), "the deer's picture")
    client("POST", "/v1/cameras/post/frames", jpeg_of(2))
    gate.until(lambda: listener.last("t3a/post/snapshot") == b"", "the picture to be taken back")
    assert client.send("GET", f"/v1/frames/{deer[0]['id']}/picture").status == 403
    gate.stop()
    held = retained(broker)
    assert len(listener.on("t3a/post/snapshot")) == 2 and "t3a/post/snapshot" not in held and held["t3a/gate/snapshot"]

    write_report(gate.out)
    assert "report.html" in cli("streams", gate.out, "remove", "gate", "--yes").stdout
    assert not (gate.out / "report.html").exists()
    gate = Watcher(yard, model, top)
    cleanup.callback(gate.kill)
    gate.until(lambda: listener.last("t3a/gate/status") == b"", "the broker to forget the gate")
    gate.stop()
    held = retained(broker)
    assert not [topic for topic in held if "/gate/" in topic] and not entities(held, "gate")
    assert entities(held, "post") and shown(held, "door", "label") == "open"
