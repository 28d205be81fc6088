"""How much of the gap to `accurate` a `fast` model closes by learning from its answers on unlabelled cards.

    python -m benchmarks.distil LABELS.csv ACCURATE FAST WORK

ACCURATE and FAST are folders that `benchmarks.sites` has left. The earlier half of each new camera's frames joins
the training images, with the labels and boxes that `accurate` gave them. All three models are scored on the later half.
"""

import argparse
import shlex
import sys
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.stored_runs import cameras_of, number_of
from benchmarks.visits import BOX, classify, folds, read_rows
from t3a.base.times import paused
from t3a.domain.records import FrameRecord


def middle(times: np.ndarray) -> int:
    """The first frame of the later half. No visit is in both."""
    return next(at for at in count(len(times) // 2) if at in (0, len(times)) or paused(times[at - 1], times[at]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("labels", "accurate", "fast", "work"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    rows, earlier = read_rows(given.labels), dict[tuple[str, int], FrameRecord]()
    for camera in cameras_of(given.labels, given.accurate):
        frames = [frame for frame, _ in camera.known]
        times = np.array([frame.time.timestamp() for frame in frames if frame.time])
        earlier |= {(frame.camera, number_of(frame)): frame for frame in frames[: middle(times)]}
    command, images = shlex.join([sys.executable, "-m", "t3a_cli"]), given.labels.resolve().parent
    for fold, source, target in folds(rows):
        for number, row in enumerate(target):
            if (frame := earlier.get((row["domain"], number))) and frame.label and frame.box:
                source.append(row | {"label": frame.label} | dict(zip(BOX, map(str, frame.box), strict=True)))
        classify(command, source, target, images, given.work / fold, ["--backbone", "fast"])
    for title, work in {"fast": given.fast, "fast, taught": given.work, "accurate": given.accurate}.items():
        known = (pair for camera in cameras_of(given.labels, work) for pair in camera.known)
        right = [frame.label == truth for frame, truth in known if (frame.camera, number_of(frame)) not in earlier]
        print(f"{title}: {100 * np.mean(right):.1f}% of {len(right)} frames")


if __name__ == "__main__":
    main()
