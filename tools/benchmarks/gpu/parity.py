"""A trial in a process of its own, without torch, whose CUDA libraries would hide any that onnxruntime lacks."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from t3a.model import Model
from t3a.model.featurizer import Featurizer

CUTS = (1, 2, 5, 13, 22)  # so that every batch size runs both full and padded


def features_of(
    folder: Path, device: str, precision: str, aids: tuple[str, ...], batches: list[np.ndarray]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Returns the outputs for each look's batch, side by side, and the aids that were used."""
    os.environ["T3A_CUDA"] = ",".join(aids)
    with Featurizer(Model.open(folder), device=device, precision=precision) as featurizer:
        outputs = [np.concatenate([featurizer(part) for part in np.split(pixels, CUTS)]) for pixels in batches]
        return np.hstack(outputs), featurizer.aids


def scores_of(folder: Path, device: str, precision: str, pixels: np.ndarray) -> np.ndarray:
    """Returns the detector's best score on each picture."""
    with Featurizer(Model.open(folder), device=device, precision=precision) as featurizer:
        assert featurizer.detector
        return np.array([featurizer.detector.best_score(Image.fromarray(one)) for one in pixels])
