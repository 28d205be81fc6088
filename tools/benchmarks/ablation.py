"""The ablation of docs/adaptation.md: what the guarded adjuster gains on each set, whole and less each of its parts.

    python -m benchmarks.ablation [--sites LABELS.csv WORK]... [--features FOLDER]

WORK is as `benchmarks.field` leaves it, and FOLDER as for `adaptation_tables`. Only stored features are read.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.adaptation_tables import load
from benchmarks.field.folds import find_folds
from benchmarks.field.methods import player
from t3a.adjusters import GuardedT3A, Head
from t3a.adjusters.constants import Constants
from t3a.adjusters.history import History


class Stream(NamedTuple):
    head: Head
    features: np.ndarray
    labels: np.ndarray  # -1 for a class that the head lacks
    times: np.ndarray | None = None


class NoShift(GuardedT3A):
    def _learn(self, *given: Any) -> History:
        history = super()._learn(*given)
        return history._replace(shift=np.zeros_like(history.shift))


class AlwaysCoherent(GuardedT3A):
    def _learn(self, *given: Any) -> History:
        return super()._learn(*given)._replace(coherence=1.0)


class EmptyUnguarded(GuardedT3A):
    def _start(self) -> None:
        super()._start()
        self._empty = None


def changed(**constants: Any) -> type[GuardedT3A]:
    return type("Changed", (GuardedT3A,), {"constants": replace(Constants(), **constants)})


VARIANTS: dict[str, type[GuardedT3A]] = {
    "All parts": GuardedT3A,
    "No templates": changed(template_weight=0),
    "No neighbours": changed(neighbour_weight=0),
    "No class mix": changed(mix_weight=0),
    "No visit": changed(visit_weight=0),
    "No shift in the templates": NoShift,
    "No shift in the logits": changed(bias_weight=0),
    "Repeats teach": changed(repeat=1e-9),
    "Visits without coherence": AlwaysCoherent,
    "No guard on empty": EmptyUnguarded,
}


def site_streams(labels: Path, work: Path) -> Iterator[Stream]:
    for fold in find_folds(labels, work):
        played, truth = player(fold, "cpu"), fold.read("labels")
        for rows in fold.cameras():
            yield Stream(played.exported[0], played.features[rows], truth[rows], played.times[rows])


def recorded_sets(folder: Path) -> Iterator[tuple[str, list[Stream]]]:
    for own in sorted({path.parent for path in folder.glob("*/*.npz")}):
        folds = [load(path) for path in sorted(own.glob("*.npz"))]
        yield own.name, [Stream(fold.head, fold.features, fold.labels) for fold in folds]
        if own.name == "pacs-frozen":  # its folds share a featurizer, so the last head has learned the others' domains
            yield "no shift", [Stream(folds[-1].head, fold.features, fold.labels) for fold in folds[:-1]]


def accuracy(streams: list[Stream], kind: type[GuardedT3A] | None) -> float:
    right = []
    for head, features, labels, times in streams:
        logits = kind(head).step(features, times) if kind else head.logits(features)
        right += (logits.argmax(1) == labels)[labels >= 0].tolist()
    return 100 * float(np.mean(right))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sites", nargs=2, type=Path, action="append", default=[], metavar=("LABELS", "WORK"))
    parser.add_argument("--features", type=Path)
    given = parser.parse_args()
    sets = {"/".join(work.parts[-2:]): list(site_streams(labels, work)) for labels, work in given.sites}
    sets |= dict(recorded_sets(given.features)) if given.features else {}
    plain = {name: accuracy(streams, None) for name, streams in sets.items()}
    print(f"| | {' | '.join(sets)} |\n|---|{'--:|' * len(sets)}")
    print(f"| Plain head | {' | '.join(f'{one:.1f}' for one in plain.values())} |")
    for title, kind in VARIANTS.items():
        gains = (f"{accuracy(streams, kind) - plain[name]:+.1f}" for name, streams in sets.items())
        print(f"| {title} | {' | '.join(gains)} |", flush=True)


if __name__ == "__main__":
    main()
