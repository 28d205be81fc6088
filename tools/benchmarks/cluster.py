"""The frames a second at which the one process of `t3a run --scheduler` is busy all the time.

    python -m benchmarks.cluster MODEL PHOTOS [--files 5000] [--cameras 4] [--workers 1]

PHOTOS is a folder of stills, which is linked into each camera's card. The cluster is real, and on this machine. So the
figure is that process's own processor time, of all its threads, which does not depend on how many cores the workers
have. A run of one file for each camera shows how much of it is start-up. Needs Linux.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster

from benchmarks.archive import measure, path_of
from t3a.media.walk import image_files

LOCAL = "127.0.0.1"
PER_FOLDER = 1000


def make_cards(root: Path, photos: list[Path], files: int, cameras: int) -> None:
    for count in range(files):
        number, camera = divmod(count, cameras)
        path = root / path_of(camera, number, PER_FOLDER)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(photos[number % len(photos)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    photos = image_files(options.photos.resolve())
    cluster = LocalCluster(
        n_workers=options.workers, threads_per_worker=1, host=LOCAL, scheduler_port=0, silence_logs=logging.ERROR,
        dashboard_address=f"{LOCAL}:0", worker_dashboard_address=None, scheduler_kwargs={"dashboard": False},
    )  # fmt: skip
    print("| Files | Processor seconds | Frames a second | Peak memory | Results | The scheduler's seconds |")
    print("|--:" * 6 + "|")
    with cluster:
        for files in (options.cameras, options.files):
            with tempfile.TemporaryDirectory() as scratch:
                cards, out = Path(scratch, "cards"), Path(scratch, "results")
                make_cards(cards, photos, files, options.cameras)
                started = time.process_time()  # the scheduler runs in this process
                run = ("run", options.model, cards, "--out", out, "--scheduler", cluster.scheduler_address)
                cost = measure("-m", "t3a_cli", *run)
                scheduler, size = time.process_time() - started, sum(path.stat().st_size for path in out.iterdir())
            print(
                f"| {files:,} | {cost.processor:.2f} | {files / cost.processor:,.0f} | {cost.memory:.0f} MB "
                f"| {size / 1e6:.0f} MB | {scheduler:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
