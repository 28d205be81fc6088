"""Whether `t3a run` keeps its time per file and its memory as an archive grows.

    python -m benchmarks.archive MODEL PHOTOS [--files 10000 100000]

PHOTOS is a folder of stills, which is linked over and over into twenty cards. Needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from t3a.media.walk import image_files

CARDS = 20
PER_FOLDER = 1000


def make_cards(root: Path, photos: list[Path], files: int) -> None:
    for number in range(files):
        folder, index = divmod(number // CARDS, PER_FOLDER)
        path = root / f"camera{number % CARDS:02}/DCIM/{100 + folder}MEDIA/IMG_{index:04}.JPG"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(photos[number // CARDS % len(photos)])


def measure(*arguments: str | Path) -> tuple[float, float, float]:
    """Run a t3a command. Returns its wall and processor seconds, and its peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "t3a_cli", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("t3a failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    photos = image_files(options.photos.resolve())
    print(
        "| Files | ms a file | Processor ms a file | Peak memory | Second run | Results folder |\n" + "|---" * 6 + "|"
    )
    for files in options.files:
        with tempfile.TemporaryDirectory() as scratch:
            cards, out = Path(scratch, "cards"), Path(scratch, "results")
            make_cards(cards, photos, files)
            (wall, cpu, memory), again = (measure("run", options.model, cards, "--out", out) for _ in range(2))
            size = sum(path.stat().st_size for path in out.iterdir()) / 1e6
        print(
            f"| {files:,} | {1000 * wall / files:.2f} | {1000 * cpu / files:.2f} | {max(memory, again[2]):.0f} MB "
            f"| {again[0]:.1f} s | {size:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
