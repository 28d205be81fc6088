"""Whether a small change to a large archive has a small cost: one correction, and five new files.

    python -m benchmarks.archive MODEL PHOTOS WORK [--frames 500000] [--per-folder 1000] [--rounds 5]

PHOTOS is a folder of stills, from which the new files come. WORK gets the archive, twenty cameras of tiny JPEGs, and
its results; both are made once, and take about 6 KB a frame. Each round times a bare walk and then every command, each
in a process of its own, with the files in the page cache. Needs Linux.
"""

import argparse
import io
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

CAMERAS = 20
ADDED = 5
TAUGHT = 500  # a camera's last frames go through its adjuster and keep their features; the others are only inserted
WALK = """
import os, sys
def walk(folder):
    for entry in os.scandir(folder):
        walk(entry.path) if entry.is_dir() else entry.stat()
walk(sys.argv[1])
"""


class Cost(NamedTuple):
    wall: float
    processor: float
    memory: float  # at its peak, in MB
    written: float  # MB that it gave to `write`, to whatever file


def path_of(camera: int, number: int, per_folder: int) -> str:
    return f"camera{camera:02}/DCIM/{100 + number // per_folder}MEDIA/IMG_{number % per_folder:04}.JPG"


def tiny_photos() -> Iterator[bytes]:
    """Each is another picture, by three steps of its quantisation table."""
    from PIL import Image

    Image.new("L", (32, 32), 90).save(file := io.BytesIO(), "JPEG")
    start, marker, rest = file.getvalue().partition(b"\xff\xdb\x00\x43\x00")
    for number in range(255**3):
        yield start + marker + rest[:1] + bytes(1 + number // 255**at % 255 for at in range(3)) + rest[4:]


def times(rng: random.Random) -> Iterator[datetime]:
    moment = datetime(2020, 1, 1)
    while True:
        moment += timedelta(hours=4)
        yield from (moment + timedelta(seconds=2 * at) for at in range(rng.choice([1, 3, 3, 3, 6, 9, 56])))


def build(model: Path, photos: list[Path], work: Path, frames: int, per_folder: int) -> None:
    """Write the files, and the rows that a run would give them, without the model's work on each."""
    import numpy as np

    from t3a.domain.records import FileRecord
    from t3a.engine.cameras import Cameras
    from t3a.engine.observer import Look
    from t3a.engine.pipeline import Pipeline
    from t3a.media.digest import Digest
    from t3a.media.identity import fingerprint, stamp_of
    from t3a.model import Model
    from t3a.store.writer import NewFrame

    cards, contents, rng, count = work / "cards", tiny_photos(), np.random.default_rng(0), frames // CAMERAS
    cards.mkdir(parents=True)

    def file(camera: int, number: int, moment: datetime) -> FileRecord:
        path = cards / (name := path_of(camera, number, per_folder))
        if number % per_folder == 0:
            path.parent.mkdir(parents=True)
        path.write_bytes(content := next(contents))
        return FileRecord(
            f"camera{camera:02}", name, fingerprint(len(content), content), key, moment, "exif", "ok",
            digest=Digest().add_still(content), stamp=stamp_of(path.stat()),
        )  # fmt: skip

    with Pipeline(Model.open(model), work / "results", threads=1) as pipeline:
        cameras, key = pipeline.cameras, pipeline.cameras.add_import(cards)
        real = [pipeline.observer.observe(photo, datetime(2020, 1, 1), "exif") for photo in photos[:20]]
        apart = Cameras(cameras.model, pipeline.model.head, None)
        apart.open("apart", None)
        answers = [answer.row for answer in apart.answer("apart", real)]
        for camera in range(CAMERAS):
            name, clock, plain = f"camera{camera:02}", times(random.Random(camera)), max(0, count - TAUGHT)
            cameras.open(name, None)
            cameras.release(name)
            with cameras.committer.writing() as writer, writer.transaction():
                writer.connection.execute("PRAGMA cache_size = -300000")
                rows = []
                for number in range(plain):
                    record, row = file(camera, number, moment := next(clock)), answers[number // 10 % len(answers)]
                    row = replace(row, id=record.frame_id(None), camera=name, seq=number, time=moment, file=record)
                    rows.append(NewFrame(row))
                writer.add_frames(rows)
                writer.save_camera(replace(writer.results.camera(name), next_seq=plain, seen=plain), None)
            for number in range(plain, count):
                seen, record = real[number % len(real)], file(camera, number, moment := next(clock))
                box, features = seen.looks[0].box, seen.looks[0].features
                look = Look(box, features * rng.uniform(0.5, 1.5, len(features)).astype(np.float32))
                cameras.answer(name, [replace(seen, looks=(look,), time=moment, glance=None)], file=record)


def measure(*arguments: str | Path) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr
        said = process.stderr.read()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall, counts = time.perf_counter() - started, Path(f"/proc/{process.pid}/io").read_text().split()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(said.decode())
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, int(counts[3]) / 1e6)


def one_round(
    model: Path, photos: list[Path], work: Path, frames: int, per_folder: int, *, table: bool
) -> Iterator[tuple[str, Cost]]:
    cards, out, rng = work / "cards", work / "results", random.Random()
    classes, last = json.loads((model / "manifest.json").read_bytes())["classes"], frames // CAMERAS - 1
    run = ("-m", "t3a_cli", "run", model, cards, "--out", out)

    def add(*flags: str) -> Cost:
        for camera in rng.sample(range(CAMERAS), ADDED):
            folder = (cards / path_of(camera, last, per_folder)).parent
            shutil.copy(rng.choice(photos), folder / f"IMG_{len(list(folder.iterdir())):04}.JPG")
        return measure(*run, *flags)

    def correct() -> Cost:
        name = path_of(rng.randrange(CAMERAS), last - rng.randrange(min(TAUGHT, last + 1)), per_folder)
        return measure("-m", "t3a_cli", "correct", out, name, rng.choice(classes))

    yield "A bare walk: `os.scandir` and `stat`", measure("-c", WALK, cards)
    yield "Five new files in five cameras, with `--no-csv`", add("--no-csv")
    yield "One correction", correct()
    if table:
        measure(*run)  # which catches it up
        yield "Five new files in five cameras", add()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "photos", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--frames", type=int, default=500_000)
    parser.add_argument("--per-folder", type=int, default=1000, help="files in each folder")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-csv", action="store_true", help="never write predictions.csv, which takes longest")
    options = parser.parse_args()
    photos = sorted(path for path in options.photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        parser.error(f"{options.photos} holds no JPEGs")
    work = options.work / f"{options.frames}-{options.per_folder}"
    given = options.model, photos, work, options.frames, options.per_folder
    if not (work / "built").exists():
        shutil.rmtree(work, ignore_errors=True)
        with get_context("spawn").Pool(1) as pool:  # or this process's memory would count as its children's peak
            pool.apply(build, given)
        (work / "built").touch()
    # An installed package has its bytecode.
    os.environ |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(options.work / "bytecode")}
    flags = ["--no-csv"] * options.no_csv
    measure("-m", "t3a_cli", "run", options.model, work / "cards", "--out", work / "results", *flags)
    _, *taken = (dict(one_round(*given, table=not options.no_csv)) for _ in range(1 + options.rounds))  # one warms up
    print("| | Wall time | Processor time | Its ratio to the walk's | Peak memory | Written |\n|---" + "|--:" * 5 + "|")
    for name in taken[0]:
        wall, processor, memory, written = map(median, zip(*(one[name] for one in taken), strict=True))
        ratios = [one[name].processor / next(iter(one.values())).processor for one in taken]
        print(
            f"| {name} | {wall:.2f} s | {processor:.2f} s | {median(ratios):.2f} ({min(ratios):.2f} to "
            f"{max(ratios):.2f}) | {memory:.0f} MB | {written:.2f} MB |"
        )


if __name__ == "__main__":
    main()
