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
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

from benchmarks.visits import EMPTY, classify
from t3a.domain.reviews import NewReview
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import AddReviews
from t3a.outputs.effort import Effort, Occasions
from t3a.outputs.formats import Options, write_format
from t3a.outputs.review_priority import Candidate, candidate_of, review_order
from t3a.store import Results
from t3a.store.visits import CameraVisits, find_visit, frames_of

WEEK = 7
Folders = dict[str, Path]  # by camera


class Weeks(Occasions):
    """The occasions of several results folders, as if they were one."""

    def __init__(self) -> None:
        self.by_camera: dict[str, Occasions] = {}

    def cell(self, camera: str, moment: datetime | None) -> tuple[str, int] | None:
        return self.by_camera[camera].cell(camera, moment)


def presences(folders: Folders, unreviewed: str = "drop") -> set[tuple[str, ...]]:
    found: set[tuple[str, ...]] = set()
    for camera, folder in folders.items():
        with Results.open(folder) as results:
            write_format(
                results, "detection-history", folder / "history.csv", Options(occasion=WEEK, unreviewed=unreviewed)
            )
        rows = csv.DictReader((folder / "history.csv").read_text(encoding="utf-8").splitlines())
        found.update((camera, row["Species"], week) for row in rows for week, cell in row.items() if cell == "1")
    return found


def waiting(folders: Folders, order: str) -> list[Candidate]:
    candidates, weeks = list[Candidate](), Weeks()
    for camera, folder in folders.items():
        with Results.open(folder) as results:
            candidates += (candidate_of(results, visit) for visit in CameraVisits(results, camera))
            weeks.by_camera[camera] = Occasions(Effort(results, None), WEEK)
    return [place.candidate for place in review_order(candidates, order, weeks)]


def review(folders: Folders, visits: list[Candidate], truths: dict[str, list[str]]) -> None:
    for one in visits:
        with Results.open(folders[one.camera]) as results:
            visit = find_visit(results, one.visit)
            assert visit
            names = [Path(frame.file.path).stem for frame in frames_of(results, visit) if frame.file]
        labels = {truths[one.camera][int(name.removeprefix("IMG_"))] for name in names} - {EMPTY} or {EMPTY}
        submit(folders[one.camera], AddReviews([NewReview(one.visit, dict.fromkeys(sorted(labels)))], new_species=True))


def part(visits: list[Candidate], share: float = 1 / 3) -> list[Candidate]:
    return visits[: int(share * len(visits))]


# Each yields the visits to review. It is asked for more only once the last have been reviewed.
WAYS: dict[str, Callable[[Folders], Iterable[list[Candidate]]]] = {
    "A third, from one list in the order `confirm`": lambda folders: [part(waiting(folders, "confirm"))],
    "The same, with a new list after each review": lambda folders: (
        waiting(folders, "confirm")[:1] for _ in part(waiting(folders, "confirm"))
    ),
    "A third of each station's own list": lambda folders: [
        part(waiting({one: folders[one]}, "confirm")) for one in folders
    ],
    "A third, in the order `worth`": lambda folders: [part(waiting(folders, "worth"))],
    "All": lambda folders: [waiting(folders, "worth")],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("work", type=Path)
    given, options = parser.parse_known_args()
    logging.disable(logging.WARNING)
    with given.labels.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    truths, command = {}, shlex.join([sys.executable, "-m", "t3a_cli"])
    for domain in sorted({row["domain"] for row in rows}):
        source, target = ([row for row in rows if (row["domain"] == domain) == wanted] for wanted in (False, True))
        truths[domain] = [row["label"] for row in target]
        if not (given.work / domain / "results/predictions.csv").exists():
            classify(command, source, target, given.labels.resolve().parent, given.work / domain, options)
    found = {}
    for name, way in WAYS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folders = {one: Path(shutil.copytree(given.work / one / "results", Path(scratch, one))) for one in truths}
            found["None, with `--unreviewed keep`"], done = (0, presences(folders, "keep")), 0
            for visits in way(folders):
                review(folders, visits, truths)
                done += len(visits)
            found[name] = done, presences(folders)

    true = found["All"][1]
    print("| Reviewed | Visits | True presences found | False presences |\n|---|--:|--:|--:|")
    for name, (done, cells) in found.items():
        print(f"| {name} | {done} | {len(cells & true)} ({len(cells & true) / len(true):.0%}) | {len(cells - true)} |")


if __name__ == "__main__":
    main()
