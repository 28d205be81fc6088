"""Scores one test-time method on one fold's target, at the setting that source validation chooses."""

import copy
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import nn

from t3a.adjusters import Head, Tuning, make_adjuster
from t3a.adjusters.softmax import entropy
from t3a.base.errors import InputError
from t3a.model import Model
from t3a.sources.evaluation.evaluate import UNKNOWN, replay
from t3a_experiments.features import clock, read_features
from t3a_experiments.jobs import Adaptation, Job
from t3a_experiments.streams import Images, Stream
from t3a_training.algorithms import ALGORITHMS
from t3a_training.baselines import Source
from t3a_training.baselines.catalogue import GUARDED, load_method
from t3a_training.batches import plain_batches
from t3a_training.compute import Compute
from t3a_training.run_folder import load_run

Setting = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    accuracy: float
    entropy: float
    frames: int  # scored
    seconds_per_frame: float

    @classmethod
    def of(cls, logits: np.ndarray, stream: Stream, seconds: float) -> "Outcome":
        """A frame whose logits are not finite is wrong, and as unsure as can be."""
        known, finite = stream.labels != UNKNOWN, np.isfinite(logits).all(1)
        logits = np.where(finite[:, None], logits, 0)
        right = finite & (logits.argmax(1) == stream.labels)
        return cls(
            float(right[known].mean()), float(entropy(logits[known]).mean()), int(known.sum()), seconds / len(known)
        )


def adapt(job: Job, compute: Compute) -> dict[str, Any]:
    task = job.task
    assert isinstance(task, Adaptation) and job.needs is not None
    images, arrays = read_features(job.fold, task.precision)
    target, notes = images.scored(task.stream, task.frames), job.needs.read()
    chosen: dict[str, Any] = {}
    if task.engine == "runtime" or task.method == GUARDED:
        model = Model.open(job.fold.model(task.precision)) if task.precision else None
        head, tuning = (model.head, model.tuning) if model else (Head.from_arrays(arrays), Tuning())
        adjuster, start = make_adjuster(task.method, head, tuning), time.thread_time()
        logits = replay(
            adjuster, arrays["features"][target.rows], target.labels, times=target.times, batch=target.batch
        )
        outcome, head_only = Outcome.of(logits, target, time.thread_time() - start), True
        chosen["setting"] = {"supports": tuning.max_supports or "all"} if task.method == "t3a" else {}
    else:
        play, head_only = _player(job, task, images, arrays, compute)
        chosen = _choose(task, images, play)
        outcome = play(chosen["setting"], target)
    featurizing = notes["seconds_per_frame"][str(target.batch)] if head_only else 0
    timing = {"seconds_per_frame": outcome.seconds_per_frame + featurizing, "precision": notes.get("precision")}
    return vars(outcome) | timing | chosen


def _choose(task: Adaptation, images: Images, play: Callable[[Setting, Stream], Outcome]) -> dict[str, Any]:
    """The setting with the best mean accuracy, each domain a fresh stream. Of equals, the first."""
    settings = [dict(zip(task.grid, values, strict=True)) for values in product(*task.grid.values())]
    if len(settings) == 1 and task.method != "none":  # Figure 1a needs the plain model's entropy on the sources
        return {"setting": settings[0]}
    streams = (
        [images.held_out(task.stream, task.frames)] if task.oracle else images.validation(task.stream, task.frames)
    )
    if not streams:
        raise InputError("the run has no validation images, so no setting can be chosen; give it more images")
    tried: list[dict[str, Any]] = []
    for setting in settings:
        outcomes = [play(setting, stream) for stream in streams]
        means = {name: float(np.mean([getattr(one, name) for one in outcomes])) for name in ("accuracy", "entropy")}
        tried.append({"setting": setting, **means})
    return {"setting": max(tried, key=lambda one: one["accuracy"])["setting"], "tried": tried}


def _player(
    job: Job, task: Adaptation, images: Images, arrays: dict[str, np.ndarray], compute: Compute
) -> tuple[Callable[[Setting, Stream], Outcome], bool]:
    """A function that runs a fresh instance of the method over a stream, and whether it reads stored features."""
    assert job.home is not None
    kind, config, run = load_method(task.method, job.home), images.record.config, load_run(job.fold.run)
    whole = ALGORITHMS[config.algorithm].network_type.batch_dependent
    head_only, now = kind.head_only and not whole, clock(compute.device.type)
    compute.place(run.network)

    def play(setting: Setting, stream: Stream) -> Outcome:
        torch.manual_seed(config.seed)
        featurizer: nn.Module = run.featurizer if head_only or whole else copy.deepcopy(run.featurizer)
        source = Source(featurizer, copy.deepcopy(run.network.classifier), config.learning_rate, config.weight_decay)
        step = run.network if whole else kind(source, **setting).step
        batches: Iterable[torch.Tensor] = (
            torch.tensor(arrays["features"][stream.rows], device=compute.device).split(stream.batch)
            if head_only
            else plain_batches(stream.samples, run.backbone, compute.device, stream.batch)
        )
        parts, seconds = [], 0.0
        for batch in batches:
            start = now()
            logits = step(batch)
            seconds += now() - start
            if getattr(logits, "shape", None) != (len(batch), len(run.classes)):
                found = getattr(logits, "shape", type(logits).__name__)
                raise InputError(f"{task.method}.step returned {found}; expected logits {len(batch), len(run.classes)}")
            parts.append(logits.detach().float().cpu().numpy())
        return Outcome.of(np.concatenate(parts), stream, seconds)

    return play, head_only
