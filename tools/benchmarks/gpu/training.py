"""Training on the device, from random weights, on pictures of stripes."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from t3a.data.labelled import Sample
from t3a.media.box import Box
from t3a_cli.checkup.doctor import Finding
from t3a_training.compute import Compute
from t3a_training.config import Options
from t3a_training.recipes import find_recipe
from t3a_training.run_folder import Run, load_run
from t3a_training.trainer import train

SIDE, PATCH = 64, 48
UNSEEN = "west"
LEAST_ACCURACY = 0.9  # chance is a third
_SMALL = Options(backbone="test_resnet", pretrained=False, image_size=32, target=UNSEEN)


def draw(folder: Path) -> list[Sample]:
    """Three domains, each with its own tint. The direction of a patch's stripes is the class."""
    folder.mkdir()
    random, samples = np.random.default_rng(0), []
    tints = {domain: random.uniform(0.7, 1, 3) for domain in ("east", "north", UNSEEN)}
    for number, (domain, label, _) in enumerate(product(tints, ("across", "down", "plain"), range(12))):
        wave = 70 * np.sin(np.arange(PATCH) * 0.4 + random.uniform(0, 6.3))
        pixels, (x, y) = random.normal(128, 12, (SIDE, SIDE, 3)), random.integers(0, SIDE - PATCH, 2).tolist()
        pixels[y : y + PATCH, x : x + PATCH] += {"across": wave[:, None, None], "down": wave[:, None]}.get(label, 0)
        Image.fromarray((pixels * tints[domain]).clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")
        box = Box(x / SIDE, y / SIDE, PATCH / SIDE, PATCH / SIDE)
        samples.append(Sample(folder / f"{number}.png", label, domain, boxes=(box,)))
    return samples


def learns(samples: Sequence[Sample], folder: Path, device: str) -> Iterator[Finding]:
    """The weights are judged on the CPU, on a domain that was left out."""
    train(samples, folder, _SMALL.model_copy(update={"steps": 80, "batch_size": 8}), device=device)
    run, unseen = load_run(folder), [sample for sample in samples if sample.domain == UNSEEN]
    logits = torch.cat(list(Compute.choose("cpu").outputs(run.network, unseen, run.backbone)))
    accuracy = np.mean(np.array(run.classes)[logits.argmax(1).numpy()] == [sample.label for sample in unseen])
    text = f"on {Compute.choose(device)}, {accuracy:.0%} right on an unseen domain"
    yield Finding("fine-tuning", "ok" if accuracy >= LEAST_ACCURACY else "problem", text)


def steps(samples: Sequence[Sample], folder: Path, device: str, algorithm: str) -> Iterator[Finding]:
    options = _SMALL.model_copy(update={"algorithm": algorithm, "steps": 8, "batch_size": 4})
    train(samples, folder, options, device=device)
    yield _finite(algorithm, load_run(folder), f"{options.steps} steps")


def build(samples: Sequence[Sample], folder: Path, device: str, backbone: str, size: int) -> Iterator[Finding]:
    """Fit a head and, in a recipe, a locator. Speed does not depend on the backbone's weights."""
    looks = 2 if find_recipe(backbone) else 1
    options = Options(backbone=backbone, pretrained=False, freeze_backbone=True, image_size=size, looks=looks)
    train(samples, folder, options, device=device)
    yield _finite(backbone, load_run(folder), "fitting a head" + " and a locator" * (looks == 2))


def _finite(subject: str, run: Run, work: str) -> Finding:
    if all(tensor.isfinite().all() for tensor in run.network.state_dict().values()):
        return Finding(subject, "ok", f"every weight is finite after {work}")
    return Finding(subject, "problem", f"weights are NaN or infinite after {work}")
