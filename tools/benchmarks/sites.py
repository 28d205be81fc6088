"""Accuracy on unseen cameras, through `t3a train`, `export` and `run`: a row of the first table of docs/results.md.

    python -m benchmarks.sites LABELS.csv WORK [--no-boxes] [options of `t3a train`]

The cameras of each value of the column `fold`, or else each camera, are left out of training in turn. Models and
results stay in WORK/FOLD, so the same command resumes.
"""

import argparse
import shlex
import sys
from pathlib import Path

import numpy as np

from benchmarks.ablation import PARTS, hits, newcomers
from benchmarks.field.scores import ENOUGH_FRAMES
from benchmarks.stored_runs import cameras_of
from benchmarks.visits import BOX, classify, folds, read_rows

HEADER = "| Plain head | The visit | Templates | Adapted | Worst camera | Newcomers | Overconfidence |"


def figures(labels: Path, work: Path) -> list[str]:
    """The visit's share and the newcomers are replayed from the stored features. The rest are the run's own answers."""
    cameras = list(cameras_of(labels, work))
    streams, known = [camera.stream for camera in cameras], [camera.known for camera in cameras]
    plain = [100.0 * np.array([frame.source_label == truth for frame, truth in own]) for own in known]
    adapted = [100.0 * np.array([frame.label == truth for frame, truth in own]) for own in known]
    visit = hits(streams, list(map(PARTS["The visit alone"], streams)))
    before, between, after = (np.concatenate(one).mean() for one in (plain, visit, adapted))
    worst = min((new - old).mean() for new, old in zip(adapted, plain, strict=True) if len(new) >= ENOUGH_FRAMES)
    confidence = 100 * np.mean([frame.confidence for own in known for frame, _ in own])
    parts, risks = (between - before, after - between), (worst, newcomers(streams, ""), confidence - after)
    return [f"{before:.1f}", *(f"{one:+.1f}" for one in parts), f"{after:.1f}", *(f"{one:+.1f}" for one in risks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--no-boxes", action="store_true", help="train without the CSV's boxes")
    given, options = parser.parse_known_args()
    dropped = BOX if given.no_boxes else ()
    rows = [{name: value for name, value in row.items() if name not in dropped} for row in read_rows(given.labels)]
    command, images = shlex.join([sys.executable, "-m", "t3a_cli"]), given.labels.resolve().parent
    for fold, source, target in folds(rows):
        classify(command, source, target, images, given.work / fold, options)
    print(f"{HEADER}\n|{'--:|' * 7}\n| {' | '.join(figures(given.labels, given.work))} |")


if __name__ == "__main__":
    main()
