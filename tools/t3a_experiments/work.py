"""Runs one job, in a worker's process."""

import threading
import traceback
from typing import Any

from filelock import FileLock

from t3a.base.errors import T3AError
from t3a.data.labelled import read_labelled
from t3a_experiments.adaptation import adapt
from t3a_experiments.features import pytorch_features, runtime_features
from t3a_experiments.jobs import Adaptation, Job, Transfer
from t3a_experiments.transfer import fine_tune
from t3a_training.compute import Compute
from t3a_training.trainer import train

Failure = tuple[str, str]  # the message and the traceback

_ONE_AT_A_TIME = threading.Lock()  # a process has one random generator in torch, whatever threads its worker has


def work(job: Job, device: str) -> Failure | None:
    """The worker writes the record, so a job that ends after its sweep was stopped still counts."""
    try:
        job.path.parent.mkdir(parents=True, exist_ok=True)
        # Two sweeps may share a fold, and a scheduler may give a silent worker's job to another.
        with _ONE_AT_A_TIME, FileLock(job.path.with_name(f".{job.name}.lock")):
            if not job.finished:
                job.write(_result(job, device))
    except Exception as error:
        cause = str(error) if isinstance(error, T3AError) else f"{type(error).__name__}: {error}"
        return cause, traceback.format_exc()
    return None


def _result(job: Job, device: str) -> dict[str, Any]:
    fold, task = job.fold, job.task
    if job.kind == "train":
        score = train(read_labelled([fold.data]), fold.run, fold.options, device=device).score
        return {"validation_accuracy": score.accuracy, "step": score.step}
    if isinstance(task, str):
        return runtime_features(fold, task, device)
    compute = Compute(Compute.choose(device).device)  # only training takes mixed precision
    if isinstance(task, Adaptation):
        return adapt(job, compute)
    return fine_tune(fold, task, compute) if isinstance(task, Transfer) else pytorch_features(fold, compute)
