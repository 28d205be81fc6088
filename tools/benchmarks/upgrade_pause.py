"""How long the cameras of a running watch pause for `t3a upgrade`, and whether a message is lost.

    python -m benchmarks.upgrade_pause PHOTOS MODEL NEW_MODEL... [--cameras 2] [--fps 4]

Each camera has first learned from all of PHOTOS, and then plays them as a video. The models are taken up in turn.
A pause is the longest time between two answers of one camera, as a thread beside the watch sees them come.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from PIL import Image

from benchmarks.camera_rig import encode_clip
from t3a.engine.pipeline import Pipeline
from t3a.model import Model
from t3a.sources.live.config import Config
from t3a.sources.live.watch import Watch
from t3a.store import Results
from t3a.store.visits import CameraVisits


def longest_pause(watch: Watch, over: threading.Event, pauses: list[float]) -> None:
    last: dict[str, tuple[int, float]] = {}
    while not over.wait(0.01):
        for camera in watch.cameras:
            count, since = last.setdefault(camera.name, (camera.classified, time.monotonic()))
            if camera.classified != count:
                pauses.append(time.monotonic() - since)
                last[camera.name] = camera.classified, time.monotonic()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--cameras", type=int, default=2)
    parser.add_argument("--fps", type=float, default=4)
    parser.add_argument("--most", type=int, default=1000, help="photos")
    given = parser.parse_args()
    photos = sorted(path for path in given.photos.rglob("*") if path.suffix.lower() == ".jpg")[: given.most]
    names, lines = [f"camera{number}" for number in range(given.cameras)], list[str]()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "results")
        with Pipeline(Model.open(given.models[0]), out) as pipeline:
            seen = [pipeline.observer.observe(photo) for photo in photos]
            for name in names:
                pipeline.cameras.open(name, None)
                pipeline.cameras.answer(name, seen)
        pictures = [Image.open(photo).convert("RGB") for photo in photos[:60:3] for _ in range(10)]
        clip = encode_clip(Path(scratch, "clip.mp4"), pictures, (320, 240), 10, 10)
        cameras = {name: {"file": clip, "fps": given.fps} for name in names}
        config = Config.model_validate({"model": given.models[0].absolute(), "out": out, "cameras": cameras})
        with closing(Watch(config, lines.append)) as watch:
            stop = threading.Event()
            (running := threading.Thread(target=watch.run, args=(stop.is_set,))).start()
            time.sleep(2)
            for model in (None, *given.models[1:]):
                over, pauses, began = threading.Event(), list[float](), time.monotonic()
                threading.Thread(target=longest_pause, args=(watch, over, pauses), daemon=True).start()
                if model:
                    command = [sys.executable, "-m", "t3a_cli", "upgrade", str(out), str(model)]
                    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                took = time.monotonic() - began
                time.sleep(3)
                over.set()
                print(f"{model or 'no upgrade'}: took {took:.1f} s, longest pause {max(pauses):.2f} s", flush=True)
            stop.set()
            running.join()
        with Results.open(out) as results:
            supports = sum(results.camera(names[0]).supports)
            stored = {one.id for name in names for one in CameraVisits(results, name) if one.last.seq >= len(photos)}
        ended = {message["id"] for message in map(json.loads, lines) if message["type"] == "end"}
        print(f"{supports} supports a camera at the end; {len(stored)} visits, {len(stored - ended)} not announced")


if __name__ == "__main__":
    main()
