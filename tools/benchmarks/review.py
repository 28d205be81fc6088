"""What the first tenth of the order of review holds: of the wrong labels, and of a species that the model lacks.

    python -m benchmarks.review LABELS.csv WORK [options of `t3a train`]

LABELS.csv and WORK are as for `benchmarks.visits`, but a column `fold` may gather the domains. To leave a species out,
a fold's head is fitted afresh to its stored source sample without it, and the stored features are answered again.
"""

import argparse
import shlex
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.visits import EMPTY, classify, read_rows
from t3a.adjusters import Head, SourceStats, make_adjuster
from t3a.engine.cameras.camera import Camera
from t3a.engine.learning.regression import fit_change
from t3a.engine.observer import Look, Observation
from t3a.media.box import Box
from t3a.outputs.review_priority import visits_to_review
from t3a.store import Results
from t3a.store.adjuster_state import changes_of
from t3a.store.visits import frames_of
from t3a.store.writer import NewFrame, Writer

PENALTY = 0.1
WRONG = "Wrong labels"


def judged(folder: Path, truths: dict[int, str]) -> list[tuple[str, set[str]]]:
    """Return each visit's label and what it truly shows, in the order of review."""
    found = []
    with Results.open(folder) as results:
        for visit, _ in visits_to_review(results, [camera.name for camera in results.cameras()]):
            names = (Path(frame.file.path).stem for frame in frames_of(results, visit) if frame.file)
            found.append((visit.label, {truths[int(name.removeprefix("IMG_"))] for name in names} - {EMPTY} or {EMPTY}))
    return found


def head_without(source: Path, left_out: int, empty: int | None) -> Head:
    with np.load(source) as sample:
        kept = sample["labels"] != left_out
        rows, labels = sample["features"][kept].astype(np.float32), sample["labels"][kept]
    labels = labels - (labels > left_out)
    centre, counts = rows.mean(0), np.bincount(labels)
    scale = np.sqrt(((rows - centre) ** 2).sum(1).mean())
    weights = counts[labels] ** -0.5  # as `t3a train` balances classes
    targets = (np.eye(len(counts))[labels] * (weights / weights.mean())[:, None]).astype(np.float32)
    inputs = np.column_stack([(rows - centre) / scale, np.ones(len(rows), np.float32)])
    fitted = fit_change(inputs, np.zeros_like(targets), targets, PENALTY, len(counts))
    weight = fitted[:, :-1] / scale
    return Head(weight, fitted[:, -1] - weight @ centre, SourceStats.fit(rows, labels), empty)


def answer_without(home: Path, species: str, folder: Path) -> None:
    with Results.open(home / "results") as results, closing(Writer(folder)) as writer:
        classes = tuple(name for name in results.model.classes if name != species)
        empty = classes.index(EMPTY) if EMPTY in classes else None
        head = head_without(home / "model/source.npz", results.model.classes.index(species), empty)
        writer.bind(model := replace(results.model, classes=classes), head)
        with writer.transaction():
            for record in results.cameras():
                adjuster = make_adjuster(record.adjuster, head, model.tuning)
                camera = Camera(model, replace(record, next_seq=0), adjuster)
                writer.save_camera(camera.record, None)
                for frame in results.frames(record.name):
                    features = results.features(frame.id)
                    assert features is not None and frame.time
                    seen = Observation((Look(Box(0, 0, 1, 1), features),), b"", frame.time, "exif")
                    writer.add_frames([NewFrame(camera.answer([seen], 0.0, frame.file)[0].row, features)])
                writer.save_camera(camera.summary(), changes_of(adjuster.state(), None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("work", type=Path)
    given, options = parser.parse_known_args()
    rows = read_rows(given.labels)
    hits: defaultdict[str, list[list[bool]]] = defaultdict(list)  # for each fold, in order
    for fold in sorted({row["fold"] for row in rows}):
        source, target = ([row for row in rows if (row["fold"] == fold) == wanted] for wanted in (False, True))
        home, truths = given.work / fold, dict(enumerate(row["label"] for row in target))
        if not (home / "results/predictions.csv").exists():
            command = shlex.join([sys.executable, "-m", "t3a_cli"])
            classify(command, source, target, given.labels.resolve().parent, home, options)
        visits = judged(home / "results", truths)
        hits[WRONG].append([label not in truth for label, truth in visits])
        for species in sorted(set(truths.values()) - {EMPTY}):
            with tempfile.TemporaryDirectory() as scratch:
                if trained := any(row["label"] == species for row in source):
                    answer_without(home, species, Path(scratch))
                found = judged(Path(scratch), truths) if trained else visits
            hits[f"{species}, left out"].append([species in truth for _, truth in found])
    hits["All those species"] = [fold for name, folds in hits.items() if name != WRONG for fold in folds]

    print("| | Visits | Of all | In the first tenth | Of | Times its share |\n|---|--:|--:|--:|--:|--:|")
    for name, folds in hits.items():
        tenths = [fold[: round(len(fold) / 10)] for fold in folds]
        expected = sum(len(tenth) * np.mean(fold) for tenth, fold in zip(tenths, folds, strict=True))
        counts = (sum(map(measure, part)) for part in (folds, tenths) for measure in (sum, len))
        print(f"| {name} | {' | '.join(map(str, counts))} | {sum(map(sum, tenths)) / expected:.1f} |")


if __name__ == "__main__":
    main()
