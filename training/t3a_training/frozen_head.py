"""`--freeze-backbone`: each image passes the backbone once, and the head is a logistic regression on its features."""

import logging
import math
from pathlib import Path

import torch
from torch.nn import functional

from t3a.errors import InputError
from t3a.progress import Progress
from t3a_training import run_folder
from t3a_training.backbones import Network
from t3a_training.compute import Compute
from t3a_training.run_folder import BEST, FEATURES, LAST, Record
from t3a_training.scores import class_weights, score
from t3a_training.sources import Sources

log = logging.getLogger(__name__)

CHUNK = 512  # images whose features are saved together: the most that a kill loses
PENALTIES = (100.0, 10.0, 1.0, 0.1)  # on the squared weights, against the loss summed over images; strongest first
UNTUNED_PENALTY = 10.0


def fit_frozen(
    network: Network, sources: Sources, record: Record, folder: Path, compute: Compute, progress: Progress
) -> None:
    compute.place(network)
    features = _features(network, sources, record, folder / FEATURES, compute, progress)
    if not features.isfinite().all():
        raise InputError(
            f"{record.backbone.name} gives features that are not finite on {compute}; try another backbone"
        )
    labels, held_out = torch.tensor(sources.labels(sources.samples)), torch.tensor(sources.held_out)
    weights = class_weights(sources, record.config.balance)
    weight, bias = fit_head(features, labels, held_out, weights, record.config.steps, progress)
    network.classifier.load_state_dict({"weight": weight, "bias": bias})
    logits = functional.linear(features, weight, bias)
    loss = functional.cross_entropy(logits[~held_out], labels[~held_out], weights).item()
    result = score(sources, logits[held_out], step=record.config.steps, loss=loss)
    run_folder.write_weights(folder / BEST, network, result)
    run_folder.write_metrics(folder, [result])
    run_folder.write_weights(folder / LAST, network, result)


def fit_head(
    features: torch.Tensor,
    labels: torch.Tensor,
    held_out: torch.Tensor,
    weights: torch.Tensor,
    iterations: int,
    progress: Progress,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Fit a weight (classes, d) and a bias on the rows not `held_out`. The others' weighted loss picks the penalty."""
    rows, wanted = features[~held_out], labels[~held_out]
    # One scale for all features, so that the penalties suit any backbone and its geometry is kept.
    centre = rows.mean(0)
    scale = float(rows.sub_(centre).std()) or 1.0
    rows /= scale
    weight = torch.zeros(len(weights), features.shape[1], requires_grad=True)
    bias = torch.zeros(len(weights), requires_grad=True)
    penalties = PENALTIES if held_out.any() else (UNTUNED_PENALTY,)
    fits: list[tuple[float, tuple[torch.Tensor, torch.Tensor]]] = []
    for penalty in penalties:
        progress("fitting the head", len(fits), len(penalties))
        optimizer = torch.optim.LBFGS(
            [weight, bias], max_iter=iterations, history_size=20, line_search_fn="strong_wolfe"
        )

        def objective(optimizer: torch.optim.LBFGS = optimizer, penalty: float = penalty) -> torch.Tensor:
            optimizer.zero_grad()
            loss = functional.cross_entropy(functional.linear(rows, weight, bias), wanted, weights)
            loss = loss + penalty / (2 * len(rows)) * weight.square().sum()
            loss.backward()
            return loss

        optimizer.step(objective)
        unscaled = weight.detach() / scale
        head = unscaled, bias.detach() - unscaled @ centre
        loss = functional.cross_entropy(functional.linear(features[held_out], *head), labels[held_out], weights)
        fits.append((loss.nan_to_num(math.inf).item(), head))
    progress("fitting the head", len(fits), len(penalties))
    return min(fits, key=lambda fit: fit[0])[1]


def _features(
    network: Network, sources: Sources, record: Record, cache: Path, compute: Compute, progress: Progress
) -> torch.Tensor:
    cache.mkdir(exist_ok=True)
    total = len(sources.samples)
    features = torch.empty(total, record.backbone.features)
    done = 0
    while done < total and (path := cache / f"{done}.safetensors").exists():
        chunk = run_folder.read_tensors(path)[0]["features"]
        features[done : done + len(chunk)] = chunk
        done += len(chunk)
    if done:
        log.info("resuming after %d of %d images", done, total)
    saved = done
    progress("computing features", done, total)
    for batch in compute.outputs(network.featurizer, sources.samples[done:], record.backbone):
        features[done : done + len(batch)] = batch
        done += len(batch)
        if done - saved >= CHUNK or done == total:
            run_folder.write_tensors(cache / f"{saved}.safetensors", {"features": features[saved:done]})
            saved = done
        progress("computing features", done, total)
    return features
