"""Whether `t3a report` keeps its size and its memory as a results folder grows.

    python -m benchmarks.report PHOTOS [--cases 100000,20,12 ...] [--keep FOLDER]

A case is a number of frames, of cameras and of classes. The store is filled directly, without a model: thumbnails are
made from PHOTOS, and labels and times are drawn at random. Needs Linux.
"""

import argparse
import tempfile
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.archive import measure
from t3a.adjusters import Head, Tuning, make_adjuster
from t3a.domain.records import CameraRecord, FileRecord, FrameRecord, ModelRecord
from t3a.media import prepare
from t3a.media.walk import image_files
from t3a.store.adjuster_state import changes_of
from t3a.store.writer import NewFrame, Writer

BURST = 3
FEATURES = 64


def fill(folder: Path, thumbnails: list[bytes], frames: int, cameras: int, classes: int) -> None:
    rng = np.random.default_rng(0)
    names = ("empty", *(f"species {number}" for number in range(1, classes)))
    model = ModelRecord("benchmark", "fp32", names, {"empty": "empty"}, Tuning())
    head = Head(rng.normal(size=(classes, FEATURES)), np.zeros(classes))
    with closing(Writer(folder)) as writer:
        writer.bind(model, head)
        with writer.transaction():
            key = writer.files.add_import("cards")
            for number in range(cameras):
                camera, count = f"camera {number:04}", frames // cameras
                adjuster = make_adjuster("t3a", head, model.tuning)
                features = rng.normal(size=(min(count, 1000), FEATURES)).astype(np.float32)
                adjuster.step(features, ids=np.arange(len(features)))
                record = CameraRecord(camera, model.id, "t3a", adjuster.max_supports, next_seq=count, seen=count)
                writer.save_camera(record, changes_of(adjuster.state(), None))
                for seq in range(count):
                    if seq % BURST == 0:
                        start = datetime(2024, 1, 1) + timedelta(days=365 * (seq + rng.random()) / count)
                        label = names[int(classes * rng.random() ** 2)]
                    time, sure = start + timedelta(seconds=seq % BURST), rng.uniform(0.3, 1)
                    plain = label if rng.random() < 0.9 else "empty"
                    file = FileRecord(
                        camera, f"{camera}/DCIM/100MEDIA/IMG_{seq:06}.JPG", "1-0", key, time, "exif", "ok"
                    )
                    frame = FrameRecord(
                        file.frame_id(None), camera, seq, model.id, time, "exif", label, sure, plain, sure,
                        top=((label, sure), *((name, 0.05) for name in names[:4])), file=file,
                    )  # fmt: skip
                    writer.add_frames([NewFrame(frame, features[0], thumbnails[rng.integers(len(thumbnails))])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument(
        "--cases", nargs="+", default=["10000,20,12", "100000,20,12", "100000,1,12", "100000,1000,1000"]
    )
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the reports")
    options = parser.parse_args()
    thumbnails = [prepare(photo, (224, 224)).thumbnail() for photo in image_files(options.photos)[::4]]
    print("| Frames | Cameras | Classes | File | Pictures | Processor time | Peak memory |\n" + "|---" * 7 + "|")
    for case in options.cases:
        frames, cameras, classes = map(int, case.split(","))
        with tempfile.TemporaryDirectory() as scratch:
            fill(Path(scratch), thumbnails, frames, cameras, classes)
            page = Path(options.keep or scratch, f"{frames}-{cameras}-{classes}.html")
            _, seconds, memory, _ = measure("-m", "t3a_cli", "report", scratch, "--out", page)
            pictures = page.read_bytes().count(b'"jpeg":')
            print(
                f"| {frames:,} | {cameras:,} | {classes:,} | {page.stat().st_size / 1e6:.1f} MB | {pictures:,} "
                f"| {seconds:.1f} s | {memory:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
