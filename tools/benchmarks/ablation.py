"""What the guarded adjuster gains on each set, what each of its parts earns, and how T3A and StatA compare.

    python -m benchmarks.ablation [--sites LABELS.csv WORK]... [--features FOLDER] [--only TABLE...]

--sites reads a WORK that `benchmarks.sites` has left. FOLDER is as for `adaptation_tables`.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.adaptation_tables import load
from benchmarks.field.scores import ENOUGH_FRAMES
from benchmarks.stata import stata
from benchmarks.stored_runs import Stream, cameras_of
from benchmarks.visits import UNTIMED_GAP
from t3a.adjusters import T3A, GuardedT3A
from t3a.adjusters.constants import Constants
from t3a.sources.evaluation.evaluate import replay

LONGEST, ONE_CLASS, HISTORY = 1000, 130, 200  # frames of a recorded stream, of one of a single class, before newcomers


Method = Callable[[Stream], np.ndarray]  # gives logits (n, classes)
Sets = dict[str, list[Stream]]


class VisitAlone(GuardedT3A):
    def _trust(self, point: np.ndarray) -> float:
        return 0.0


class NoVisit(GuardedT3A):
    def _step_at(self, *given: Any) -> np.ndarray:
        self._end_visit()
        return super()._step_at(*given)


class EmptyUnguarded(GuardedT3A):
    def _start(self) -> None:
        super()._start()
        self._empty = None


def guarded(kind: type[GuardedT3A] = GuardedT3A, **constants: Any) -> Method:
    changed = type("Changed", (kind,), {"constants": replace(Constants(), **constants)})
    return lambda stream: changed(stream.head).step(stream.features, stream.times)


def plain(stream: Stream) -> np.ndarray:
    return stream.head.logits(stream.features)


def by_stata(temperature: float, stream: Stream) -> np.ndarray:
    return stata(stream.head, stream.features, temperature)


STATA = {"StatA": 50, "StatA, sharper": 10}  # temperatures: the authors', and one that suits PACS
PARTS: dict[str, Method] = {
    "All parts": guarded(),
    "The visit alone": guarded(VisitAlone),
    "Templates alone": guarded(NoVisit),
    "Trust without the sign of a shift": guarded(shift=1e-9),
    "Trust without the signs of other classes": guarded(variety=1e-9, others=1e-9),
    "Visits even where frames are not alike": guarded(coherence=1e-9),
    "No guard on empty": guarded(EmptyUnguarded),
}
RIVALS: dict[str, Method] = {
    "Templates alone": guarded(NoVisit),
    **{title: partial(by_stata, temperature) for title, temperature in STATA.items()},
    "T3A": lambda stream: replay(T3A(stream.head), stream.features, stream.labels),
}


def recorded_sets(folder: Path) -> Iterator[tuple[str, list[Stream]]]:
    alone = []
    for own in sorted({path.parent for path in folder.glob("*/*.npz")}):
        folds = [load(path) for path in sorted(own.glob("*.npz"))]
        streams = [Stream(fold.head, fold.features[:LONGEST], fold.labels[:LONGEST]) for fold in folds]
        yield own.name, streams
        if own.name == "pacs-frozen":  # its folds share a featurizer, so the last head has learned the others' domains
            yield "no shift", [stream._replace(head=folds[-1].head) for stream in streams[:-1]]
        for fold in folds if own.name.startswith("pacs") else ():
            for rows in (np.flatnonzero(fold.labels == label)[:ONE_CLASS] for label in np.unique(fold.labels)):
                alone += [Stream(fold.head, fold.features[rows], fold.labels[rows], UNTIMED_GAP * np.arange(len(rows)))]
    yield "one class", alone


def hits(streams: list[Stream], logits: list[np.ndarray]) -> list[np.ndarray]:
    pairs = zip(streams, logits, strict=True)
    return [100.0 * (one.argmax(1) == stream.labels)[stream.labels >= 0] for stream, one in pairs]


def gain(streams: list[Stream], logits: list[np.ndarray]) -> tuple[float, float]:
    """Points over the plain head: on all frames, and on the worst camera that has enough."""
    changes = [
        new - old for new, old in zip(hits(streams, logits), hits(streams, list(map(plain, streams))), strict=True)
    ]
    cameras = [one.mean() for one in changes if len(one) >= ENOUGH_FRAMES]
    return float(np.concatenate(changes).mean()), min(cameras, default=math.nan)


def newcomers(streams: list[Stream], method: str) -> float:
    """Points over the plain head on half of the classes, after frames of the other half alone."""
    changes, rng = [], np.random.default_rng(0)
    for head, features, labels, _ in (stream for stream in streams if len(stream.labels) >= ENOUGH_FRAMES):
        order = rng.permutation(np.flatnonzero(labels >= 0))
        for late in np.array_split(rng.permutation([one for one in np.unique(labels[order]) if one != head.empty]), 2):
            new = np.isin(labels[order], late)
            past, coming = order[~new][:HISTORY], order[new][:HISTORY]
            if len(past) < ENOUGH_FRAMES / 2 or not len(coming):
                continue
            if method in STATA:
                logits = stata(head, features[np.r_[past, coming]], STATA[method], len(past))[len(past) :]
            else:
                (adjuster := (T3A if method == "T3A" else GuardedT3A)(head)).step(features[past])
                logits = adjuster.predict(features[coming])
            changes += hits([stream := Stream(head, features[coming], labels[coming])], [logits])
            changes[-1] -= hits([stream], [plain(stream)])[0]
    return float(np.concatenate(changes).mean()) if changes else math.nan


def gains(sets: Sets, methods: dict[str, Method]) -> Iterator[list[str]]:
    yield ["Gain (worst camera)", *sets]
    for title, method in methods.items():
        yield [title, *("{:+.1f} ({:+.0f})".format(*gain(one, list(map(method, one)))) for one in sets.values())]


def rivals(sets: Sets) -> Iterator[list[str]]:
    yield from gains(sets, RIVALS)
    for title in RIVALS:
        yield [f"{title}, newcomers", *(f"{newcomers(streams, title):+.1f}" for streams in sets.values())]


def main() -> None:
    tables = {"parts": lambda sets: gains(sets, PARTS), "rivals": rivals}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sites", nargs=2, type=Path, action="append", default=[])
    parser.add_argument("--features", type=Path)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    given = parser.parse_args()
    sets = {work.name: [one.stream for one in cameras_of(labels, work)] for labels, work in given.sites}
    sets |= dict(recorded_sets(given.features)) if given.features else {}
    for title in given.only:
        for cells in tables[title](sets):
            print(f"| {' | '.join(cells)} |", flush=True)
        print()


if __name__ == "__main__":
    main()
