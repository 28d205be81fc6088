"""The soak's surroundings: cameras that show real frames, a broker, and a `t3a watch` that is measured from outside."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from PIL import Image

from benchmarks.camera_rig import Program, encode_clip, feeder, free_port, rtsp_server

FPS = 2
SIZE, OTHER_SIZE = (640, 360), (480, 270)
RATE = 15  # frames a second in the streams, all of which must be decoded
HELD = 8  # frames for which each photo is shown
MOST_PHOTOS = 200  # for each camera
PASSWORD = "so@k/pass#word"

Metrics = dict[str, dict[str, float]]  # by name, and then by the text of the labels


def program(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return found
    sys.exit(f"error: the soak needs {name} on PATH")


def make_clips(frames: Path, folder: Path, cameras: int) -> list[Path]:
    """Give each camera its own stretch of the photos. The last clip is the first one's, at another resolution."""
    photos = sorted(frames.rglob("*.jpg"))
    if (each := min(len(photos) // cameras, MOST_PHOTOS)) < 4:
        sys.exit(f"error: {frames} holds {len(photos)} .jpg files; expected at least {4 * cameras}")

    def panned(index: int, width: int, height: int) -> Iterator[Image.Image]:
        """A slow pan, because a picture that stands still would cost the decoder nothing."""
        for photo in photos[index * each : (index + 1) * each]:
            wide = Image.open(photo).convert("RGB").resize((width + HELD, height))
            yield from (wide.crop((shift, 0, shift + width, height)) for shift in range(HELD))

    clips = []
    for index, size in [*((index, SIZE) for index in range(cameras)), (0, OTHER_SIZE)]:
        clips.append(folder / f"clip-{index}-{each}-{size[0]}.mp4")
        if not clips[-1].exists():
            encode_clip(folder / "partial.mp4", panned(index, *size), size, RATE, 2 * RATE).replace(clips[-1])
    return clips


class Site:
    def __init__(self, clips: list[Path], folder: Path) -> None:
        self.clips, self.folder = clips, folder
        self.server = rtsp_server(program("mediamtx"), folder, PASSWORD)
        port = free_port()
        (folder / "mosquitto.log").unlink(missing_ok=True)
        (folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_type all\n")
        self.broker = Program([program("mosquitto"), "-c", "mosquitto.conf"], folder / "mosquitto.log", port)
        self.feeders = [self.feed(index, clip) for index, clip in enumerate(clips[:-1])]

    def feed(self, index: int, clip: Path) -> Program:
        return feeder(program("ffmpeg"), clip, self.server, f"camera{index}")

    def revive(self) -> None:
        """Start the feeders that the server has thrown out."""
        for feed in self.feeders:
            if feed.process.poll() is not None:
                feed.start()

    def received(self) -> int:
        """Count the messages that have reached the broker, by its own log. One may come twice."""
        return sum(
            "Received PUBLISH" in line and "/events'" in line for line in self.broker.log.read_text().splitlines()
        )

    def close(self) -> None:
        for child in (*self.feeders, self.server, self.broker):
            child.kill()


class Watched:
    """`t3a watch` on a fresh results folder. Beyond the site's cameras, several read one stream."""

    def __init__(self, name: str, site: Site, model: Path, cameras: int, max_size: int) -> None:
        shutil.rmtree(site.folder / "results", ignore_errors=True)
        self._port, self._log = free_port(), site.folder / f"{name}.log"
        lines = [f"model = '{model}'", "out = 'results'", f"max_size = {max_size}", f"metrics.port = {self._port}"]
        lines += ["mqtt.host = '127.0.0.1'", f"mqtt.port = {site.broker.port}"]
        for index in range(cameras):
            url = f"rtsp://viewer:${{PASSWORD}}@127.0.0.1:{site.server.port}/camera{index % len(site.feeders)}"
            lines.append(f"cameras.camera{index} = {{ url = '{url}', fps = {FPS} }}")
        (site.folder / "watch.toml").write_text("\n".join(lines) + "\n")
        self.output: list[str] = []  # through a pipe, so that only the store counts as written
        self.process = subprocess.Popen(
            [sys.executable, "-m", "t3a_cli", "watch", str(site.folder / "watch.toml")],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=os.environ | {"PASSWORD": PASSWORD},
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def metrics(self) -> Metrics:
        """Wait for an answer. Raises RuntimeError if the process has ended."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self.process.poll() is None:
            with suppress(OSError), opener.open(f"http://127.0.0.1:{self._port}/metrics", timeout=30) as reply:
                found: Metrics = defaultdict(dict)
                for line in reply.read().decode().splitlines():
                    if not line.startswith("#"):
                        key, _, value = line.rpartition(" ")
                        name, _, labels = key.partition("{")
                        found[name][labels.rstrip("}")] = float(value)
                return found
            time.sleep(0.2)
        self._reader.join()
        raise RuntimeError("t3a watch has ended:\n" + "".join(self.output[-20:]))

    def kernel_count(self, file: str, key: str) -> int:
        lines = Path(f"/proc/{self.process.pid}/{file}").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))

    def stop(self) -> float:
        """Return the seconds from SIGTERM to the exit."""
        began = time.monotonic()
        self.process.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        took = time.monotonic() - began
        self.close()
        return took

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self._log.write_text("".join(self.output))

    def _read(self) -> None:
        for line in self.process.stdout or ():
            self.output.append(line)
