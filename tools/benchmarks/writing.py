"""What the process that adapts and stores costs: in processor time, in bytes written, and in waiting. Needs Linux.

    python -m benchmarks.writing answers MODEL PHOTOS   # observations a second, as from a card
    python -m benchmarks.writing cameras MODEL PHOTOS   # 1,000 cameras with full supports, against one
    python -m benchmarks.writing wear MODEL PHOTOS      # bytes that `t3a watch` writes, against those that it keeps
    python -m benchmarks.writing uploads MODEL PHOTOS   # a new still in a drop folder of 50,000

PHOTOS is one camera's, such as "$T3A_TEST_DATA/camera-trap". `--work` must be on a disk, and not in memory.
"""

import argparse
import io
import os
import pickle
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

import t3a
from benchmarks.camera_rig import encode_clip, wait_for
from t3a.domain.records import CameraRecord, FileRecord, stable_id
from t3a.engine.pipeline import Pipeline
from t3a.media.digest import file_digest
from t3a.model import Model
from t3a.sources.cards.files import scan_file
from t3a.store import Results
from t3a.store.adjuster_state import changes_of

SAMPLE = 100  # photos that go through the model
FPS = 2


def answers(model: Model, photos: list[Path], work: Path, frames: int = 10_000) -> None:
    """Observations come pickled, as from another machine, in bursts of three. Unpickling them is not timed."""
    with Pipeline(model, work / "results", threads=1) as pipeline:
        sample = [pipeline.observer.observe(photo) for photo in photos[:: len(photos) // SAMPLE + 1]]
        cameras, key = pipeline.cameras, pipeline.cameras.add_import(work)
        cameras.open("camera", None)
        items = []
        for at, seen in enumerate(islice(cycle(pickle.loads(pickle.dumps(sample))), frames)):
            when, name = datetime(2026, 1, 1) + timedelta(seconds=at // 3 * 1800 + at % 3), stable_id(at)
            file = FileRecord("camera", f"DCIM/IMG_{at:06}.JPG", name, key, when, "exif", "ok", digest=name, stamp=name)
            items.append((replace(seen, time=when, time_source="exif"), file))
        began, used, own = time.perf_counter(), time.process_time(), time.thread_time()
        for seen, file in items:
            cameras.answer("camera", [seen], 0.0, file)
        own = time.thread_time() - own
        cameras.commit()
        used, wall = time.process_time() - used, time.perf_counter() - began
    print(f"{frames / wall:,.0f} a second, and {frames / used:,.0f} for each second of processor time")
    print(f"{1e6 * used / frames:.0f} µs each, of which {1e6 * own / frames:.0f} are in the thread that answers")


def cameras(model: Model, photos: list[Path], work: Path, count: int = 1000, rounds: int = 3) -> None:
    """Each round gives every camera one decoded frame. After every fourth, the one camera has the same frame.

    The time is that of the thread that classifies, and of each side's thread that commits.
    """
    pixels = [np.asarray(Image.open(photo).convert("RGB")) for photo in photos[:: len(photos) // SAMPLE + 1]]
    adjuster, rng = t3a.GuardedT3A(model.head), np.random.default_rng(0)
    source = model.arrays("source.npz")["features"]
    for _ in range(100):
        if min(adjuster.support_counts()) != adjuster.max_supports:
            adjuster.step(source[rng.integers(len(source), size=200)] * rng.uniform(0.8, 1.2, (200, source.shape[1])))
    state = adjuster.state()
    print(f"{sum(adjuster.support_counts())} supports, {sum(one.nbytes for one in state.values()) / 1e3:.0f} KB each")
    with ExitStack() as stack:
        sides, threads = [], set(threading.enumerate())
        for number in (1, count):
            pipeline = stack.enter_context(Pipeline(model, work / str(number), threads=1))
            with pipeline.cameras.committer.writing() as writer, writer.transaction():
                for name in map(str, range(number)):
                    record = CameraRecord(name, model.id, adjuster.name, adjuster.max_supports, next_seq=100_000)
                    writer.save_camera(record, changes_of(state, None))
            (upkeep,) = (one for one in set(threading.enumerate()) - threads if one.name == "t3a-commit")
            threads.add(upkeep)
            streams = cycle([t3a.Stream(str(at), pipeline, 0.0, None) for at in range(number)])
            sides.append((pipeline, streams, time.pthread_getcpuclockid(upkeep.ident or 0)))
        print(pipeline.featurizer.description)
        for number in range(rounds):
            spent = [-time.clock_gettime(clock) for *_, clock in sides]
            for at in range(count):
                for side in (1, 0) if at % 4 == 0 else (1,):
                    used = time.thread_time()
                    next(sides[side][1]).classify(pixels[(at + 7 * number) % len(pixels)])
                    spent[side] += time.thread_time() - used
            for side, (pipeline, _, clock) in enumerate(sides):
                used = time.thread_time()
                pipeline.cameras.commit()
                spent[side] += time.thread_time() - used + time.clock_gettime(clock)
            spent[0] *= count / len(range(0, count, 4))
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
            each = " against ".join(f"{1e3 * one / count:.2f} ms" for one in spent[::-1])
            print(f"round {number + 1}: {spent[0] / spent[1]:.2f} of one camera's rate ({each}), {memory:.0f} MB")


@contextmanager
def watching(model: Model, work: Path, text: str) -> Iterator[tuple[int, list[tuple[float, str]]]]:
    """Yield the pid of a `t3a watch`, and the lines that it prints, each with when it did."""
    (work / "watch.toml").write_text(f"model = '{model.folder}'\nout = 'results'\n{text}\n")
    command, lines = [sys.executable, "-m", "t3a_cli", "watch", str(work / "watch.toml")], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:

        def read() -> None:
            for line in process.stdout or ():
                lines.append((time.monotonic(), line))

        (reader := threading.Thread(target=read)).start()
        try:
            wait_for(lambda: process.poll() is not None or any("is live" in line for _, line in lines), "the camera")
            yield process.pid, lines
        finally:
            process.terminate()
            reader.join()
    if process.returncode:
        sys.exit("".join(line for _, line in lines[-10:]))


def wear(model: Model, photos: list[Path], work: Path, seconds: int = 1100, held: int = 20, extra: str = "") -> None:
    """One camera shows each photo for `held` frames, panning. Its start and stop count, but not the new store."""

    def panned() -> Iterator[Image.Image]:
        for photo in photos[: seconds * FPS // held + 1]:
            wide = Image.open(photo).convert("RGB").resize((640 + held, 360))
            yield from (wide.crop((shift, 0, shift + 640, 360)) for shift in range(held))

    def totals() -> np.ndarray:
        with Results.open(work / "results") as results:
            frames = results.count()
        size = sum(path.stat().st_size for path in (work / "results").rglob("*") if path.is_file())
        return np.array([512 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock, size, frames])

    encode_clip(work / "clip.mp4", panned(), (640, 360), FPS, 2 * FPS)
    text = f"{extra}\ncameras.gate = {{ file = 'clip.mp4', fps = {FPS} }}"
    with watching(model, work, text):
        time.sleep(2)
    before = totals()
    with watching(model, work, text) as (_, lines):
        time.sleep(seconds)
    written, kept, frames = totals() - before
    messages, day = sum(line.startswith("{") for _, line in lines), 86400 * FPS / frames / 1e9
    print(f"{frames} frames, {messages} messages: {written * day:.2f} GB a day written, and {kept * day:.2f} kept")
    print(f"{written / kept:.2f} times")


def uploads(model: Model, photos: list[Path], work: Path, files: int = 50_000, tries: int = 5) -> None:
    """The earlier stills are given their rows directly. The wait is from a file's writing to its event's message."""
    (folder := work / "uploads").mkdir()
    Image.open(photos[0]).resize((64, 48)).save(small := io.BytesIO(), "JPEG")
    with Pipeline(model, work / "results", threads=1) as pipeline:
        key = pipeline.cameras.add_import(folder, watched=True)
        pipeline.cameras.open("up", None)
        pipeline.cameras.commit()
        with pipeline.cameras.committer.writing() as writer, writer.transaction():
            for name in (f"{at}.jpg" for at in range(files)):
                (folder / name).write_bytes(small.getvalue()[:-2] + name.encode() + b"\xff\xd9")
                file = scan_file(folder, name)
                record = FileRecord("up", name, file.fingerprint, key, file.time, file.time_source, "ok")
                digest = file_digest(folder / name)
                writer.files.save(replace(record, digest=digest, stamp=file.stamp))

    def used(pid: int) -> float:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    with watching(model, work, "events.gap = 0.5\ncameras.up.folder = 'uploads'") as (pid, lines):
        waits = []
        for at, photo in enumerate(photos[1 : tries + 2]):
            began, name = time.monotonic(), f"new{at}.jpg"
            shutil.copy(photo, folder / name)
            came = wait_for(lambda name=name: [when for when, line in lines if name in line], name, 300)  # type: ignore[misc]
            waits.append(came[0] - began)
            time.sleep(2 + 0.37 * at)
        before = used(pid)
        time.sleep(30)
        idle = (used(pid) - before) / 30
    print(f"straight after the start: {waits[0]:.1f} s; then {median(waits[1:]):.1f} s, at most {max(waits[1:]):.1f} s")
    print(f"idle: {idle:.1%} of a core")


def main() -> None:
    jobs = {job.__name__: job for job in (answers, cameras, wear, uploads)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE", help="the job's arguments, such as seconds=60")
    parser.add_argument("--work", type=Path, help="default: the folder for temporary files")
    options = parser.parse_args()
    if len(photos := sorted(options.photos.rglob("*.jpg"), key=lambda path: path.name)) < 10:
        parser.error(f"{options.photos} holds {len(photos)} .jpg files; expected at least 10")
    pairs = (setting.split("=", 1) for setting in options.settings)
    settings: dict[str, Any] = {name: int(value) if value.isdigit() else value for name, value in pairs}
    with tempfile.TemporaryDirectory(dir=options.work) as work:
        jobs[options.job](Model.open(options.model), photos, Path(work), **settings)


if __name__ == "__main__":
    main()
