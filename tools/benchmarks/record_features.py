"""Record leave-one-domain-out folds of a pretrained backbone's features, for `adaptation_tables`.

python -m benchmarks.record_features DATA OUT [--backbone NAME] [--size PIXELS] [--most IMAGES] [--recorded]
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image, ImageFilter
from sklearn.linear_model import LogisticRegression

from t3a.data.labelled import read_labelled
from t3a.media import open_rgb, resize_reference

SOURCE_ROWS = 700
SPOILED_FRAMES = 1000


def featurize(backbone: str, size: int, images: Iterable[Image.Image]) -> np.ndarray:
    network: Any = timm.create_model(backbone, pretrained=True, num_classes=0).eval()
    mean, std = (np.array(network.pretrained_cfg[key], np.float32) for key in ("mean", "std"))
    planes = (((resize_reference(image, (size, size)) / np.float32(255)) - mean) / std for image in images)
    with torch.inference_mode():
        return np.array([network(torch.from_numpy(one)[None].permute(0, 3, 1, 2))[0].numpy() for one in planes], "f2")


def spoil(image: Image.Image, kind: str, rng: np.random.Generator) -> Image.Image:
    """Return what a camera with a black, fogged or blinded lens might make of a scene, sensor noise included."""
    gain, level, blur = {"black": (0.02, 4, 0), "fogged": (0.4, 110, 10), "blinded": (0.15, 232, 3)}[kind]
    pixels = gain * np.asarray(image.filter(ImageFilter.GaussianBlur(blur))) + level
    return Image.fromarray((pixels + rng.normal(0, 1.5, pixels.shape)).clip(0, 255).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--backbone", default="resnet50.a1_in1k")
    parser.add_argument("--size", type=int, default=160)
    parser.add_argument("--most", type=int, default=2000, help="take a random sample of this many images")
    parser.add_argument("--recorded", action="store_true", help="DATA lists its frames in capture order")
    parser.add_argument("--spoiled", action="store_true", help="write black, fogged and blinded frames to OUT instead")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    samples = read_labelled([options.data])
    if options.spoiled:
        spoiled = {}
        for kind in ("black", "fogged", "blinded"):
            images = (spoil(open_rgb(sample.path), kind, rng) for sample in samples[:SPOILED_FRAMES])
            spoiled[kind] = featurize(options.backbone, options.size, images)
        np.savez(options.out, **spoiled)  # type: ignore[arg-type]
        return
    samples = [samples[at] for at in np.sort(rng.permutation(len(samples))[: options.most])]
    features = featurize(options.backbone, options.size, (open_rgb(sample.path) for sample in samples))
    names, domains = np.array([[sample.label, sample.domain] for sample in samples]).T
    options.out.mkdir(parents=True, exist_ok=True)
    for domain in np.unique(domains):
        source = np.flatnonzero(domains != domain)
        fitted = LogisticRegression(max_iter=1000).fit(features[source].astype(np.float32), names[source])
        classes, kept = fitted.classes_, np.sort(rng.permutation(source)[:SOURCE_ROWS])
        target = (domains == domain) & np.isin(names, classes)
        fold = {
            "features": features[target],
            "labels": classes.searchsorted(names[target]),
            "source_features": features[kept],
            "source_labels": classes.searchsorted(names[kept]),
            "weight": fitted.coef_.astype(np.float32),
            "bias": fitted.intercept_.astype(np.float32),
            "recorded": options.recorded,
        }
        if "empty" in classes:
            fold["empty"] = classes.searchsorted("empty")
        np.savez(options.out / f"{domain}.npz", **fold)


if __name__ == "__main__":
    main()
