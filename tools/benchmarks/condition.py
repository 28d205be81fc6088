"""False alarms and delays of the flags for a camera that is moved, blocked, fogged or dark, on real cameras.

    python -m benchmarks.condition DATA [--alarms]

DATA holds camera-trap, night-sites and roads. It needs no model. The roads have no times, so their frames are given one
every half hour. Faults are drawn onto real frames; for "moved", the view is also swapped for another camera's.
"""

import argparse
import csv
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from t3a.cameras.condition import PAUSE, Condition
from t3a.media.glance import BANNER, SIZE, glance_of
from t3a.store.faults import Change

SETS = {"camera-trap": "labels-timed.csv", "night-sites": "labels.csv", "roads": "labels.csv"}
HELD_OUT = ("3", "4")  # folds that had no part in choosing the constants
BEFORE, AFTER, EVERY = 10, 12, 25  # judged frames before a fault, with it, and between the trials of one camera
START = datetime(2024, 1, 1)
Frame = tuple[datetime, np.ndarray]
Fault = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of a glance, and one of another camera


def cameras(data: Path) -> dict[str, dict[str, list[Frame]]]:
    """Return, by group and camera, the frames in order of time."""
    groups: dict[str, dict[str, list[Frame]]] = defaultdict(lambda: defaultdict(list))
    for name, table in SETS.items():
        with (data / name / table).open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                group = name + ", held out" * (row.get("fold") in HELD_OUT)
                frames = groups[group][row["domain"] if "fold" in row else name]
                when = (
                    datetime.fromisoformat(row["time"]) if "time" in row else START + len(frames) * timedelta(hours=0.5)
                )
                frames.append((when, glance_of(Image.open(data / name / row["file"]).convert("RGB"))))
    return {
        group: {name: sorted(frames, key=lambda frame: frame[0]) for name, frames in found.items()}
        for group, found in sorted(groups.items())
    }


def judged(frames: Iterable[Frame]) -> list[Frame]:
    kept: list[Frame] = []
    for frame in frames:
        if not kept or (frame[0] - kept[-1][0]).total_seconds() >= PAUSE:
            kept.append(frame)
    return kept


def flags(condition: Condition, frames: Iterable[Frame]) -> Iterator[tuple[int, Change]]:
    """Yield each fault that begins, with the number of the frame that raised it."""
    for number, (when, glance) in enumerate(frames):
        if condition.due(when):
            yield from ((number, one) for one in condition.see(glance, when, number) if one.seq is not None)


def blurred(glance: np.ndarray, radius: float) -> np.ndarray:
    return np.asarray(Image.fromarray(glance).filter(ImageFilter.GaussianBlur(radius)), float)


def covered(glance: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
    """Something close to the lens, and so out of focus."""
    return np.where(np.arange(SIZE[0])[:, None] < share * SIZE[0], blurred(other, 6), glance)


def fogged(glance: np.ndarray, veil: float) -> np.ndarray:
    return (1 - veil) * blurred(glance, 0.7) + veil * 1.3 * glance.mean()


def turned(glance: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
    by = round(share * SIZE[0])
    return np.hstack([glance[:, by:], other[:, :by]])


FAULTS: dict[str, tuple[str, Fault]] = {
    "another camera's view": ("moved", lambda glance, other: other),
    "turned by a tenth of its width": ("moved", lambda glance, other: turned(glance, other, 0.1)),
    "covered": ("blocked", lambda glance, other: covered(glance, other, 1)),
    "three quarters covered": ("blocked", lambda glance, other: covered(glance, other, 0.75)),
    "half covered": ("blocked", lambda glance, other: covered(glance, other, 0.5)),
    "blurred, under a veil of 70%": ("fogged", lambda glance, other: fogged(glance, 0.7)),
    "blurred, under a veil of 30%": ("fogged", lambda glance, other: fogged(glance, 0.3)),
    "3% of the light": ("dark", lambda glance, other: 0.03 * glance),
}


def spoiled(frames: list[Frame], others: list[Frame], fault: Fault) -> Iterator[Frame]:
    """The camera still prints its banner, and its sensor adds noise."""
    rng = np.random.default_rng(0)
    for (when, glance), (_, other) in zip(frames, cycle(others), strict=False):
        pixels, new = glance.copy(), fault(glance, other) + rng.normal(0, 0.3, (*glance.shape[:2], 1))
        pixels[BANNER // 2 : -BANNER // 2] = new.round().clip(0, 255)[BANNER // 2 : -BANNER // 2]
        yield when, pixels


def trials(
    group: dict[str, list[Frame]], spare: list[Frame]
) -> Iterator[tuple[dict[str, bytes], list[Frame], list[Frame]]]:
    """Yield a camera's state at some moment, its next frames, and those of another camera."""
    long = [frames for frames in map(judged, group.values()) if len(frames) >= BEFORE + AFTER]
    for frames, others in zip(long, [*long[1:], long[0]] if len(long) > 1 else [spare], strict=True):
        condition, done = Condition(), 0
        for at in range(BEFORE, len(frames) - AFTER + 1, EVERY):
            list(flags(condition, frames[done:at]))
            yield condition.state(), frames[at : at + AFTER], others[-AFTER:]
            done = at


def median(values: list[float]) -> str:
    return f"{statistics.median(values):.2g}" if values else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--alarms", action="store_true", help="list those on the untouched cameras")
    given = parser.parse_args()
    groups = cameras(given.data)

    print("| Untouched | Cameras | Frames judged | Camera days | Alarms |\n|---|--:|--:|--:|--:|")
    listed, seconds, count = [], 0.0, 0
    for name, group in groups.items():
        began = time.process_time()
        found = [(camera, *flag) for camera, frames in group.items() for flag in flags(Condition(), frames)]
        seconds += time.process_time() - began
        count += (frames_judged := sum(len(judged(frames)) for frames in group.values()))
        days = sum((frames[-1][0] - frames[0][0]) / timedelta(days=1) for frames in group.values())
        print(f"| {name} | {len(group)} | {frames_judged:,} | {days:,.0f} | {len(found)} |")
        listed += [f"{camera}: {one.kind} since {one.time}, frames {one.seq} to {at}" for camera, at, one in found]
    print(f"\nJudging a frame takes {1000 * seconds / count:.2f} ms.", *(listed if given.alarms else ()), sep="\n")

    spare = judged(max(groups["night-sites"].values(), key=len))
    for name, group in groups.items():
        started = list(trials(group, spare))
        print(f"\n| {name}: {len(started)} trials | Flagged | By its name | To the frame | Frames | Days |")
        print("|---|--:|--:|--:|--:|--:|")
        for about, (kind, fault) in FAULTS.items():
            hits = [
                (one.kind == kind, one.seq == 0, at + 1, (frames[at][0] - frames[0][0]) / timedelta(days=1))
                for state, frames, others in started
                if (first := next(flags(Condition(state), spoiled(frames, others, fault)), None))
                for at, one in [first]
            ]
            named, dated, delays, days = ([hit[column] for hit in hits] for column in range(4))
            print(f"| {about} | {len(hits)} | {sum(named)} | {sum(dated)} | {median(delays)} | {median(days)} |")


if __name__ == "__main__":
    main()
