"""Plays a method over a camera's frames, one at a time. Each camera starts from the trained model."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.field.folds import Fold
from t3a.adjusters import ADJUSTERS, Head, Tuning, make_adjuster
from t3a_export.checkpoint import read_run
from t3a_export.roles import assign_roles
from t3a_export.source_sample import fit_head, stored_sample
from t3a_training.baselines import Source
from t3a_training.baselines.catalogue import METHODS
from t3a_training.batches import normalise
from t3a_training.run_folder import load_run

TIMED_FRAMES = 12

# Adam's learning rates. The papers' own are for batches of 32 or more. Where the network learns, a grid is too dear.
RATES: dict[str, tuple[float, ...]] = {
    "tent-full": (1e-4,),
    "tent-norm": (1e-4,),
    "tent-c": (1e-5, 1e-4, 1e-3, 1e-2),
    "shot-window": (1e-6,),
    "pl": (1e-6,),
    "pl-c": (1e-5, 1e-4, 1e-3, 1e-2),
}


GIVEN = "guarded-given-boxes"  # on the frames that have a box, with that in place of the model's own

Step = Callable[[int], np.ndarray]  # a row of the fold -> its probabilities (classes,)


@dataclass(frozen=True)
class Entry:
    method: str
    rate: float | None = None

    def __str__(self) -> str:
        return self.method if self.rate is None else f"{self.method}-{self.rate:g}"

    @property
    def head_only(self) -> bool:
        return self.rate is None or METHODS[self.method].head_only


def entries(method: str) -> list[Entry]:
    return [Entry(method, rate) for rate in RATES.get(method, [None])]


class Looks(nn.Module):
    """One frame's looks, in a batch for each size, -> their features side by side (1, d)."""

    def __init__(self, graph: nn.Module, width: int) -> None:
        super().__init__()
        self.graph, self.width = graph, width

    def forward(self, looks: list[torch.Tensor]) -> torch.Tensor:
        each = self.width // sum(map(len, looks))
        return torch.cat([self.graph(batch)[:, :each] for batch in looks]).reshape(1, -1)


class Player:
    def __init__(self, fold: Fold, device: str) -> None:
        self.fold, self.run, self.device = fold, load_run(fold.run), torch.device(device)
        self.features, self.times = fold.read("features"), fold.read("times")
        self.looks = [fold.read(name) for name in ("looks", "second_looks") if fold.has(name)]
        self.classifier = self.run.network.classifier.to(self.device)
        self.featurizer = Looks(self.run.featurizer, self.classifier.in_features)
        self.featurizer.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @cached_property
    def exported(self) -> tuple[Head, Tuning]:
        """What `t3a export` would give the adjusters."""
        network = read_run(self.fold.run)
        return fit_head(network, assign_roles(network.classes, {}), stored_sample(network))

    def play(self, entry: Entry) -> np.ndarray:
        """Probabilities (frames, classes)."""
        chances = np.full((len(self.times), len(self.run.classes)), np.nan, np.float32)
        for rows in self.fold.cameras(boxed=entry.method == GIVEN):
            chances[rows] = list(map(self._start(entry), rows.tolist()))
        return chances

    def seconds(self, entry: Entry) -> float:
        """The median for a frame, with the network in PyTorch for every method, and without decoding."""
        step, rows = self._start(entry), max(self.fold.cameras(boxed=entry.method == GIVEN), key=len)

        def timings() -> Iterator[float]:
            for row in rows[:TIMED_FRAMES].tolist():
                start = time.thread_time()
                if entry.head_only:
                    self.featurizer(self._images(row))
                step(row)
                yield time.thread_time() - start

        return float(np.median(list(timings())))

    def _images(self, row: int) -> list[torch.Tensor]:
        return [normalise(np.array(own[row]), self.run.backbone, self.device) for own in self.looks]

    def _start(self, entry: Entry) -> Step:
        if entry.rate is None:
            adjuster = make_adjuster(entry.method if entry.method in ADJUSTERS else "guarded", *self.exported)
            features = self.fold.read("given") if entry.method == GIVEN else self.features
            return lambda row: adjuster.probabilities(adjuster.step(features[[row]], self.times[[row]]))[0]
        kind = METHODS[entry.method]
        featurizer = self.featurizer if kind.head_only else copy.deepcopy(self.featurizer)
        setting = {name: values[0] for name, values in kind.grid.items()} | {"rate": 1, "steps": 1}
        method = kind(Source(featurizer, copy.deepcopy(self.classifier), entry.rate, 0), **setting)

        def step(row: int) -> np.ndarray:
            batch: Any = torch.tensor(self.features[[row]]) if kind.head_only else self._images(row)
            return method.step(batch).softmax(1)[0].cpu().numpy()

        return step


player = lru_cache(2)(Player)


def answer(fold: Fold, entry: Entry, device: str) -> None:
    fold.write(str(entry), player(fold, "cpu" if entry.head_only else device).play(entry))
