"""Replays a camera trap's real visits as a stream, between stretches of its empty frames, and scores the messages.

    python -m benchmarks.announcing MODEL LABELS.csv --domains quarter1,quarter3 [--answers FILE.json]

LABELS.csv has the columns file,label,domain,time. Name domains that the model was not trained on. A stay is a true
visit with an animal, from its first such frame to its last. Before each come a minute of the empty frames that are
nearest in time. Frames are a second apart, and go through the cameras and the outbox of `t3a watch`, at its defaults.
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime, timedelta, timezone
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.visits import EMPTY, Row, true_visits
from t3a.domain.visits import VisitRules
from t3a.engine.cameras import Live
from t3a.engine.cameras.announcer import Wanted
from t3a.engine.observer import Observation
from t3a.engine.pipeline import Pipeline
from t3a.model import Model
from t3a.store.outbox import STDOUT

BETWEEN = 60  # empty frames
NEAREST = 20  # different ones among them
SOON = 2  # frames
START = datetime(2026, 5, 1, tzinfo=timezone.utc)

Step = dict[str, Any]  # a frame's truth, its stay's number or None, its answer, and the messages that it brought


def script(rows: list[Row]) -> list[tuple[Row, int | None]]:
    """Return the frames in order, each with the number of its stay."""
    visits = [[rows[at] for at in visit] for visit in true_visits(rows)]
    empties = [row for visit in visits if all(row["label"] == EMPTY for row in visit) for row in visit]
    frames: list[tuple[Row, int | None]] = []
    for number, visit in enumerate(visits):
        if animals := [at for at, row in enumerate(visit) if row["label"] != EMPTY]:
            then = datetime.fromisoformat(visit[0]["time"])
            near = sorted(empties, key=lambda row: abs(datetime.fromisoformat(row["time"]) - then))[:NEAREST]
            frames += [(row, None) for row in islice(cycle(sorted(near, key=lambda row: row["time"])), BETWEEN)]
            frames += [(row, number) for row in visit[animals[0] : animals[-1] + 1]]
    return frames + frames[:BETWEEN]


def replay(
    model: Model, frames: Sequence[tuple[Row, int | None]], seen: Sequence[Observation], lasting: int
) -> list[Step]:
    steps = []
    with tempfile.TemporaryDirectory() as folder, Pipeline(model, Path(folder), live=Live([STDOUT])) as pipeline:
        cameras, outbox = pipeline.cameras, pipeline.cameras.outbox
        assert outbox
        cameras.open("gate", None, visits=asdict(VisitRules(lasting=lasting, continuous=True)))
        cameras.announce("gate", Wanted())
        for second, ((row, stay), one) in enumerate(zip(frames, seen, strict=True)):
            ((answer, _),) = cameras.answer("gate", [replace(one, time=START + timedelta(seconds=second))])
            messages = []
            while outbox.waiting()[STDOUT]:
                cameras.commit()
                if message := outbox.next(STDOUT, 0):
                    messages.append(json.loads(message.event))
                    outbox.delivered(STDOUT, message)
            told = {"label": answer.label, "confidence": answer.confidence, "uncertain": answer.uncertain}
            steps.append({"truth": row["label"], "stay": stay, **told, "messages": messages})
    return steps


def score(steps: Sequence[Step]) -> dict[str, str]:
    """A start belongs to a stay if it comes during it, or up to SOON frames later. Any other is a false alert."""
    places: dict[int, list[int]] = {}
    for at, step in enumerate(steps):
        if step["stay"] is not None:
            places.setdefault(step["stay"], []).append(at)
    starts = [
        (at, message)
        for at, step in enumerate(steps)
        for message in step["messages"]
        if message["type"] == "start" and message["label"] != EMPTY
    ]
    sure = soon = announced = own = named = 0
    for stay in places.values():
        its = [(at, message) for at, message in starts if stay[0] <= at <= stay[-1] + SOON]
        own, announced = own + len(its), announced + bool(its)
        named += bool({message["label"] for _, message in its} & {steps[at]["truth"] for at in stay})
        if found := [at for at in stay if steps[at]["label"] != EMPTY and not steps[at]["uncertain"]]:
            sure, soon = sure + 1, soon + any(at <= found[0] + SOON for at, _ in its)
    hours = sum(step["stay"] is None for step in steps) / 3600
    return {
        "Stays with a sure frame, announced within two frames of it": f"{soon} of {sure} ({soon / max(sure, 1):.1%})",
        "All stays announced": f"{announced} of {len(places)} ({announced / len(places):.1%})",
        "Stays with a start that names the right species": f"{named} ({named / len(places):.1%})",
        "Starts for each announced stay": f"{own / max(announced, 1):.2f}",
        "False alerts in an hour of empty frames": f"{(len(starts) - own) / hours:.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--domains", required=True, type=lambda text: text.split(","))
    parser.add_argument("--lasting", type=int, nargs="+", default=[VisitRules.lasting])
    parser.add_argument("--answers", type=Path, help="write each frame's answer, to put through another rule")
    given = parser.parse_args()
    with given.labels.open(encoding="utf-8-sig", newline="") as file:
        frames = script([row for row in csv.DictReader(file) if row["domain"] in given.domains])
    with Pipeline(model := Model.open(given.model)) as pipeline:
        observe = cache(pipeline.observer.observe)
        seen = [observe(given.labels.parent / row["file"]) for row, _ in frames]
    for lasting in given.lasting:
        steps = replay(model, frames, seen, lasting)
        print(f"\n| `lasting = {lasting}`, {len(steps):,} frames | |\n|---|--:|")
        print("\n".join(f"| {name} | {figure} |" for name, figure in score(steps).items()), flush=True)
    if given.answers:
        given.answers.write_text(json.dumps(steps))


if __name__ == "__main__":
    main()
