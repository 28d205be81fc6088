"""How near the counts of visits come to those from the true labels, and what the folder of blanks loses.

    python -m benchmarks.visits LABELS.csv WORK [--t3a COMMAND] [options of `t3a train`]

LABELS.csv has the columns file,label,domain,time, and JPEG files. Each domain is left out in turn: a model is
trained on the others, and is run on cards that hold that domain's pictures and times. Models and results stay in WORK,
so the same command resumes.
"""

import argparse
import csv
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from PIL import ExifTags, Image

GAP = 60
UNTIMED_GAP = 600.0  # seconds between frames that have no capture time
EMPTY = "empty"
COMMON = 10  # visits
BOX = ("x", "y", "width", "height")
Row = dict[str, str]


def read_rows(labels: Path) -> list[Row]:
    """Without a column `fold`, each domain is one."""
    with labels.open(encoding="utf-8-sig", newline="") as file:
        return [{"fold": row["domain"]} | row for row in csv.DictReader(file)]


def folds(rows: list[Row]) -> Iterator[tuple[str, list[Row], list[Row]]]:
    """Yield each fold's name, the rows of the others, and its own."""
    for fold in sorted({row["fold"] for row in rows}):
        yield fold, [row for row in rows if row["fold"] != fold], [row for row in rows if row["fold"] == fold]


def t3a(command: str, *arguments: object) -> str:
    return subprocess.check_output([*shlex.split(command), *map(str, arguments)], encoding="utf-8")


def with_time(jpeg: bytes, row: Row, number: int) -> bytes:
    """The picture's own bytes, with its time in an EXIF segment. Rows without a time stand ten minutes apart."""
    exif = Image.Exif()
    untimed = datetime(2020, 1, 1) + timedelta(seconds=number * UNTIMED_GAP)
    taken = datetime.fromisoformat(row["time"]) if row.get("time") else untimed
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
    segment = exif.tobytes()
    return b"\xff\xd8\xff\xe1" + (len(segment) + 2).to_bytes(2, "big") + segment + jpeg[2:]


def make_cards(rows: list[Row], images: Path, cards: Path) -> None:
    for number, row in enumerate(rows):
        path = cards / row["domain"] / f"IMG_{number:05}.JPG"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(with_time((images / row["file"]).read_bytes(), row, number))


def classify(command: str, source: list[Row], target: list[Row], images: Path, home: Path, options: list[str]) -> None:
    if not (home / "model").exists():
        home.mkdir(parents=True, exist_ok=True)
        with (home / "source.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(source[0]))
            writer.writeheader()
            writer.writerows(source)
        t3a(command, "train", home / "source.csv", "--image-root", images, "--out", home / "run", *options)
        t3a(command, "export", home / "run", "--out", home / "model")
    if not (home / "cards").exists():
        make_cards(target, images, home / "cards")
    t3a(command, "run", home / "model", home / "cards", "--out", home / "results")


def true_visits(rows: list[Row]) -> list[list[int]]:
    """Return each one's places among the rows."""
    times = [datetime.fromisoformat(row["time"]) for row in rows]
    visits: list[list[int]] = []
    for at in sorted(range(len(rows)), key=times.__getitem__):
        if not visits or (times[at] - times[visits[-1][-1]]).total_seconds() > GAP:
            visits.append([])
        visits[-1].append(at)
    return visits


def set_aside(command: str, results: Path) -> set[int]:
    with tempfile.TemporaryDirectory() as folder:
        t3a(command, "results", results, "--format", "links", "--out", folder)
        return {int(path.stem.removeprefix("IMG_")) for path in Path(folder, EMPTY).rglob("*.JPG")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--t3a", default=shlex.join([sys.executable, "-m", "t3a_cli"]))
    given, options = parser.parse_known_args()
    rows = read_rows(given.labels)
    truth: Counter[str] = Counter()
    counted: Counter[str] = Counter()
    blanks: Counter[str] = Counter()
    for domain in sorted({row["domain"] for row in rows}):
        source, target = ([row for row in rows if (row["domain"] == domain) == wanted] for wanted in (False, True))
        home = given.work / domain
        classify(given.t3a, source, target, given.labels.resolve().parent, home, options)
        table = t3a(given.t3a, "results", home / "results", "--format", "visits")
        counted.update(row["label"] for row in csv.DictReader(table.splitlines()))
        aside = set_aside(given.t3a, home / "results")
        for visit in true_visits(target):
            animals = [at for at in visit if target[at]["label"] != EMPTY]
            truth.update({target[at]["label"] for at in animals} or [EMPTY])
            blanks["with an animal"] += bool(animals)
            blanks["lost" if animals else "aside"] += aside.issuperset(animals or visit)
            blanks["animal frames"] += len(aside.intersection(animals))

    print("| Label | True visits | Counted | Difference |\n|---|--:|--:|--:|")
    for label, true in truth.most_common():
        difference = f"{counted[label] / true - 1:+.0%}" if true >= COMMON else ""
        print(f"| {label} | {true} | {counted[label]} | {difference} |")
    print(
        f"\n{EMPTY}/ holds {blanks['aside']} of the {truth[EMPTY]} empty visits, every picture of the animal in "
        f"{blanks['lost']} of the {blanks['with an animal']} others, and {blanks['animal frames']} pictures of animals."
    )


if __name__ == "__main__":
    main()
