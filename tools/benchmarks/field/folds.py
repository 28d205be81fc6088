"""A fold: a model that was trained without some cameras, and what it sees of their frames."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from benchmarks.visits import BOX, UNTIMED_GAP, read_rows
from t3a.base.atomic import replacing
from t3a.data.labelled import Sample, read_labelled
from t3a.media import Fit, prepare
from t3a.model.looking import look
from t3a.sources.evaluation.evaluate import capture_times, choose_frames, class_indices
from t3a_training.backbones import has_batch_norm
from t3a_training.batches import normalise
from t3a_training.compute import Compute
from t3a_training.config import Options
from t3a_training.run_folder import Run, load_run
from t3a_training.trainer import train


@dataclass(frozen=True)
class Fold:
    data: Path  # a CSV with the columns file, label and domain, and perhaps time, fold and a box's
    name: str
    folder: Path

    @property
    def run(self) -> Path:
        return self.folder / "run"

    def read(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy", mmap_mode="r")

    def write(self, name: str, array: np.ndarray) -> None:
        with replacing(self.folder / f"{name}.npy") as draft:
            np.save(draft, array)

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.npy").exists()

    def cameras(self, *, boxed: bool = False) -> list[np.ndarray]:
        """Each camera's rows of the stored arrays, in capture order: all, or those of frames that have a box."""
        cameras, kept = self.read("cameras"), np.isfinite(self.read("given")[:, 0]) | (not boxed)
        return [np.flatnonzero(kept & (cameras == camera)) for camera in np.unique(cameras[kept])]


def find_folds(data: Path, work: Path) -> list[Fold]:
    return [Fold(data, name, work / name) for name in sorted({row["fold"] for row in read_rows(data)})]


def prepare_fold(fold: Fold, options: Options, boxes: bool, device: str) -> None:
    """Train, and store the model's looks at the cameras left out, so that every method meets the same pixels."""
    rows, source = read_rows(fold.data), fold.folder / "source.csv"
    fold.folder.mkdir(parents=True, exist_ok=True)
    with source.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [name for name in rows[0] if boxes or name not in BOX], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(row for row in rows if row["fold"] != fold.name)
    samples = read_labelled([source], root=fold.data.parent)
    train(samples, fold.run, options, device=device)  # a finished run checks its options
    if not fold.has("looks"):
        samples = read_labelled([fold.data])
        left_out = sorted({row["domain"] for row in rows if row["fold"] == fold.name})
        frames = [frame for camera in left_out for frame in choose_frames(samples, camera)]
        _observe(fold, load_run(fold.run), frames, torch.device(device))


def _observe(fold: Fold, run: Run, frames: Sequence[Sample], device: torch.device) -> None:
    featurizer, compute = run.featurizer.to(device), Compute(device)
    compute = compute if has_batch_norm(featurizer) else compute.for_inference()  # as in training

    def graph(pixels: np.ndarray) -> np.ndarray:
        with compute.autocast():
            return featurizer(normalise(np.array(pixels), run.backbone, device)).float().cpu().numpy()

    cells, looks = run.backbone.locator.cells if run.backbone.locator else 0, []
    features, given = np.full((2, len(frames), run.backbone.features), np.nan, np.float32)
    for row, frame in enumerate(frames):
        picture = prepare(frame.path, Fit(run.size, part_size=run.backbone.second_size))
        (seen,) = look(picture, graph, cells)
        features[row] = seen.features
        looks.append([picture.pixels, seen.view.pixels] if cells else [picture.pixels])
        if frame.boxes:
            given[row] = look(picture, graph, cells, frame.boxes[:1])[0].features
    times = capture_times(frames)
    fold.write("cameras", np.array([frame.domain for frame in frames]))
    fold.write("labels", class_indices(frames, run.classes))
    fold.write("times", UNTIMED_GAP * np.arange(len(times)) if np.isnan(times).all() else times)
    fold.write("features", features)
    fold.write("given", given)
    if run.backbone.second_size:
        fold.write("second_looks", np.array([[both.pop()] for both in looks]))
    fold.write("looks", np.array(looks))
