"""The tables of docs/results.md: each domain is left out in turn, and scored from PyTorch and from the runtime.

python -m benchmarks.accuracy DATA WORK [--scoring paper|stream] [--only DOMAIN]... [options of `t3a train`]

Runs, models and features stay in WORK, so the same command resumes, and scoring again takes seconds.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from t3a.adjusters import ADJUSTERS, Head, SourceStats, Tuning, make_adjuster, tune
from t3a.base.atomic import replacing
from t3a.data.labelled import Sample, read_labelled
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.folder import checksum
from t3a.model.manifest import SOURCE
from t3a.sources.evaluation.evaluate import (
    BATCHES,
    UNKNOWN,
    capture_times,
    choose_frames,
    class_indices,
    compute_features,
    replay,
)
from t3a_cli.progress import show_progress
from t3a_training.compute import Compute
from t3a_training.reference import ReferenceT3A
from t3a_training.run_folder import BEST, load_run, read_score

PRECISIONS = ("fp32", "int8")
METHODS = {"none": "plain", "t3a": "T3A", "guarded": "guarded"}


@dataclass(frozen=True)
class Fold:
    facts: dict[str, str]
    truth: np.ndarray  # of the scored frames
    answers: dict[tuple[str, str], np.ndarray]  # by (where the features came from, adjuster)


def cached(folder: Path, weights: Path, frames: Sequence[Sample], compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Features, under a name that changes with the weights and with the frames."""
    key = json.dumps([checksum(weights), [frame.path.parts[-3:] for frame in frames]])
    path = folder / f"{weights.stem}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.npy"
    if not path.exists():
        features = compute()
        with replacing(path) as draft:
            np.save(draft, features)
    return np.load(path)


def pytorch_features(folder: Path, frames: Sequence[Sample]) -> np.ndarray:
    run, compute = load_run(folder), Compute.choose("cpu")
    compute.place(run.featurizer)
    return torch.cat(list(compute.outputs(run.featurizer, frames, run.backbone))).numpy()


def runtime_features(model: Model, precision: str, frames: Sequence[Sample]) -> np.ndarray:
    with Featurizer(model, device="cpu", precision=precision, threads=1) as featurizer, show_progress() as progress:
        features, readable = compute_features(model, featurizer, frames, progress)
    if not readable.all():
        sys.exit("error: the tables need every image of the target; repair or remove those named above")
    return features


def settings(model: Model) -> tuple[Head, Tuning]:
    """Derive them from the model's source sample as export does, so that a changed adjuster needs no new export."""
    source = model.arrays(SOURCE)
    stats = SourceStats.fit(source["features"], source["labels"])
    head = Head(model.head.weight, model.head.bias, stats, model.head.empty)
    return head, tune(head, source["features"], source["labels"], source["validation"], source["domains"])


def score_fold(folder: Path, frames: Sequence[Sample], scoring: str) -> Fold:
    run, model, batch = folder / "run", Model.open(folder / "model"), BATCHES[scoring]
    labels = class_indices(frames, model.classes)
    head, tuning = settings(model)

    features = torch.tensor(cached(folder, run / BEST, frames, partial(pytorch_features, run, frames)))
    weight, bias = torch.tensor(head.weight), torch.tensor(head.bias)
    reference = ReferenceT3A(weight, bias, tuning.max_supports)
    logits = {
        ("PyTorch", "none"): (features @ weight.T + bias).numpy(),
        ("PyTorch", "t3a"): torch.cat([reference.step(rows) for rows in features.split(batch)]).numpy(),
    }
    times = capture_times(frames) if scoring == "stream" else None
    for precision in PRECISIONS:
        rows = cached(folder, model.graph(precision), frames, partial(runtime_features, model, precision, frames))
        for name in ADJUSTERS:
            logits[precision, name] = replay(make_adjuster(name, head, tuning), rows, labels, times=times, batch=batch)

    known = labels != UNKNOWN
    facts = {
        "Frames scored": f"{known.sum():,}",
        "Source validation accuracy": f"{100 * (read_score(run / BEST).accuracy or np.nan):.1f}",
        "M": str(tuning.max_supports or "all"),
        "`auto` may pick int8": "no" if model.manifest.variants["int8"].rejected else "yes",
    }
    return Fold(facts, labels[known], {key: values.argmax(1)[known] for key, values in logits.items()})


def accuracy(fold: Fold, key: tuple[str, str]) -> float:
    return float(np.mean(fold.answers[key] == fold.truth))


def balanced_accuracy(fold: Fold, key: tuple[str, str]) -> float:
    return float(np.mean([np.mean(fold.answers[key][fold.truth == label] == label) for label in set(fold.truth)]))


def agreement(fold: Fold, key: tuple[str, str]) -> float:
    return float(np.mean(fold.answers[key] == fold.answers["PyTorch", key[1]]))


def print_tables(folds: dict[str, Fold]) -> None:
    def print_table(title: str, rows: dict[str, list[str]], *more: str) -> None:
        header = [title, *folds, *more]
        lines = [header, ["---", *["---:"] * (len(header) - 1)], *([name, *cells] for name, cells in rows.items())]
        print("".join(f"| {' | '.join(line)} |\n" for line in lines))

    first = next(iter(folds.values()))
    keys = list(first.answers)
    compared = [key for key in keys if key[0] != "PyTorch" and ("PyTorch", key[1]) in keys]
    measures = {
        "Accuracy, %": (accuracy, keys),
        "Balanced accuracy, %": (balanced_accuracy, keys),
        "Labels equal to PyTorch's, %": (agreement, compared),
    }
    for title, (measure, shown) in measures.items():
        rows = {}
        for key in shown:
            values = [100 * measure(fold, key) for fold in folds.values()]
            rows[f"{key[0]}, {METHODS[key[1]]}"] = [f"{value:.1f}" for value in (*values, np.mean(values))]
        print_table(title, rows, "Mean")
    print_table("Fold", {name: [fold.facts[name] for fold in folds.values()] for name in first.facts})


def t3a(*arguments: object) -> None:
    if status := subprocess.call([sys.executable, "-m", "t3a_cli", *map(str, arguments)], stdout=sys.stderr):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--scoring", choices=BATCHES, default="paper", help="the protocol of `t3a eval`")
    parser.add_argument("--only", action="append", metavar="DOMAIN", help="do just this fold")
    parser.add_argument("--seed", type=int, default=0)
    arguments, recipe = parser.parse_known_args()
    samples = read_labelled([arguments.data])
    folds = {}
    for domain in arguments.only or sorted({sample.domain for sample in samples}):
        frames = choose_frames(samples, domain, protocol=arguments.scoring, seed=arguments.seed)
        folder = arguments.work / domain
        # Also for a finished run, which then checks that it was made with these options.
        t3a("train", arguments.data, "--out", folder / "run", "--target", domain, "--seed", arguments.seed, *recipe)
        if not (folder / "model").exists():
            t3a("export", folder / "run", "--out", folder / "model")
        folds[domain] = score_fold(folder, frames, arguments.scoring)
    print_tables(folds)


if __name__ == "__main__":
    main()
