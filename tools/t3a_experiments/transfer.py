"""Figure 1c: fine-tunes a part of the model on the target's labelled "out" split. This is a bound, not a method."""

from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from t3a.adjusters.tuning import PAPER_BATCH
from t3a.sources.evaluation.evaluate import UNKNOWN
from t3a_experiments.adaptation import Outcome
from t3a_experiments.features import read_features
from t3a_experiments.jobs import Fold, Transfer
from t3a_training.batches import plain_batches
from t3a_training.compute import Compute
from t3a_training.run_folder import load_run

HEAD_RATE = 0.1  # for SGD; the rest takes Adam at the rate that the run was trained with


def fine_tune(fold: Fold, task: Transfer, compute: Compute) -> dict[str, Any]:
    (images, arrays), run = read_features(fold), load_run(fold.run)
    labelled, target, network = images.held_out("paper", None), images.scored("paper", task.frames), run.network
    torch.manual_seed(run.config.seed)
    random, known = np.random.default_rng(run.config.seed), np.flatnonzero(labelled.labels != UNKNOWN)
    order = np.array(list(islice((at for _ in count() for at in random.permutation(known)), task.steps * PAPER_BATCH)))
    compute.place(network)
    tuned = {"head": network.classifier, "body": network.featurizer, "all": network}[task.part].requires_grad_().train()
    labels = torch.tensor(labelled.labels[order], device=compute.device).split(PAPER_BATCH)
    if task.part == "head":
        features = torch.tensor(arrays["features"], device=compute.device)
        optimizer: torch.optim.Optimizer = torch.optim.SGD(tuned.parameters(), HEAD_RATE)
        for rows, wanted in zip(labelled.rows[order].reshape(-1, PAPER_BATCH), labels, strict=True):
            compute.descend(functional.cross_entropy(tuned(features[rows]), wanted), optimizer)
        logits = tuned(features[target.rows]).detach().cpu()
    else:
        optimizer = torch.optim.Adam(tuned.parameters(), run.config.learning_rate)
        batches = plain_batches([labelled.samples[at] for at in order], run.backbone, compute.device, PAPER_BATCH)
        for batch, wanted in zip(batches, labels, strict=True):
            with compute.autocast():
                outputs = network(batch)
            compute.descend(functional.cross_entropy(outputs.float(), wanted), optimizer)
        logits = torch.cat(list(compute.outputs(network, target.samples, run.backbone)))
    outcome = Outcome.of(logits.numpy(), target, 0)
    return {"accuracy": outcome.accuracy, "entropy": outcome.entropy, "frames": outcome.frames}
