import socket
import sys

import pytest
from PIL import Image

from tests.cli.watch.rig import PASSWORD, Watcher
from tests.models import picture_of
from tools.benchmarks.camera_rig import encode_clip, feeder, free_port, rtsp_server

if sys.platform == "win32":
    collect_ignore_glob = ["test_*.py"]  # they send POSIX signals


@pytest.fixture
def watch(tmp_path, model, cleanup):
    """Start `t3a watch` on a config's text, to which the model, the results folder and metrics are added."""

    def start(text, **options):
        watcher = Watcher(tmp_path, model, text, **options)
        cleanup.callback(watcher.kill)
        return watcher

    return start


@pytest.fixture(scope="session")
def visits(tmp_path_factory):
    """A clip of 3 s at 10 frames a second: a second each of nothing, a deer and a fox."""
    labels = ["empty"] * 10 + ["deer"] * 10 + ["fox"] * 10
    pictures = [Image.fromarray(picture_of(label, seed=seed)) for seed, label in enumerate(labels)]
    return encode_clip(tmp_path_factory.mktemp("clips") / "visits.mp4", pictures, (256, 192), 10, 5)


@pytest.fixture(scope="session")
def real_clips(tmp_path_factory, test_data):
    """Real camera-trap frames, in two resolutions."""
    folder, files = tmp_path_factory.mktemp("clips"), sorted((test_data / "camera-trap/CA-01").iterdir())[:30]
    return [
        encode_clip(folder / f"{size[0]}.mp4", (Image.open(file).convert("RGB") for file in files), size, 10, 5)
        for size in ((320, 180), (192, 144))
    ]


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
