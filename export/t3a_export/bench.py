"""Holds each written featurizer to the network that it came from."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from t3a.adjusters import Head
from t3a.cores import ordered_map, usable_cores
from t3a.errors import InputError
from t3a.featurizer.likeness import relative_error
from t3a.featurizer.session import FrameByFrame, open_session
from t3a.model import Variant
from t3a.model.manifest import graph_name
from t3a.progress import Progress
from t3a_export.network import Network, OnArrays, Original
from t3a_export.parity import compare
from t3a_export.pictures import Pictures

BATCH = 8
PROBE_COUNT = 2  # every start-up runs them
FP32_ERROR = 1e-3  # rounding alone gives about 1e-6
WHOLE_PICTURES = 16  # on which featurizer and head together are held to the unsplit model


class Bench:
    """The original network's features on the compared pictures. `draft` must hold the fp32 graph."""

    def __init__(self, network: Network, pictures: Pictures, roles: dict[str, str], draft: Path, progress: Progress):
        self.network, self.pictures, self.draft, self.progress = network, pictures, draft, progress
        self.head = Head(network.weight, network.bias)
        self.width = network.weight.shape[1]
        if network.reference:
            self.reference = self._features(network.reference, pictures.compared, "running the original", workers=1)
        else:
            self.reference = self.run("fp32", pictures.compared, "running the original")
        if not np.isfinite(self.reference).all():
            raise InputError("The network's features hold NaN or infinity. Did training diverge? Train it again.")
        names = [sample.label for sample in pictures.samples[: len(self.reference)]]
        self.labels = np.full(len(self.reference), -1)
        self.labels[: pictures.validation] = [network.classes.index(name) for name in names[: pictures.validation]]
        # Probes travel with the model, so they should show nobody. Where there are no labels, the head's serve.
        names = names or [network.classes[label] for label in self.head.logits(self.reference).argmax(1)]
        self.probes = np.argsort([roles.get(name) in ("person", "vehicle") for name in names], kind="stable")
        self.probes = self.probes[:PROBE_COUNT]

    def check(self, precision: str, files: tuple[str, ...], count: int, rejected: str | None = None) -> Variant:
        """Compare a saved variant with the original on the first `count` pictures."""
        rows = np.union1d(np.arange(len(self.reference))[:count], self.probes)
        features = self.run(precision, self.pictures.compared[rows], f"checking {precision}")
        parity, worse = compare(self.head, features, self.reference[rows], self.labels[rows])
        figures, error = asdict(parity), relative_error(features, self.reference[rows])
        if precision == "fp32" and not error < FP32_ERROR:
            raise InputError(
                f"The ONNX graph does not reproduce the network: its features differ by {error:.2%}; expected under "
                f"{FP32_ERROR:.1%}. Upgrade torch and onnxscript, or use another backbone."
            )
        if precision == "fp32" and self.network.original:
            some = slice(WHOLE_PICTURES)
            figures["output_error"] = _whole(self.network.original, self.pictures.compared[rows[some]], features[some])
        probe_error = relative_error(features[np.searchsorted(rows, self.probes)], self.reference[self.probes])
        return Variant(files, float(f"{probe_error:.3g}") if np.isfinite(error) else 0.0, worse or rejected, figures)

    def run(self, precision: str, pixels: np.ndarray, stage: str) -> np.ndarray:
        engine = FrameByFrame(open_session(self.draft / graph_name(precision)), self.width)
        return self._features(engine, pixels, stage, usable_cores())

    def _features(self, function: OnArrays, pixels: np.ndarray, stage: str, workers: int) -> np.ndarray:
        parts = [np.empty((0, self.width), np.float32)]
        try:
            for part in ordered_map(function, np.split(pixels, range(BATCH, len(pixels), BATCH)), workers):
                parts.append(part)
                self.progress(stage, sum(map(len, parts)), len(pixels))
            return np.concatenate(parts)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(
                f"The network's last linear layer does not read one row of {self.width:,} features for each picture, "
                f"so it is not a classifier's head ({error})."
            ) from error


def _whole(original: Original, pixels: np.ndarray, features: np.ndarray) -> float:
    """The relative error of featurizer plus head, against the model as it came."""
    wanted, ours = original.outputs(pixels), original.from_features(features)
    error = relative_error(ours, wanted) if ours.shape == wanted.shape else np.inf
    if not error < FP32_ERROR:
        fault = f"they differ by {error:.2%}" if ours.shape == wanted.shape else f"it gives {wanted.shape[1]:,} values"
        raise InputError(
            f"Featurizer plus head do not reproduce the model's outputs: {fault}; expected {ours.shape[1]:,} values "
            f"within {FP32_ERROR:.1%}. After its last linear layer, a model may have a softmax and nothing else."
        )
    return float(f"{error:.2g}")
