"""Events through a real broker that is killed, paused and restarted."""

import io
import json
import os
import signal

import jinja2
import numpy as np
from PIL import Image

from tests.cli.watch.rig import PASSWORD, Listener, mosquitto
from tests.models import CLASSES, colour_of
from tools.benchmarks.camera_rig import free_port, wait_for


def config(visits, port, more=""):
    return f"""
        [cameras."north/gate"]
        file = '{visits}'
        fps = 10
        [events]
        ignore = ["Empty"]
        [mqtt]
        host = "127.0.0.1"
        port = {port}
        username = "box"
        password = "${{SECRET}}"
        {more}
    """


def label_of(jpeg):
    colour = np.asarray(Image.open(io.BytesIO(jpeg))).mean((0, 1))
    return min(CLASSES, key=lambda label: np.abs(colour - colour_of(label)).sum())


def test_every_event_arrives_in_order_whatever_happens_to_the_broker(watch, program, visits, tmp_path, cleanup):
    broker = mosquitto(program, tmp_path)
    cleanup.callback(broker.kill)
    listener = cleanup.enter_context(Listener(broker))
    printed = []

    def heard():
        return list(dict.fromkeys(payload.decode() + "\n" for payload in listener.on("t3a/north_gate/events")))

    def more_are_printed(running):
        count = len(running.lines)
        running.until(lambda: len(running.lines) >= count + 3, "more events")

    def all_arrive(running):
        lines = set(printed + running.lines)
        running.until(lambda: lines <= set(heard()), "the listener to hear every event")

    running = watch(config(visits, broker.port))
    more_are_printed(running)
    all_arrive(running)
    assert listener.last("t3a/status") == listener.last("t3a/north_gate/status") == b"online"

    broker.process.send_signal(signal.SIGSTOP)
    more_are_printed(running)
    broker.process.send_signal(signal.SIGCONT)
    all_arrive(running)

    # Paused first, so that it dies with a message in flight, and with none that it has taken for the listener.
    broker.process.send_signal(signal.SIGSTOP)
    running.until(lambda: running.metric("t3a_events_waiting", "mqtt") >= 3, "events to wait")  # stdout may lag behind
    more_are_printed(running)
    waiting = running.lines[-1]
    broker.kill()
    running.until_said("broker", "is away")
    assert json.loads(running.get("/health")[1])["status"] == "degraded"
    assert running.metric("t3a_events_waiting", "mqtt") >= 1 and waiting not in heard()
    broker.start()
    running.until(lambda: waiting in heard(), "the event that waited")

    broker.process.terminate()
    broker.process.wait()
    printed += heard()
    before = len(running.lines)
    more_are_printed(running)
    running.kill()  # these events are now in the store alone
    printed += running.lines[before:]
    broker.start()
    running = watch(config(visits, broker.port))
    more_are_printed(running)
    all_arrive(running)

    running.until(lambda: listener.last("t3a/status") == b"online", "it to be online")
    running.kill()
    wait_for(lambda: listener.last("t3a/status") == b"offline", "the last will")
    starts = [json.loads(line)["start"] for line in heard()]
    assert starts == sorted(starts)
    assert {json.loads(line)["label"] for line in heard()} <= {"deer", "fox"}
    assert not any("s3cr" in line for line in running.log)


def test_tls_snapshots_discovery_and_a_polite_goodbye(watch, program, visits, tmp_path, cleanup):
    broker = mosquitto(program, tmp_path, tls_port=(port := free_port()))
    cleanup.callback(broker.kill)
    listener = cleanup.enter_context(Listener(broker))
    tls = 'tls = true\nca_file = "cert.pem"\ncert_file = "cert.pem"\nkey_file = "key.pem"\ntopic = "farm/box"'
    running = watch(config(visits, port, tls))
    running.until(lambda: len(listener.on("farm/box/north_gate/events")) >= 4, "two events")
    running.until(lambda: listener.last("farm/box/north_gate/faults"), "word of its view")
    running.stop()
    wait_for(lambda: listener.last("farm/box/status") == b"offline", "the goodbye")

    events = [json.loads(payload) for payload in listener.on("farm/box/north_gate/events")]
    snapshots = listener.on("farm/box/north_gate/snapshot")
    assert [label_of(jpeg) for jpeg in snapshots[: len(events)]] == [event["label"] for event in events]
    assert {Image.open(io.BytesIO(jpeg)).size for jpeg in snapshots} == {(256, 192)}

    late = cleanup.enter_context(Listener(broker, "home assistant"))
    wait_for(lambda: len(late.heard) >= 10, "the retained messages")
    entities = {
        topic.split("/")[3]: json.loads(text) for topic, text in late.heard if topic.startswith("homeassistant/")
    }
    assert entities.keys() == {"label", "occupancy", "connection", "view", "snapshot"}
    for entity in entities.values():
        assert entity["device"]["name"] == "north/gate"
        assert all(late.last(topic) for key, topic in entity.items() if key.endswith("_topic"))

    def shown(name, **changes):
        return jinja2.Template(entities[name]["value_template"]).render(value_json=events[0] | changes)

    assert [shown("view", faults=found) for found in ([], [{"kind": "dark"}])] == ["OFF", "ON"]
    assert shown("label") == events[0]["label"]
    assert [shown("occupancy"), shown("occupancy", type="end"), shown("occupancy", label="empty")] == [
        "ON",
        "OFF",
        "OFF",
    ]


def test_check_names_what_is_wrong_with_the_broker(cli, program, model, tmp_path, cleanup):
    broker = mosquitto(program, tmp_path, tls_port=(port := free_port()))
    cleanup.callback(broker.kill)
    for password, more, status, words in (
        (PASSWORD, f"port = {broker.port}", 0, "connected"),
        ("wr0ng", f"port = {broker.port}", 1, "wrong user name or password"),
        (PASSWORD, f"port = {port}\ntls = true", 1, "certificate is not trusted"),
    ):
        (tmp_path / "watch.toml").write_text(
            f"model = '{model}'\nout = 'out'\ncameras.up.folder = '.'\n"
            f"[mqtt]\nhost = '127.0.0.1'\nusername = 'box'\npassword = '${{SECRET}}'\n{more}\n"
        )
        done = cli("watch", tmp_path / "watch.toml", "--check", status=status, env=os.environ | {"SECRET": password})
        assert words in done.stdout.splitlines()[-1] and password not in done.stdout + done.stderr
