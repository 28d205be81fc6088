"""Accuracy on cameras that the model has never seen, by method: the first tables of docs/results.md.

python -m benchmarks.field LABELS.csv WORK [--backbone fast] [--looks N] [--no-boxes] [--methods NAME...] [--jobs N]

The cameras of each value of the column `fold`, or else each camera, are left out of training in turn. Runs and answers
stay in WORK/FOLD, so the same command resumes; after a change to a method, delete its answers there.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch

from benchmarks.field.folds import find_folds, prepare_fold
from benchmarks.field.methods import GIVEN, RATES, answer, entries, player
from benchmarks.field.scores import figures
from t3a.adjusters import ADJUSTERS
from t3a_training.config import Options
from t3a_training.recipes import RECIPES

HEADER = "| Method | Accuracy | Worst camera | Overconfidence | Oracle | Rates chosen | ms a frame |"


def main() -> None:
    everything = [*ADJUSTERS, GIVEN, *RATES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--backbone", choices=RECIPES, default="fast")
    parser.add_argument("--looks", type=int, choices=(1, 2))
    parser.add_argument("--no-boxes", action="store_true", help="train without the CSV's boxes")
    parser.add_argument("--methods", nargs="+", choices=everything, default=everything)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="times are always the CPU's")
    given = parser.parse_args()
    folds, methods = find_folds(given.data.absolute(), given.work), list(dict.fromkeys(["none", *given.methods]))
    if len(folds) < 2:
        parser.error(f"{given.data} has one fold; expected two or more")

    with ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        options = Options(backbone=given.backbone, looks=given.looks, freeze_backbone=True)
        list(pool.map(partial(prepare_fold, options=options, boxes=not given.no_boxes, device=given.device), folds))
        methods = [method for method in methods if method != GIVEN or all(fold.cameras(boxed=True) for fold in folds)]
        wanted = [(fold, entry) for fold in folds for method in methods for entry in entries(method)]
        jobs = [pool.submit(answer, fold, entry, given.device) for fold, entry in wanted if not fold.has(str(entry))]
        for job in jobs:
            job.result()

    torch.set_num_threads(1)
    print(HEADER + "\n|---|--:|--:|--:|--:|---|--:|")
    for method in methods:
        found = figures(folds, method)
        rates = ", ".join(f"{entry.rate:g}" for entry in found.chosen if entry.rate)
        cells = f"{found.accuracy:.1f} | {found.worst_camera:+.1f} | {found.overconfidence:+.1f} | {found.oracle:.1f}"
        seconds = player(folds[0], "cpu").seconds(found.chosen[0])
        print(f"| {method} | {cells} | {rates} | {1000 * seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
