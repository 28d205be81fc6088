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

from benchmarks.archive import Cost, measure, path_of
from t3a.media.walk import image_files

LOCAL = "127.0.0.1"
PER_FOLDER = 1000


def make_cards(root: Path, photos: list[Path], files: int, cameras: int) -> None:
    for count in range(files):
        number, camera = divmod(count, cameras)
        path = root / path_of(camera, number, PER_FOLDER)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(photos[number % len(photos)])


def one_run(model: Path, photos: list[Path], files: int, cameras: int, address: str) -> tuple[Cost, float, int]:
    """Return the command's cost, the processor time of the scheduler, which runs here, and the bytes stored."""
    with tempfile.TemporaryDirectory() as scratch:
        cards, out = Path(scratch, "cards"), Path(scratch, "results")
        make_cards(cards, photos, files, cameras)
        started = time.process_time()
        cost = measure("-m", "t3a_cli", "run", model, cards, "--out", out, "--scheduler", address)
        return cost, time.process_time() - started, sum(path.stat().st_size for path in out.iterdir())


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
    with cluster:
        (start, _, _), (cost, scheduler, stored) = (
            one_run(options.model, photos, files, options.cameras, cluster.scheduler_address)
            for files in (options.cameras, options.files)
        )
    each = (cost.processor - start.processor) / (options.files - options.cameras)
    print(
        f"{options.files:,} files: {cost.processor:.2f} processor seconds, of which start-up is {start.processor:.2f}"
    )
    print(f"After start-up: {1000 * each:.2f} ms a frame, or {1 / each:,.0f} frames a second")
    print(f"The scheduler: {1000 * scheduler / options.files:.2f} ms a frame, idling included")
    print(f"Peak memory: {cost.memory:.0f} MB. Results: {stored / options.files / 1000:.1f} KB a frame")


if __name__ == "__main__":
    main()
