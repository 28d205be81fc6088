"""How much of a weekly detection history is confirmed by reviewing a share of the visits, in the order `confirm`.

    python -m benchmarks.confirm LABELS.csv WORK [options of `t3a train`]

LABELS.csv and WORK are as for `benchmarks.visits`. The true labels stand for reviews, in a copy of each domain's
results.
"""

import argparse
import csv
import logging
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.visits import EMPTY, classify
from t3a.domain.reviews import NewReview
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import AddReviews
from t3a.outputs.formats import Options, write_format
from t3a.store import Results
from t3a.store.visits import find_visit, frames_of

WEEK = 7
# By name: the order, and whether it is asked for again after each review.
WAYS = {
    "`confirm`, from one list": ("confirm", False),
    "`confirm`, asked afresh": ("confirm", True),
    "`worth`": ("worth", False),
}


def table(folder: Path, format: str, options: Options) -> list[dict[str, str]]:
    with Results.open(folder) as results:
        write_format(results, format, path := folder / "table.csv", options)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def presences(folder: Path, unreviewed: str = "drop") -> set[tuple[str, str]]:
    rows = table(folder, "detection-history", Options(occasion=WEEK, unreviewed=unreviewed))
    return {(row["Species"], week) for row in rows for week, cell in row.items() if cell == "1"}


def waiting(folder: Path, order: str) -> list[str]:
    return list(dict.fromkeys(row["visit"] for row in table(folder, "visits", Options(order=order, occasion=WEEK))))


def review(folder: Path, ids: list[str], truths: list[str]) -> None:
    said = []
    with Results.open(folder) as results:
        for visit in filter(None, (find_visit(results, id) for id in ids)):
            names = (Path(frame.file.path).stem for frame in frames_of(results, visit) if frame.file)
            labels = {truths[int(name.removeprefix("IMG_"))] for name in names} - {EMPTY} or {EMPTY}
            said.append(NewReview(visit.id, dict.fromkeys(sorted(labels))))
    submit(folder, AddReviews(said, new_species=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("work", type=Path)
    given, options = parser.parse_known_args()
    logging.disable(logging.WARNING)
    with given.labels.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    counts: Counter[tuple[str, str]] = Counter()
    for domain in sorted({row["domain"] for row in rows}):
        source, target = ([row for row in rows if (row["domain"] == domain) == wanted] for wanted in (False, True))
        home, truths = given.work / domain, [row["label"] for row in target]
        if not (home / "results/predictions.csv").exists():
            classify(
                shlex.join([sys.executable, "-m", "t3a_cli"]),
                source,
                target,
                given.labels.resolve().parent,
                home,
                options,
            )
        found = {}
        with tempfile.TemporaryDirectory() as scratch:
            for at, (way, (order, afresh)) in enumerate(WAYS.items()):
                folder = Path(shutil.copytree(home / "results", Path(scratch, str(at))))
                ids, done = waiting(folder, order), 0
                found["None, with `--unreviewed keep`"] = 0, presences(folder, "keep")
                for name, share in {"A third": 1 / 3, "A half": 1 / 2}.items():
                    for place in range(done, done := round(share * len(ids))):
                        review(folder, [waiting(folder, order)[0] if afresh else ids[place]], truths)
                    found[f"{name}, by {way}"] = done, presences(folder)
            review(folder, waiting(folder, "worth"), truths)
            found["All"] = len(ids), (true := presences(folder))
        for name, (done, cells) in found.items():
            counts.update(
                {(name, "visits"): done, (name, "true"): len(cells & true), (name, "false"): len(cells - true)}
            )

    print("| Reviewed | Visits | True presences found | False presences |\n|---|--:|--:|--:|")
    for name in found:
        share = counts[name, "true"] / counts["All", "true"]
        print(f"| {name} | {counts[name, 'visits']} | {counts[name, 'true']} ({share:.0%}) | {counts[name, 'false']} |")


if __name__ == "__main__":
    main()
