"""A watch as a client of snapshot addresses, and as a server."""

import threading
from contextlib import closing, contextmanager
from itertools import islice
from urllib.parse import quote

import pytest

from t3a.base.errors import FrameError
from t3a.media.decode import decode
from t3a.sources.live.config import CameraConfig, read_config
from t3a.sources.live.reconnect import make_source
from t3a.sources.live.watch import Watch
from t3a.web.server import Server
from t3a.web.watch_port import serving
from tests.cli.watch.rig import BASIC, HttpCamera, assert_no_password, jpeg_of
from tests.runtime.web.serving import Client
from tools.benchmarks.camera_rig import free_port


@pytest.mark.parametrize(
    ("mode", "path"), [("snapshot", "a%20door.JPG"), ("unsized", "snap.jpg"), ("unsized", "snapshot.cgi?channel=1")]
)
def test_a_snapshot_address_is_asked_once_for_each_frame(cleanup, mode, path):
    camera = cleanup.enter_context(HttpCamera(mode))
    source = make_source(CameraConfig(url=f"http://{camera.place}/{path}", fps=50))
    with closing(source.shots(threading.Event())) as shots:
        assert [shot.frame() for shot in islice(shots, 4)] == [jpeg_of("deer", seed) for seed in (1, 2, 3, 4)]
        assert camera.paths == [f"/{path}"] * 4
        if path == "snap.jpg":
            camera.size = (2600, 3400)  # beyond what FFmpeg probes
            large = next(shots).frame()
            assert len(large) > 1 << 20 and decode(large, (8, 8)).width == 3400
        camera.mode, camera.size = "cut", (96, 128)
        with pytest.raises(FrameError, match="truncated"):
            decode(next(shots).frame())


def test_snapshots_are_watched_and_reviewed_on_the_port_of_the_metrics(watch, cleanup):
    gate, rare = (cleanup.enter_context(HttpCamera("snapshot", one)) for one in (BASIC, None))
    running = watch(f"""[cameras]
        gate = {{ url = "http://viewer:${{SECRET}}@{gate.place}/snap.jpg", fps = 10 }}
        rare = {{ url = "http://{rare.place}/snap.jpg", fps = 0.00001, timeout = 3 }}""")
    running.until_more("t3a_frames_total", "gate", 35)  # which outlasts the other's timeout
    assert [running.metric("t3a_reconnects_total", name) for name in ("gate", "rare")] == [0, 0]
    assert (len(rare.paths), running.said("is down")) == (1, 0)

    client = Client(f"http://127.0.0.1:{running.port}/")
    posted = client("POST", "/v1/cameras/phone/frames", jpeg_of("fox"))
    for boxes, words in (("[[0,0", "boxes: Invalid JSON"), ("[[9,9,50,50]]", "shares of the picture"), ("3", "boxes")):
        assert words in client("POST", f"/v1/cameras/gate/frames?boxes={boxes}", jpeg_of("fox"), status=422)["error"]
    person = quote('[{"bbox": [0, 0, 0.5, 1], "category": "2", "conf": 0.9}, [0.5, 0, 0.5, 1]]')
    assert client("POST", f"/v1/cameras/gate/frames?boxes={person}", jpeg_of("deer"))["count"] == 1
    told = running.until(lambda: [one for one in running.events if one["label"] == "person"], "the person")
    assert (told[0]["camera"], told[0]["box"], told[0]["count"]) == ("gate", [0, 0, 0.5, 1], 1)
    (visit,) = client.all("/v1/visits?camera=rare")
    assert client("PUT", f"/v1/visits/{visit['id']}/label", {"label": "fox"})["reviewed"]
    running.stop()
    assert [(row.id, row.label) for row in running.rows("phone")] == [(posted["id"], "fox")]
    assert [(row.model_label, row.label) for row in running.rows("rare")] == [("deer", "fox")]
    assert_no_password(*running.log)


@contextmanager
def watching(folder, model, more=""):
    port = free_port()
    text = f"model = '{model}'\nout = 'results'\ncameras.gate.folder = '.'\n[metrics]\nport = {port}\n{more}"
    (folder / "watch.toml").write_text(text)
    with closing(Watch(read_config(folder / "watch.toml"), print, serving)):
        yield Client(f"http://127.0.0.1:{port}/")


@pytest.mark.parametrize(
    ("local", "token", "more", "statuses"),
    [
        (False, "", "", (404, 404)),
        (False, "s3cret", "", (401, 200)),
        (True, "", "", (200, 200)),
        (True, "s3cret", "review = false", (404, 404)),
    ],
)
def test_metrics_stay_open_and_all_else_needs_a_token_beyond_this_machine(
    model, tmp_path, monkeypatch, local, token, more, statuses
):
    class Placed(Server):  # it listens on loopback all the same
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.local = local

    monkeypatch.setattr("t3a.web.watch_port.Server", Placed)
    monkeypatch.setenv("T3A_TOKEN", token)
    with watching(tmp_path, model, more) as client:
        scraper = {"Host": "box.lan:9733", "Origin": "http://dashboard.lan"}
        metrics = client.send("GET", "/metrics/?x=1", None, scraper)
        assert metrics.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
        assert b"t3a_store_writable 1.0" in metrics.body and (b"gate" in metrics.body) == (not token)
        scraper |= {"Authorization": f"Bearer {token}"}
        assert b't3a_camera_up{camera="gate"} 0.0' in client.send("GET", "/metrics", None, scraper).body
        assert client("GET", "/health", None, scraper, status=503)["cameras"] == {"gate": "connecting"}
        for request in [("GET", "/v1/frames", None), ("POST", "/v1/cameras/a/frames", jpeg_of("fox"))]:
            replies = [client.send(*request, headers) for headers in (None, {"Authorization": f"Bearer {token}"})]
            assert tuple(reply.status for reply in replies) == statuses
