"""Real cameras that fail in every way, beside ones that do not."""

import base64
import json
import os
import signal
import socket
from urllib.parse import quote

import pytest

from tests.cli.watch.rig import PASSWORD, HttpCamera
from tools.benchmarks.camera_rig import feeder, free_port, rtsp_server, wait_for

BASIC = "Basic " + base64.b64encode(f"viewer:{PASSWORD}".encode()).decode()


def assert_no_password(*texts):
    forms = ("s3cr", quote(PASSWORD, safe=""), BASIC[6:26], "wr0ng")
    assert [form for form in forms for text in texts if form in text] == []


def free_udp_pair():
    while True:
        port = free_port() & ~1
        with socket.socket(type=socket.SOCK_DGRAM) as rtp, socket.socket(type=socket.SOCK_DGRAM) as rtcp:
            try:
                rtp.bind(("127.0.0.1", port))
                rtcp.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
        return port


@pytest.fixture
def rtsp(program, real_clips, tmp_path, cleanup):
    server = rtsp_server(program("mediamtx"), tmp_path, PASSWORD, free_udp_pair())
    cleanup.callback(server.kill)
    feed = feeder(program("ffmpeg"), real_clips[0], server, "gate")
    cleanup.callback(feed.kill)
    return server, feed


def test_an_rtsp_camera_comes_back_after_every_fault_and_holds_up_no_other(watch, rtsp, real_clips, visits):
    server, feed = rtsp
    running = watch(f"""
        [cameras.gate]
        url = "rtsp://viewer:${{SECRET}}@127.0.0.1:{server.port}/gate"
        fps = 10
        timeout = 2
        [cameras.other]
        file = '{visits}'
        fps = 10
    """)

    def goes_down():
        running.until(lambda: not running.metric("t3a_camera_up", "gate"), "gate to go down")
        running.until_frames("other")

    running.until_frames("gate")
    for paused in (server, feed):
        paused.process.send_signal(signal.SIGSTOP)
        goes_down()
        paused.process.send_signal(signal.SIGCONT)
        running.until(
            lambda: running.metric("t3a_camera_up", "gate") or (feed.process.poll() is not None and feed.start()),
            "gate to come back",
        )
        running.until_frames("gate")
    assert running.said("gate", "stalled")

    feed.kill()
    goes_down()
    running.until_said("gate", "no stream at that path")
    feed.command[feed.command.index(str(real_clips[0]))] = str(real_clips[1])
    feed.start()
    running.until_frames("gate")

    server.kill()
    feed.kill()
    running.until_said("gate", "refused")
    goes_down()
    server.start()
    feed.start()
    running.until_frames("gate")

    server.process.send_signal(signal.SIGSTOP)
    assert running.metric("t3a_reconnects_total", "gate") >= 4
    assert running.metric("t3a_reconnects_total", "other") == 0
    pages = running.get("/metrics")[1], running.get("/health")[1]
    running.stop()  # which exits 1 if it takes 5 s
    stored = [file.read_bytes().decode("latin-1") for file in running.out.iterdir()]
    assert_no_password(*running.log, *running.lines, *pages, *stored)
    assert len(running.rows("gate")) >= 15


def test_http_cameras_that_stall_end_change_size_stay_silent_or_refuse(watch, cleanup):
    moody, steady = cleanup.enter_context(HttpCamera(authorization=BASIC)), cleanup.enter_context(HttpCamera())
    silent = cleanup.enter_context(HttpCamera("silent"))
    running = watch(f"""
        [cameras]
        moody = {{ url = "http://viewer:${{SECRET}}@{moody.place}/video", fps = 10, timeout = 2 }}
        steady = {{ url = "http://{steady.place}/video?user=viewer&pwd=${{SECRET}}", fps = 10 }}
        silent = {{ url = "rtsp://viewer:${{SECRET}}@{silent.place}/video", timeout = 1 }}
        mute = {{ url = "http://viewer:${{SECRET}}@{silent.place}/video", timeout = 3600 }}
        locked = {{ url = "http://viewer:wr0ng@{moody.place}/video" }}
    """)
    running.until_frames("moody", "steady")
    assert steady.paths[0] == f"/video?user=viewer&pwd={quote(PASSWORD, safe='')}"

    moody.size, moody.label = (240, 320), "fox"
    running.until(lambda: ("moody", "fox") in [(e["camera"], e["label"]) for e in running.events], "the fox")
    for mode, words in (("stall", "stalled"), ("end", "ended its stream")):
        moody.mode = mode
        running.until_said("moody", words)
        running.until_frames("steady")
        moody.mode = "stream"
        running.until_frames("moody")

    running.until(lambda: len(silent.paths) >= 4, "the silent camera to be tried again")
    running.until_said("locked", "wrong user name or password")
    assert running.said("silent", "does not answer") == running.said("locked") == 1
    status, body = running.get("/health")
    assert (status, json.loads(body)["status"]) == (200, "degraded")
    assert "camera locked: wrong user name or password" in json.loads(body)["problems"]
    running.stop(signal.SIGINT)
    assert_no_password(*running.log, *running.lines, body)


def test_check_tries_every_camera_and_writes_nothing(cli, model, rtsp, visits, tmp_path, cleanup):
    server, _ = rtsp
    wait_for(lambda: "is publishing" in server.log.read_text() or "online" in server.log.read_text(), "the feeder")
    silent, at = cleanup.enter_context(HttpCamera("silent")), f"127.0.0.1:{server.port}"
    closed = cleanup.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    (tmp_path / "notes.mp4").write_text("no video")
    top, config = f"model = '{model}'\nout = 'results'\n[cameras]\n", tmp_path / "watch.toml"
    good = f"""
        typed = {{ url = "rtsp://viewer:{PASSWORD.replace("%", "%25")}@{at}/gate", crop = "bottom=30", timeout = 60 }}
        udp = {{ url = "rtsp://viewer:${{SECRET}}@{at}/gate", transport = "UDP", timeout = 60 }}
        opencv = {{ webcam = '{visits}', timeout = 60 }}
        uploads = {{ folder = "." }}
    """
    bad = f"""
        locked = {{ url = "rtsp://viewer:wr0ng@{at}/gate", timeout = 60 }}
        lost = {{ url = "rtsp://viewer:${{SECRET}}@{at}/nothing", timeout = 60 }}
        off = {{ url = "rtsp://viewer:${{SECRET}}@127.0.0.1:{closed.getsockname()[1]}/gate" }}
        silent = {{ url = "rtsp://viewer:${{SECRET}}@{silent.place}/gate", timeout = 1 }}
        notes = {{ file = "notes.mp4" }}
        gone = {{ folder = "gone" }}
        unplugged = {{ webcam = '{tmp_path}/video9' }}
        cropped = {{ file = '{visits}', crop = "top=500" }}
    """
    config.write_text(top + good + bad)
    done = cli("watch", config, "--check", status=1, env=os.environ | {"SECRET": PASSWORD})
    found = {line.split()[2]: line for line in done.stdout.splitlines() if line.split()[1] == "camera"}
    expected = {
        "typed": ("ok", "320 x 150"),
        "udp": ("ok", "320 x 180"),
        "opencv": ("ok", "256 x 192"),
        "uploads": ("ok", "listed"),
        "locked": ("FAILED", "wrong user name or password"),
        "lost": ("FAILED", "no stream at that path"),
        "off": ("FAILED", "refused"),
        "silent": ("FAILED", "does not answer"),
        "notes": ("FAILED", "cannot be played"),
        "gone": ("FAILED", "No such file"),
        "unplugged": ("FAILED", "cannot be opened"),
        "cropped": ("FAILED", "leaves nothing"),
    }
    assert found.keys() == expected.keys()
    for name, (verdict, words) in expected.items():
        assert found[name].startswith(verdict) and words in found[name], found[name]
    assert "with UDP" in server.log.read_text() and "with TCP" in server.log.read_text()
    assert_no_password(done.stdout, done.stderr)
    assert not (tmp_path / "results").exists()

    config.write_text(top + good)
    assert "FAILED" not in cli("watch", config, "--check", env=os.environ | {"SECRET": PASSWORD}).stdout
