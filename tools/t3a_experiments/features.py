"""Computes a fold's features once, in PyTorch or in the runtime, for all the methods that adapt only the head."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from t3a.adjusters import Head, SourceStats
from t3a.adjusters.tuning import PAPER_BATCH
from t3a.base.atomic import replacing
from t3a.base.errors import InputError
from t3a.base.progress import silent
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.sources.evaluation.evaluate import BATCHES, compute_features
from t3a_experiments.jobs import Fold
from t3a_experiments.streams import Images
from t3a_export.exporting import export_model
from t3a_export.pictures import capped_sample
from t3a_export.roles import assign_roles, empty_class
from t3a_training.compute import Compute
from t3a_training.readable import find_unreadable
from t3a_training.run_folder import load_run


def clock(device: str) -> Callable[[], float]:
    """Seconds. On a CPU they are those that the calling thread ran, so other jobs on the machine count little."""

    def on_cuda() -> float:
        torch.cuda.synchronize()
        return time.perf_counter()

    return on_cuda if device == "cuda" else time.thread_time


def _seconds_per_frame(run: Callable[[int], object], device: str) -> dict[str, float]:
    """The median time of `run(batch)`, by the batch sizes of the streams."""
    now = clock(device)

    def once(batch: int) -> float:
        start = now()
        run(batch)
        return (now() - start) / batch

    return {str(batch): float(np.median([once(batch) for _ in range(3)])) for batch in BATCHES.values()}


def pytorch_features(fold: Fold, compute: Compute) -> dict[str, Any]:
    images, run = Images(fold), load_run(fold.run)
    images.readable[find_unreadable(images.target, silent)] = False
    if run.network.batch_dependent:
        _write(fold, None, images, {})
        return {}
    # The guarded adjuster's statistics come from the same source images as an export's.
    sample = capped_sample(run.sources.samples, set(run.validation_samples))
    wanted = list(
        dict.fromkeys([*(one for one, ok in zip(images.listed, images.readable, strict=True) if ok), *sample])
    )
    compute.place(run.featurizer)
    found = dict(
        zip(wanted, torch.cat(list(compute.outputs(run.featurizer, wanted, run.backbone))).numpy(), strict=True)
    )
    stats = SourceStats.fit([found[one] for one in sample], run.sources.labels(sample))
    head = Head(
        run.weight, run.bias, stats, empty_class(run.classes, assign_roles(run.classes, {}), run.sources.samples)
    )
    blank = np.zeros(run.backbone.features, np.float32)
    _write(
        fold, None, images, {"features": np.stack([found.get(one, blank) for one in images.listed]), **head.to_arrays()}
    )
    zeros = torch.zeros(PAPER_BATCH, *run.size, 3, device=compute.device).permute(0, 3, 1, 2)
    seconds = _seconds_per_frame(lambda batch: run.featurizer(zeros[:batch]), compute.device.type)
    return {"seconds_per_frame": seconds, "device": str(compute)}


def runtime_features(fold: Fold, precision: str, device: str) -> dict[str, Any]:
    folder, images, needed = fold.model(precision), Images(fold), None if precision == "auto" else [precision]
    model = Model.open(folder) if folder.exists() else export_model(fold.run, folder, precisions=needed)
    with Featurizer(model, device=device, precision=precision, threads=1) as featurizer:
        features, images.readable[: len(images.target)] = compute_features(model, featurizer, images.target)
    _write(fold, precision, images, {"features": features})
    with Featurizer(model, device=device, precision=precision, threads=torch.get_num_threads()) as featurizer:
        pixels = np.zeros((PAPER_BATCH, *model.size, 3), np.uint8)
        seconds = _seconds_per_frame(lambda batch: featurizer(pixels[:batch]), featurizer.device)
    return {"seconds_per_frame": seconds, "device": featurizer.description, "precision": featurizer.precision}


def _path(fold: Fold, precision: str | None) -> Path:
    return fold.folder / f"features.{'runtime-' + precision if precision else 'pytorch'}.npz"


def _names(images: Images) -> str:
    listed = [(one.path.name, one.label) for one in images.listed]
    return hashlib.sha256(ascii(listed).encode()).hexdigest()


def _write(fold: Fold, precision: str | None, images: Images, arrays: dict[str, Any]) -> None:
    with replacing(_path(fold, precision)) as draft:
        np.savez(draft, names=_names(images), readable=images.readable, **arrays)


def read_features(fold: Fold, precision: str | None = None) -> tuple[Images, dict[str, np.ndarray]]:
    """PyTorch's; or with `precision`, the runtime's, which are of the target alone."""
    images = Images(fold)
    with np.load(_path(fold, precision), allow_pickle=False) as archive:
        arrays = dict(archive)
    if arrays["names"].item() != _names(images):
        raise InputError(f"{fold.data} has changed since this fold's features were computed; use another --out")
    images.readable = arrays["readable"]
    return images, arrays
