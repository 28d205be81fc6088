"""Makes a backbone's model in every contender's form, and checks what our speed costs in features. None is timed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.speed.job import SIZE, photos_in
from t3a.adjusters import Head, SourceStats, tune
from t3a.data.labelled import read_labelled
from t3a.featurizer import Featurizer
from t3a.featurizer.likeness import cosines
from t3a.media import open_rgb, prepare, resize_reference
from t3a.model import Model
from t3a.model.manifest import HEAD, MANIFEST, SOURCE, read_manifest
from t3a.model.writing import seal

EVERY = 12  # of the camera's frames. Speed does not depend on how much the head has learned.


def build(home: str, data: str, photos: str) -> dict:
    import onnx.utils
    import torch

    from t3a_export.exporting import export_model
    from t3a_training.config import Options
    from t3a_training.run_folder import load_run
    from t3a_training.trainer import train

    folder = Path(home)
    samples = read_labelled([Path(data, "camera-trap/labels.csv")])[::EVERY]
    train(samples, folder / "run", Options(backbone=folder.name, freeze_backbone=True), device="cpu")
    graph = export_model(folder / "run", folder / "model").graph("fp32")
    onnx.utils.extract_model(graph, folder / "plain.onnx", ["normalised"], ["features"], check_model=False)
    run = load_run(folder / "run")
    head = {"fc.weight": torch.tensor(run.weight), "fc.bias": torch.tensor(run.bias)}
    torch.save(run.featurizer.state_dict() | head, folder / "classifier.pt")
    np.savez(folder / "linear.npz", weight=run.weight, bias=run.bias)
    np.save(folder / "frames.npy", np.stack([prepare(path, SIZE).pixels for path in photos_in(photos)]))
    return {}


def refit(home: str) -> dict:
    """Derive the adjusters' statistics again from the stored sample, so that a kept model measures today's code."""
    folder = Path(home, "model")
    manifest, source, old = read_manifest(folder), dict(np.load(folder / SOURCE)), dict(np.load(folder / HEAD))
    empty = old["empty"].item() if "empty" in old else None
    head = Head(old["weight"], old["bias"], SourceStats.fit(source["features"], source["labels"]), empty)
    tuning = tune(head, source["features"], source["labels"], source["validation"], source["domains"])
    (folder / MANIFEST).unlink()
    seal(folder, replace(manifest, tuning=tuning), {HEAD: head.to_arrays()})
    return {}


def likeness(home: str, photos: str, device: str) -> dict:
    """Mean cosines to fp32 features under the reference preprocessing, on full-size photos."""
    model, paths = Model.open(Path(home, "model")), photos_in(photos)
    by_path = np.stack([prepare(path, model.fit).pixels for path in paths])
    as_array = np.stack([prepare(np.asarray(open_rgb(path)), model.fit).pixels for path in paths])
    exact = np.stack([resize_reference(open_rgb(path), SIZE) for path in paths])
    with Featurizer(model, device="cpu", precision="fp32") as fp32, Featurizer(model, device=device) as default:
        reference = fp32(exact)
        return {
            f"{name} {form}": float(cosines(featurizer(pixels), reference).mean())
            for name, featurizer in (("fp32", fp32), ("default", default))
            for form, pixels in (("path", by_path), ("array", as_array))
        } | {"precision": default.precision}
