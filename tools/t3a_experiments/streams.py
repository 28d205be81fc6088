"""A fold's images, and the orders and batches in which a method meets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from t3a.data.labelled import Sample, read_labelled
from t3a.data.splits import paper_split
from t3a.sources.evaluation.evaluate import BATCHES, capture_times, choose_frames, class_indices
from t3a_experiments.jobs import Fold
from t3a_training import run_folder


@dataclass(frozen=True)
class Stream:
    samples: list[Sample]
    rows: np.ndarray  # their places in `Images.listed`, and so in the stored features
    labels: np.ndarray  # UNKNOWN for a class that the model lacks
    batch: int
    times: np.ndarray | None


class Images:
    """The target's images, then the sources' validation images."""

    def __init__(self, fold: Fold) -> None:
        record = run_folder.read_record(fold.run)
        if record is None:
            raise FileNotFoundError(f"{fold.run} is gone; delete {fold.folder} too, and the sweep trains it again")
        self.record, self.sources, self._seed = record, run_folder.read_split(fold.run), fold.options.seed
        self._all, self._target = read_labelled([fold.data]), fold.options.target
        self.target = [sample for sample in self._all if sample.domain == self._target]
        self.listed = [*self.target, *self.sources.validation]
        self.readable = np.ones(len(self.listed), bool)

    @cached_property
    def _rows(self) -> dict[Sample, int]:
        return {sample: row for row, sample in enumerate(self.listed)}

    def scored(self, kind: str, limit: int | None) -> Stream:
        """The target's "in" split, shuffled; or all of the target, in capture order."""
        protocol = "stream" if kind == "capture" else "paper"
        return self._stream(choose_frames(self._all, self._target, protocol=protocol, seed=self._seed), kind, limit)

    def held_out(self, kind: str, limit: int | None) -> Stream:
        """The target's "out" split. Only the oracle and Figure 1c may look at it."""
        index = sorted({sample.domain for sample in self._all}).index(self.target[0].domain)
        rows = paper_split(len(self.target), self._seed, index)[1]
        return self._arranged([self.target[row] for row in sorted(rows)], kind, limit)

    def validation(self, kind: str, limit: int | None) -> list[Stream]:
        """One for each source domain."""
        samples = self.sources.validation
        domains = sorted({sample.domain for sample in samples})
        return [self._arranged([one for one in samples if one.domain == name], kind, limit) for name in domains]

    def _arranged(self, samples: list[Sample], kind: str, limit: int | None) -> Stream:
        if kind == "capture":
            return self._stream(choose_frames(samples, None, seed=self._seed), kind, limit)
        order = np.random.RandomState(self._seed).permutation(len(samples))
        return self._stream([samples[at] for at in order], kind, limit)

    def _stream(self, ordered: Sequence[Sample], kind: str, limit: int | None) -> Stream:
        samples = [sample for sample in ordered if self.readable[self._rows[sample]]][:limit]
        return Stream(
            samples,
            np.array([self._rows[sample] for sample in samples]),
            class_indices(samples, self.record.classes),
            BATCHES["paper" if kind == "paper" else "stream"],
            capture_times(samples) if kind == "capture" else None,
        )
