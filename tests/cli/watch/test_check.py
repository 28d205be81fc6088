"""`t3a watch --check` passes what can start, and fails what cannot, in the words of a real start."""

import os
import socket

from tests.cli.watch.rig import PASSWORD, HttpCamera, assert_no_password
from tools.benchmarks.camera_rig import wait_for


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
