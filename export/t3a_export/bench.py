"""Holds each written featurizer to the network that it came from."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from t3a.adjusters import Head
from t3a.base.cores import ordered_map, usable_cores
from t3a.base.errors import FrameError, InputError
from t3a.base.progress import Progress
from t3a.media import prepare
from t3a.media.box import WHOLE
from t3a.model import Variant
from t3a.model.featurizer.likeness import relative_error
from t3a.model.featurizer.session import FrameByFrame, open_session
from t3a.model.looking import CELL, locate, look
from t3a.model.manifest import graph_name
from t3a_export.network import Network, OnArrays, Original
from t3a_export.parity import compare, overlaps
from t3a_export.pictures import Pictures

BATCH = 8
PROBE_COUNT = 2  # every start-up runs them
FP32_ERROR = 1e-3  # rounding alone gives about 1e-6
WHOLE_PICTURES = 16  # on which featurizer and head together are held to the unsplit model


@dataclass(frozen=True)
class _Heads:
    """A head for each row."""

    heads: Sequence[Head]

    def logits(self, features: np.ndarray) -> np.ndarray:
        return np.concatenate([head.logits(row[None]) for head, row in zip(self.heads, features, strict=True)])


class Bench:
    """The original network's features on the compared pictures. `draft` must hold the fp32 graphs.

    A model of two looks is compared in whole: each variant finds its own box, and looks again at the original.
    """

    def __init__(self, network: Network, pictures: Pictures, roles: dict[str, str], draft: Path, progress: Progress):
        self.network, self.pictures, self.draft, self.progress = network, pictures, draft, progress
        self._original = network.reference or self._graph("fp32")
        rows, workers = range(len(pictures.compared)), 1 if network.reference else usable_cores()
        self.reference, self._boxes = self._see(self._original, rows, "running the original", workers)
        if not np.isfinite(self.reference).all():
            raise InputError("The network's features hold NaN or infinity. Did training diverge? Train it again.")
        head = Head(network.weight, network.bias)
        self._heads = [head] * len(rows)
        if (turns := network.turns) and turns.head_saw_all and pictures.samples:  # else accuracy would flatter
            heads = [*map(Head, turns.weights, turns.biases), head]
            self._heads = [heads[turns.of[pictures.positions[row]]] for row in rows]
        names = [sample.label for sample in pictures.samples[: len(self.reference)]]
        self.labels = np.full(len(self.reference), -1)
        self.labels[: pictures.validation] = [network.classes.index(name) for name in names[: pictures.validation]]
        # Probes travel with the model, so they should show nobody. Where there are no labels, the head's serve.
        names = names or [network.classes[label] for label in head.logits(self.reference).argmax(1)]
        harmless = np.argsort([roles.get(name) in ("person", "vehicle") for name in names], kind="stable")
        pixels = pictures.compared[harmless[:PROBE_COUNT]]
        self.probes = {"pixels": pixels, "features": self._original(pixels)}
        if network.second_size:
            pixels = self._second_looks(pixels)
            self.probes |= {"second_pixels": pixels, "second_features": self._original(pixels)}

    def check(self, precision: str, files: tuple[str, ...], count: int, rejected: str | None = None) -> Variant:
        """Compare a saved variant with the original on the first `count` pictures."""
        graph, reference = self._graph(precision), self.reference[:count]
        features, boxes = self._see(graph, range(len(reference)), f"checking {precision}", usable_cores())
        parity, worse = compare(_Heads(self._heads[:count]), features, reference, self.labels[:count])
        figures, probes = asdict(parity), list(self.probes.values())
        probe_error = float(np.max(list(map(relative_error, map(graph, probes[::2]), probes[1::2]))))
        # The first look alone has the same pixels in both. The probes show a second graph's error.
        first = slice(reference.shape[1] // 2 if self.network.cells else None)
        error = max(relative_error(features[:, first], reference[:, first]), probe_error)
        if precision == "fp32" and not error < FP32_ERROR:
            raise InputError(
                f"The ONNX graph does not reproduce the network: its features differ by {error:.2%}; expected under "
                f"{FP32_ERROR:.1%}. Upgrade torch and onnxscript, or use another backbone."
            )
        if precision == "fp32" and self.network.original:
            some = slice(min(count, WHOLE_PICTURES))
            figures["output_error"] = _whole(self.network.original, self.pictures.compared[some], features[some])
        if self.network.cells:
            figures["box_overlap"] = round(float(overlaps(boxes, self._boxes[:count]).mean()), 6)
        return Variant(
            files, float(f"{probe_error:.3g}") if np.isfinite(probe_error) else 0.0, worse or rejected, figures
        )

    def run(self, precision: str, rows: range, stage: str) -> np.ndarray:
        """The features of some source pictures."""
        return self._see(self._graph(precision), rows, stage, usable_cores())[0]

    def calibration(self) -> list[np.ndarray]:
        """What each graph will be shown for int8: with two looks, every other pair of pictures is of the second."""
        pixels = self.pictures.calibration.copy()
        later = np.arange(len(pixels)) % 4 >= 2
        if self.network.second_size:
            return [pixels[~later], self._second_looks(pixels[later] if later.any() else pixels)]
        if self.network.cells and later.any():
            pixels[later] = self._second_looks(pixels[later])
        return [pixels]

    def _second_looks(self, first: np.ndarray) -> np.ndarray:
        def closer(pixels: np.ndarray) -> np.ndarray:
            votes = self._original(pixels[None])[0, -CELL * self.network.cells :]
            return next(prepare(pixels, self.network.fit).parts([locate(votes.reshape(-1, CELL))])).pixels

        return np.stack(list(map(closer, first)))

    def _graph(self, precision: str) -> OnArrays:
        graphs = {
            size: FrameByFrame(open_session(self.draft / graph_name(precision, at)), width)
            for at, (size, width) in enumerate(self.network.widths.items())
        }
        return lambda pixels: graphs[pixels.shape[1], pixels.shape[2]](pixels)

    def _see(self, graph: OnArrays, rows: range, stage: str, workers: int) -> tuple[np.ndarray, np.ndarray]:
        """Features (n, d), and the boxes that were looked at (n, 4)."""
        network, samples = self.network, self.pictures.samples
        pixels = self.pictures.source if samples else self.pictures.compared
        features = np.empty((len(rows), network.weight.shape[1]), np.float32)
        boxes = np.tile(WHOLE, (len(rows), 1))

        def see(start: int) -> int:
            some = rows[start : start + BATCH]
            if not network.cells:
                features[start : start + BATCH] = graph(pixels[some.start : some.stop]).reshape(
                    len(some), features.shape[1]
                )
                return start + len(some)
            for at, row in enumerate(some, start):
                picture = prepare(samples[row].path if samples else pixels[row], network.fit)
                try:
                    ((boxes[at], features[at], _),) = look(picture, graph, network.cells)
                except FrameError:  # its votes are not finite
                    features[at] = np.nan
            return start + len(some)

        try:
            for done in ordered_map(see, range(0, len(rows), BATCH), workers):
                self.progress(stage, done, len(rows))
        except InputError:
            raise
        except ValueError as error:
            raise InputError(
                f"The network's last linear layer does not read one row of {features.shape[1]:,} features for each "
                f"picture, so it is not a classifier's head ({error})."
            ) from error
        return features, boxes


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
