"""Real cameras that fail in every way, beside ones that do not."""

import json
import signal
from urllib.parse import quote

from tests.cli.watch.rig import BASIC, PASSWORD, HttpCamera, assert_no_password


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
    stored = [file.read_bytes().decode("latin-1") for file in running.out.rglob("*") if file.is_file()]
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
