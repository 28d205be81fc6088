"""A sweep's records as rows of results: the choice of trials, means, standard errors and the t-test."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from t3a_experiments.jobs import Adaptation, Fold, Job, Transfer


class Row(NamedTuple):
    algorithm: str
    backbone: str
    method: str  # or, for Figure 1c, the part that was fine-tuned
    engine: str = "pytorch"
    stream: str = "paper"
    oracle: bool = False

    @property
    def plain(self) -> "Row":
        return self._replace(method="none", oracle=False)


class Place(NamedTuple):
    dataset: str
    target: str
    seed: int
    trial: int


@dataclass(frozen=True)
class Estimate:
    mean: float
    error: float | None  # None from one seed
    seeds: int


class Summary:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.unfinished = sum(not job.finished for job in jobs)
        self.titles: dict[str, str] = {}
        self.results: dict[Row, dict[Place, dict[str, Any]]] = {}  # of every trial; rows in the config's order
        self.targets: dict[str, dict[str, None]] = defaultdict(dict)  # by dataset
        self.seeds = list(dict.fromkeys(job.fold.options.seed for job in jobs))
        self.frames: int | None = None
        best: dict[tuple[str, str, str, str, int], tuple[float, int]] = {}
        for job in jobs:
            options, task, place = job.fold.options, job.task, _place(job.fold)
            self.targets[place.dataset][place.target] = None
            if job.kind == "train" and job.finished:
                key, score = (options.algorithm, options.backbone, *place[:3]), job.read()["validation_accuracy"] or 0
                best[key] = max(best.get(key, (-1.0, 0)), (score, -place.trial))
            if isinstance(task, Adaptation):
                row = Row(options.algorithm, options.backbone, task.method, task.engine, task.stream, task.oracle)
                self.titles[task.method], self.frames = job.title, task.frames
            elif isinstance(task, Transfer):
                row = Row(options.algorithm, options.backbone, task.part, "fine-tune")
            else:
                continue
            self.results.setdefault(row, {}).update({place: job.read()} if job.finished else {})
        self._trials = {key: -trial for key, (_, trial) in best.items()}

    def chosen(self, row: Row) -> dict[Place, dict[str, Any]]:
        """A row's results on the trials with the best source validation accuracy, which all methods share."""
        return {
            place: result
            for place, result in self.results.get(row, {}).items()
            if self._trials.get((row.algorithm, row.backbone, *place[:3])) == place.trial
        }

    def estimate(self, values: dict[Place, float], dataset: str, target: str | None = None) -> Estimate | None:
        """Over the seeds that have all the targets. The error is DomainBed's: the population's deviation over √n."""
        wanted = [target] if target else self.targets[dataset]
        by_seed = defaultdict(list)
        for place, value in values.items():
            if place.dataset == dataset and place.target in wanted:
                by_seed[place.seed].append(value)
        means = [np.mean(own) for own in by_seed.values() if len(own) == len(wanted)]
        if not means:
            return None
        return Estimate(
            float(np.mean(means)), np.std(means) / len(means) ** 0.5 if len(means) > 1 else None, len(means)
        )

    def values(self, row: Row, name: str = "accuracy") -> dict[Place, float]:
        return {place: result[name] for place, result in self.chosen(row).items()}

    def gains(self, row: Row, *, all_trials: bool = False) -> dict[Place, float]:
        """Accuracy less the plain head's, on the same models and frames."""
        own, plain = (self.results.get(one, {}) if all_trials else self.chosen(one) for one in (row, row.plain))
        return {place: result["accuracy"] - plain[place]["accuracy"] for place, result in own.items() if place in plain}


def _place(fold: Fold) -> Place:
    return Place(fold.dataset, str(fold.options.target), fold.options.seed, fold.trial)


def p_value(gains: Sequence[float]) -> float | None:
    """The one-sided paired t-test, that the mean gain is above zero. None where the gains do not vary."""
    if len(gains) < 2 or np.ptp(gains) < 1e-12:
        return None
    return float(stats.ttest_1samp(gains, 0, alternative="greater").pvalue)
