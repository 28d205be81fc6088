"""False alarms and delays of the flags for a camera that is moved, blocked, fogged or dark, on real cameras.

    python -m benchmarks.condition DATA [--alarms]

DATA holds camera-trap, night-sites and roads. It needs no model. The roads have no times, so their frames are given one
every hour and, once a fault has begun, every minute, as a live camera's would be judged. Faults are drawn onto real
frames; for "moved", the view is also swapped for another camera's.
"""

import argparse
import csv
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image, ImageFilter

from t3a.engine.cameras.view_monitor import PAUSE, Condition
from t3a.media.view_signature import BANNER, SIZE, glance_of
from t3a.store.faults import Change

SETS = {"camera-trap": "labels-timed.csv", "night-sites": "labels.csv", "roads": "labels.csv"}
HELD_OUT = ("3", "4")  # folds that had no part in choosing the constants
BEFORE = 10  # judged frames before a camera's first trial, which also waits for its second day
AFTER = 12  # judged frames with the fault, or twice as many of a live camera; the next trial begins after them
MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
START = datetime(2024, 1, 1)
WEEK = datetime(2016, 4, 2)  # one in which the trap fired often, by day and by night
Frame = tuple[datetime, np.ndarray]
Group = dict[str, list[Frame]]  # by camera
Trial = tuple[dict[str, bytes], list[Frame], list[Frame]]  # a camera's state, its next frames, and another camera's
Fault = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of a glance, and one of another camera


def cameras(data: Path) -> dict[str, Group]:
    """Return, by group and camera, the frames in order of time."""
    groups: dict[str, Group] = defaultdict(lambda: defaultdict(list))
    for name, table in SETS.items():
        with (data / name / table).open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                group = name + ", held out" * (row.get("fold") in HELD_OUT)
                frames = groups[group][row["domain"] if "fold" in row else name]
                when = (
                    datetime.fromisoformat(row["time"]) if "time" in row else START + len(frames) * timedelta(hours=1)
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


def trials(group: Group, spare: list[Frame], *, live: bool) -> Iterator[Trial]:
    after = 2 * AFTER if live else AFTER
    long = [frames for frames in map(judged, group.values()) if len(frames) >= BEFORE + after]
    for frames, others in zip(long, [*long[1:], long[0]] if len(long) > 1 else [spare], strict=True):
        condition, done = Condition(), 0
        for at in range(BEFORE, len(frames) - after + 1, after):
            list(flags(condition, frames[done:at]))
            following, done = frames[at : at + after], at
            if live:
                following = [(frames[at][0] + n * MINUTE, glance) for n, (_, glance) in enumerate(following)]
            if frames[at][0] - frames[0][0] > DAY:
                yield condition.state(), following, others[-after:]


def detection(started: list[Trial], kind: str, fault: Fault, *, live: bool) -> str:
    hits = []
    for state, frames, others in started:
        for at, one in islice(flags(Condition(state), spoiled(frames, others, fault)), 1):
            delay = (frames[at][0] - frames[0][0]) / (MINUTE if live else DAY)
            hits.append((one.kind == kind, one.seq == 0, at + 1, delay))
    if not hits:
        return "0"
    named, dated, counts, delays = zip(*hits, strict=True)
    waited = f"{median(delays):.0f} min" if live else f"{median(counts):g} frames, {median(delays):.0f} d"
    return f"{len(hits)} ({sum(named)}, {sum(dated)}); {waited}"


def nights(trap: list[Frame], other: list[Frame]) -> None:
    """A live camera's first day and a half, made of one week of the trap's frames, with three kinds of night."""
    week = [(when.hour, glance) for when, glance in trap if WEEK <= when < WEEK + 7 * DAY]
    days, flashed = [one for hour, one in week if 8 <= hour < 18], [one for hour, one in week if not 5 <= hour < 21]
    kinds: dict[str, Callable[[int, float], np.ndarray]] = {
        "its own, by white flash": lambda n, light: flashed[n % len(flashed)],
        "another site's, in infrared": lambda n, light: other[n % 7][1],
        "unlit, after a dusk that halves the light every 3 minutes": lambda n, light: light * days[n % len(days)],
    }
    print("\n| Night | Starts | Alarms |\n|---|--:|--:|")
    for about, night in kinds.items():
        alarms, starts = 0, range(180, 1440, 360)
        for start in starts:
            lights = ((n, 2 ** ((360 - abs(n % 1440 - 720)) / 3)) for n in range(start, start + 2160))
            frames = (
                (START + n * MINUTE, days[n % len(days)] if light >= 1 else night(n, light)) for n, light in lights
            )
            alarms += len(list(flags(Condition(), ((when, one.astype(np.uint8)) for when, one in frames))))
        print(f"| {about} | {len(starts)} | {alarms} |")


def untouched(groups: dict[str, Group], *, listed: bool) -> None:
    print("| Cameras | | Frames judged | Camera days | Alarms |\n|---|--:|--:|--:|--:|")
    alarms, began, total = [], time.process_time(), 0
    for name, group in groups.items():
        found = [(camera, *flag) for camera, frames in group.items() for flag in flags(Condition(), frames)]
        total += (count := sum(len(judged(frames)) for frames in group.values()))
        days = "" if "roads" in name else f"{sum((one[-1][0] - one[0][0]) / DAY for one in group.values()):,.0f}"
        print(f"| {name} | {len(group)} | {count:,} | {days} | {len(found)} |")
        alarms += [f"{camera}: {one.kind} since {one.time}, frames {one.seq} to {at}" for camera, at, one in found]
    judging, picture = 1000 * (time.process_time() - began) / total, Image.new("RGB", (640, 360))
    glancing = timeit.timeit(lambda: glance_of(picture), timer=time.process_time, number=1000)
    print(f"\nEach frame takes {glancing:.2f} ms, and one that is judged {judging:.2f} ms more.")
    print(*alarms if listed else (), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--alarms", action="store_true", help="list those on the untouched cameras")
    given = parser.parse_args()
    groups = cameras(given.data)
    untouched(groups, listed=given.alarms)
    longest = max(groups["night-sites"].values(), key=len)
    spare = judged(longest)
    nights(judged(groups["camera-trap"]["camera-trap"]), spare)

    tried = [name for name in groups if "held out" in name or name == "camera-trap"]
    started = {name: list(trials(groups[name], spare, live="roads" in name)) for name in tried}
    print("\nTrials flagged (by the right name, dated to the frame); the median delay.\n")
    print("| Fault |", *(f"{name}: {len(some)} trials |" for name, some in started.items()))
    print("|---" * (1 + len(started)) + "|")
    for about, (kind, fault) in FAULTS.items():
        cells = (detection(some, kind, fault, live="roads" in name) for name, some in started.items())
        print(f"| {about} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
