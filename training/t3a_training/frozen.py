"""A run on a frozen backbone: each look passes it once, and only the locator and the head learn."""

import logging
from pathlib import Path

import torch
from torch.nn import functional

from t3a.base.errors import InputError
from t3a.base.progress import Progress
from t3a_training import run_folder
from t3a_training.backbones import Network
from t3a_training.compute import Compute
from t3a_training.found_boxes import with_found_boxes
from t3a_training.frozen_head import Examples, Regression, choose_penalty
from t3a_training.left_out import plan_turns
from t3a_training.looking import SourceLooks, has_enough_boxes
from t3a_training.run_folder import BEST, FEATURES, LAST, Record
from t3a_training.scores import score
from t3a_training.sources import Sources

log = logging.getLogger(__name__)

CHUNK = 512  # images whose features are saved together: the most that a kill loses
GIVEN_SAY = 3.0  # a given box beside a located one, which may have missed
WHOLE_GAIN = 0.6  # of the first look beside the second: it is mostly the camera's background


def fit_frozen(
    network: Network, sources: Sources, record: Record, folder: Path, compute: Compute, progress: Progress
) -> None:
    compute.place(network)
    config, turns = record.config, plan_turns(sources, by_domain=record.config.protocol != "paper")
    unboxed, boxed = record.backbone.locator and not has_enough_boxes(sources), sources
    if unboxed and record.backbone.recipe and config.pretrained:
        boxed = with_found_boxes(sources, folder / FEATURES, compute, progress)
    looks = SourceLooks(network.featurizer, boxed, record, turns, compute, progress)
    examples = _examples(looks, sources, record, folder, progress)
    if not examples.features.isfinite().all():
        raise InputError(
            f"{record.backbone.name} gives features that are not finite on {compute}; try another backbone"
        )
    choice = choose_penalty(examples, turns, config.balance, progress)
    if unboxed and record.options.looks is None:
        once = record.model_copy(update={"backbone": record.backbone.looking_once()})
        plain = once.network(network.featurizer.get_submodule("body"))
        looks = SourceLooks(plain.featurizer, sources, once, turns, compute, progress)
        first = _examples(looks, sources, once, folder, progress)
        other = choose_penalty(first, turns, config.balance, progress)
        wins = choice.loss < other.loss and choice.accuracy > other.accuracy
        log.info(
            "on source domains left out, one look is right on %.1f%% (loss %.3f) and two on %.1f%% (%.3f); keeping %s",
            *(100 * other.accuracy, other.loss, 100 * choice.accuracy, choice.loss, "two" if wins else "one"),
        )
        if not wins:
            record, network, examples, choice = once, plain, first, other
            run_folder.write_record(folder, record)
    held_out = torch.tensor(sources.held_out)
    learning = ~held_out | config.trains_on_all
    weight, bias = Regression(examples, learning, config.balance).fit(choice.penalty)
    network.classifier.load_state_dict({"weight": weight, "bias": bias})
    features = examples.features[: len(held_out)]
    logits = functional.linear(features, weight, bias)
    loss = functional.cross_entropy(logits[learning], examples.labels[learning]).item()
    if config.trains_on_all:
        result = score(sources, choice.logits, step=config.steps, loss=loss, scored=turns.scored.tolist())
    else:
        result = score(sources, logits[held_out], step=config.steps, loss=loss)
    result = result.model_copy(update={"penalty": choice.penalty, "left_out": config.trains_on_all and turns.by_domain})
    if choice.heads:
        run_folder.write_left_out(folder, features, turns, choice.heads)
    run_folder.write_weights(folder / BEST, network, result)
    run_folder.write_metrics(folder, [result])
    run_folder.write_weights(folder / LAST, network, result)


def _examples(looks: SourceLooks, sources: Sources, record: Record, folder: Path, progress: Progress) -> Examples:
    # A recipe may try both numbers of looks in one run.
    cache = folder / FEATURES / ("once" if record.backbone.recipe and not record.backbone.locator else "")
    cache.mkdir(parents=True, exist_ok=True)
    total, width = len(sources.samples), record.backbone.features
    boxed = torch.tensor(looks.boxed, dtype=torch.int64)
    images = torch.cat([torch.arange(total), boxed])
    features = torch.empty(len(images), width)

    def rows(start: int, end: int) -> torch.Tensor:
        return (images >= start) & (images < end)

    done = 0
    while done < total and (path := cache / f"{done}.safetensors").exists():
        chunk, notes = run_folder.read_tensors(path)
        end = int(notes or done + len(chunk["features"]))  # version 1 has a row for each image, and no note
        features[rows(done, end)] = chunk["features"]
        done = end
    if done:
        log.info("resuming after %d of %d images", done, total)
    saved = done
    progress("computing features", done, total)
    for count, batch in looks.batches(done):
        features[rows(done, done + count)] = batch
        done += count
        if done - saved >= CHUNK or done == total:
            chunk = {"features": features[rows(saved, done)]}
            run_folder.write_tensors(cache / f"{saved}.safetensors", chunk, str(done))
            saved = done
        progress("computing features", done, total)
    labels, say = torch.tensor(sources.labels(sources.samples)), torch.ones(len(images))
    if not record.backbone.locator:
        return Examples(features, images, labels, say)
    say[total:] = GIVEN_SAY
    return Examples(features, images, labels, say, torch.tensor([WHOLE_GAIN, 1.0]).repeat_interleave(width // 2))
