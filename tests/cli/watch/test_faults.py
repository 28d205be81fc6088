"""A camera that is covered is flagged wherever an operator looks, until that is accepted."""

import json
from datetime import datetime, timedelta, timezone

from PIL import Image

from tests.cli.watch.rig import Listener, mosquitto
from tests.views import view_of


def test_a_fault_reaches_streams_health_metrics_and_the_broker(watch, cli, program, tmp_path, cleanup):
    broker = mosquitto(program, tmp_path)
    cleanup.callback(broker.kill)
    listener, since = cleanup.enter_context(Listener(broker)), datetime(2026, 5, 1, 12, 30)
    (tmp_path / "up").mkdir()
    for step in range(-7, 7):
        name = f"{since + timedelta(minutes=2 * step):%Y%m%d_%H%M%S}.jpg"
        Image.fromarray(view_of("blocked" if step >= 0 else None, step + 7)).save(tmp_path / "up" / name)
    running = watch(
        "commit_seconds = 0.5\ncameras.gate.folder = 'up'\n"
        f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\nusername = 'box'\npassword = '${{SECRET}}'"
    )

    def published():
        return json.loads(listener.last("t3a/gate/faults") or "{}").get("faults")

    running.until(published, "the flag")
    fault = {"kind": "blocked", "since": "2026-05-01T12:30:00", "until": None, "frame": running.rows("gate")[7].id}
    health = json.loads(running.get("/health")[1])
    assert (published(), health["faults"], health["status"]) == ([fault], {"gate": [fault]}, "ok")
    assert [running.metric("t3a_camera_fault", kind) for kind in ("blocked", "dark")] == [1, 0]
    assert running.metric("t3a_camera_fault_since_seconds") == since.replace(tzinfo=timezone.utc).timestamp()
    assert "Camera gate: blocked since 2026-05-01 12:30." in cli("streams", running.out).stdout

    cli("streams", running.out, "accept", "gate")
    running.until(lambda: published() == [], "the flag to go")
    assert json.loads(running.get("/health")[1])["faults"] == {} and running.said("gate seems blocked") == 1
    running.stop()
