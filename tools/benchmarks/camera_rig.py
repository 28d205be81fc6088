"""RTSP cameras on loopback, for the soak and the tests: mediamtx, fed by ffmpeg with a clip that it only copies."""

import base64
import hashlib
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

import av
from PIL import Image

Found = TypeVar("Found")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition: Callable[[], Found | None], what: str, seconds: float = 90.0) -> Found:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.05)
    return found


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def encode_clip(path: Path, pictures: Iterable[Image.Image], size: tuple[int, int], rate: int, keyed: int) -> Path:
    """Write H.264 as a camera would: `size` (width, height), no B-frames, and a key frame in every `keyed`."""
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "x264-params": f"keyint={keyed}:scenecut=0:bframes=0:repeat-headers=1"}
        stream = container.add_stream("libx264", Fraction(rate), options)
        stream.codec_context.width, stream.codec_context.height = size
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture.resize(size))))
        container.mux(stream.encode(None))
    return path


class Program:
    """A child process that can be killed and started again."""

    def __init__(self, command: list[str], log: Path, port: int | None = None) -> None:
        self.command, self.log, self.port = command, log, port
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.log.parent
            )
        if port := self.port:
            wait_for(lambda: self.process.poll() is not None or is_listening(port), f"{self.command[0]} to listen")
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.command[0]} did not start: {self.log.read_text()}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def rtsp_server(
    program: str, folder: Path, password: str, udp_port: int | None = None, tls: tuple[int, Path, Path] | None = None
) -> Program:
    """Start mediamtx with RTSP alone. Anyone may publish, and the user `viewer` may read.

    `udp_port` must be even. `tls` is a port for RTSPS, a certificate and its key.
    """
    port = free_port()
    hashed = "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
    config = {
        **dict.fromkeys(("api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt"), False),
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp", "udp"] if udp_port else ["tcp"],
        "rtpAddress": f"127.0.0.1:{udp_port or 0}",
        "rtcpAddress": f"127.0.0.1:{(udp_port or 0) + 1}",
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "viewer", "pass": hashed, "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    }
    if tls:
        config |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{tls[0]}"}
        config |= {"rtspServerCert": str(tls[1]), "rtspServerKey": str(tls[2])}
    (folder / "mediamtx.yml").write_text(json.dumps(config))
    return Program([program, str(folder / "mediamtx.yml")], folder / "mediamtx.log", port)


def feeder(program: str, clip: Path, server: Program, path: str) -> Program:
    """Start ffmpeg, playing a clip for ever in real time. It ends when the server does."""
    command = [
        program, "-nostdin", "-loglevel", "error", "-re", "-stream_loop", "-1",
        "-i", str(clip), "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", f"rtsp://127.0.0.1:{server.port}/{path}",
    ]  # fmt: skip
    return Program(command, server.log.with_name("ffmpeg.log"))
