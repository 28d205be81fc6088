"""The training loop: steps, validation, the choice of the best weights, and checkpoints that resume exactly."""

import logging
import math
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel

from t3a.base.errors import InputError
from t3a.base.progress import Progress
from t3a_training import run_folder
from t3a_training.algorithms import ALGORITHMS, Algorithm
from t3a_training.backbones import Network
from t3a_training.batches import training_batches
from t3a_training.compute import Compute
from t3a_training.config import Config
from t3a_training.run_folder import BEST, LAST, RESUME, Record
from t3a_training.scores import Score, class_weights, score
from t3a_training.sources import Sources

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
WARM_UP = 0.2  # of the steps


class _Position(BaseModel):
    """What a checkpoint holds beside its tensors."""

    step: int = 0  # the steps done
    losses: list[float] = []  # of each step since the last validation
    history: list[Score] = []
    scaler: dict[str, int | float] = {}


def rate_factor(config: Config, done: int) -> float:
    """The share of the full learning rate for the step after `done`: a linear rise, then half a cosine."""
    if config.schedule == "constant":
        return 1.0
    rise = math.ceil(WARM_UP * config.steps)
    if done < rise:
        return (done + 1) / rise
    return (1 + math.cos(math.pi * (done + 1 - rise) / (config.steps + 1 - rise))) / 2


def fine_tune(
    network: Network, sources: Sources, record: Record, folder: Path, compute: Compute, progress: Progress
) -> None:
    config = record.config
    algorithm = ALGORITHMS[config.algorithm](network, config, class_weights(sources, config.balance), compute)
    compute.place(algorithm)
    at = _Position()
    if (folder / RESUME).exists():
        at = _restore(algorithm, folder / RESUME)
        log.info("resuming after step %d of %d", at.step, config.steps)
    rates = [(group, group["lr"]) for optimizer in algorithm.optimizers for group in optimizer.param_groups]
    # The file's own score, and not the history's: a kill may have come between it and the checkpoint.
    best = run_folder.read_score(folder / BEST) if (folder / BEST).exists() else None
    due = time.monotonic() + CHECKPOINT_SECONDS
    progress("training", at.step, config.steps)
    for minibatch in training_batches(sources, config, record.backbone, compute.device, at.step):
        for group, rate in rates:
            group["lr"] = rate * rate_factor(config, at.step)
        torch.manual_seed(int(np.random.SeedSequence([config.seed, at.step]).generate_state(1)[0]))
        at.losses.append(algorithm.train().update(minibatch, at.step).item())
        at.step += 1
        if not math.isfinite(at.losses[-1]):
            raise InputError(
                f"training diverged at step {at.step}, with a learning rate of {config.learning_rate:g}; "
                "train again with a lower --learning-rate and another --out"
            )
        validating = at.step % config.validate_every == 0 or at.step == config.steps
        if validating:
            latest = _validate(network, sources, record, compute, at, progress)
            at.history, at.losses = [*at.history, latest], []
            if best is None or (latest.accuracy or 0) >= (best.accuracy or 0):
                best = latest
                run_folder.write_weights(folder / BEST, network, best)
        if at.step < config.steps and (validating or time.monotonic() >= due):
            began = time.monotonic()
            _checkpoint(algorithm, at, folder / RESUME)
            due = time.monotonic() + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))
        if validating:
            run_folder.write_metrics(folder, at.history)
        progress("training", at.step, config.steps)
    run_folder.write_weights(folder / LAST, network, at.history[-1])


def _validate(
    network: Network, sources: Sources, record: Record, compute: Compute, at: _Position, progress: Progress
) -> Score:
    samples, done = sources.validation, 0
    logits = torch.empty(len(samples), len(record.classes))
    # A network that looks at its whole batch must get one domain's images, and not one class's.
    size = record.config.batch_size if network.batch_dependent else None
    domains = defaultdict(list)
    for position in np.random.default_rng(0).permutation(len(samples)).tolist():
        domains[samples[position].domain].append(position)
    for positions in domains.values():
        waiting = iter(positions)
        for batch in compute.outputs(network, [samples[one] for one in positions], record.backbone, size):
            logits[list(islice(waiting, len(batch)))] = batch
            done += len(batch)
            if at.step == record.config.steps:  # earlier ones count towards the training stage's time left
                progress("validating", done, len(samples))
    latest = score(sources, logits, step=at.step, loss=float(np.mean(at.losses)))
    accuracy = "" if latest.accuracy is None else f", validation accuracy {latest.accuracy:.1%}"
    log.info("step %d of %d: loss %.3f%s", at.step, record.config.steps, latest.loss, accuracy)
    return latest


def _checkpoint(algorithm: Algorithm, at: _Position, path: Path) -> None:
    tensors = {f"weights/{name}": tensor for name, tensor in algorithm.state_dict().items()}
    for index, optimizer in enumerate(algorithm.optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{index}/{parameter}/{name}": tensor for name, tensor in state.items()}
    at.scaler = algorithm.compute.scaler.state_dict()
    run_folder.write_tensors(path, tensors, at.model_dump_json())


def _restore(algorithm: Algorithm, path: Path) -> _Position:
    tensors, notes = run_folder.read_tensors(path)
    at = _Position.model_validate_json(notes)

    def under(prefix: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    run_folder.load_weights(algorithm, under("weights/"), path)
    for index, optimizer in enumerate(algorithm.optimizers):
        stored = optimizer.state_dict()
        for key, tensor in under(f"optimizer{index}/").items():
            parameter, name = key.split("/")
            stored["state"].setdefault(int(parameter), {})[name] = tensor
        optimizer.load_state_dict(stored)
    if at.scaler:  # empty unless the run began in fp16
        algorithm.compute.scaler.load_state_dict(at.scaler)
    return at
