"""Images to tensors. Which images a step sees, and how they are altered, follows from the seed and the step alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from t3a.base.cores import ordered_map, usable_cores
from t3a.base.errors import FrameError, InputError
from t3a.data.labelled import Sample
from t3a.media import Fit, Picture, open_rgb, prepare, resize_reference
from t3a_training.augment import augment
from t3a_training.backbones import Backbone
from t3a_training.config import Config
from t3a_training.sources import Sources


class Minibatch(NamedTuple):
    """One step's images: the same number from each of its domains, one domain after another."""

    images: torch.Tensor  # (domains * n, 3, height, width)
    labels: torch.Tensor  # (domains * n,)
    domains: torch.Tensor  # (domains,): each one's place among the sorted source domains

    def by_domain(self, values: torch.Tensor) -> torch.Tensor:
        """(domains * n, ...) -> (domains, n, ...)"""
        return values.unflatten(0, (len(self.domains), -1))


# Separate streams of random numbers under one seed.
_ORDER, _DOMAINS, _AUGMENT = range(3)


def plan_steps(domains: Sequence[str], config: Config) -> Iterator[list[list[int]]]:
    """Given each training image's domain, yield for ever a step's images: a list of positions for each domain."""
    by_name = defaultdict(list)
    for position, domain in enumerate(domains):
        by_name[domain].append(position)
    members = [by_name[name] for name in sorted(by_name)]

    def epochs(index: int) -> Iterator[int]:
        for epoch in count():
            yield from np.random.default_rng([config.seed, _ORDER, index, epoch]).permutation(members[index]).tolist()

    queues = [epochs(index) for index in range(len(members))]
    shares = np.array([len(own) for own in members]) / len(domains)
    random = np.random.default_rng([config.seed, _DOMAINS])
    while True:
        chosen = np.sort(random.choice(len(members), config.step_domains, replace=False, p=shares))
        yield [list(islice(queues[index], config.batch_size)) for index in chosen]


def training_batches(
    sources: Sources, config: Config, backbone: Backbone, device: torch.device, done: int
) -> Iterator[Minibatch]:
    """Yield the minibatch of each step after the first `done`."""
    samples, labels = sources.training, torch.tensor(sources.labels(sources.training))
    names = [sample.domain for sample in samples]
    domains = torch.tensor(np.unique(names, return_inverse=True)[1])

    def load(job: tuple[int, list[list[int]]]) -> tuple[np.ndarray, np.ndarray]:
        step, positions = job[0], np.ravel(job[1])
        random = np.random.default_rng([config.seed, _AUGMENT, step])
        images = (_open(samples[position].path) for position in positions)
        pixels = [
            augment(image, backbone.size, random) if config.augment else resize_reference(image, backbone.size)
            for image in images
        ]
        return np.stack(pixels), positions

    plan = islice(enumerate(plan_steps(names, config)), done, config.steps)
    for pixels, positions in ordered_map(load, plan, _workers(device)):
        own = domains[positions[:: config.batch_size]]
        yield Minibatch(normalise(pixels, backbone, device), labels[positions].to(device), own.to(device))


def plain_batches(
    samples: Sequence[Sample], backbone: Backbone, device: torch.device, batch: int | None = None
) -> Iterator[torch.Tensor]:
    """Yield `samples` in order, resized as for evaluation."""
    size = batch or _batch_size(device)

    def load(start: int) -> np.ndarray:
        return np.stack([resize_reference(_open(one.path), backbone.size) for one in samples[start : start + size]])

    for pixels in ordered_map(load, range(0, len(samples), size), _workers(device)):
        yield normalise(pixels, backbone, device)


def picture_batches(samples: Sequence[Sample], backbone: Backbone, device: torch.device) -> Iterator[list[Picture]]:
    """Yield `samples` in order, as a device decodes them."""
    fit = Fit(backbone.size, part_size=backbone.second_size)
    pictures = ordered_map(lambda sample: _picture(sample.path, fit), samples, _workers(device))
    while batch := list(islice(pictures, _batch_size(device))):
        yield batch


def normalise(pixels: np.ndarray, backbone: Backbone, device: torch.device) -> torch.Tensor:
    """uint8 (n, height, width, 3) -> float32 (n, 3, height, width), channels-last in memory."""
    mean, std = (torch.tensor(values, device=device) for values in (backbone.mean, backbone.std))
    return torch.from_numpy(pixels).to(device).float().div_(255).sub_(mean).div_(std).permute(0, 3, 1, 2)


def _batch_size(device: torch.device) -> int:
    return 64 if device.type == "cuda" else 16  # large batches only overflow a CPU's caches


def _workers(device: torch.device) -> int:
    return min(usable_cores(), 16 if device.type == "cuda" else 2)


def _open(path: Path) -> Image.Image:
    with _still_readable(path):
        return open_rgb(path)


def _picture(path: Path, fit: Fit) -> Picture:
    with _still_readable(path):
        return prepare(path, fit)


@contextmanager
def _still_readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (FrameError, OSError) as error:
        raise InputError(
            f"{path} was readable when the run began, but is not now ({error}). "
            "Put it back, and the same command resumes"
        ) from error
