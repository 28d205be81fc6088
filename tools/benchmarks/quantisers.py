"""Sets our int8 beside that of onnxruntime's `quantize_static`, and prints the table of docs/export.md.

    python -m benchmarks.quantisers DATA [BACKBONE...]

DATA is labelled images of four or more domains. Both quantisers calibrate on the same frames, and are judged on those
of every fourth domain. onnxruntime's is tried at six settings, and its best are picked on the frames that judge it.
"""

import argparse
import logging
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import numpy as np

from t3a.data.labelled import Sample, read_labelled
from t3a.media import open_rgb
from t3a.model import Preprocessing
from t3a.model.featurizer.likeness import cosines
from t3a.model.featurizer.session import INPUT, FrameByFrame, open_session
from t3a_export import graphs
from t3a_export.checkpoint import trace
from t3a_export.int8 import to_int8
from t3a_training.backbones import create_featurizer
from t3a_training.config import Options

BACKBONES = ("resnet18", "mobilenetv3_large_100", "efficientnet_b0", "vit_small_patch14_dinov2")
CALIBRATION, TRIAL, JUDGED = 64, 32, 48
TURNS = 15


class Reader:
    """Calibration pictures, as onnxruntime asks for them."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels = pixels
        self.set_range(0, len(pixels))

    def __len__(self) -> int:
        return len(self._pixels)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._left = iter(self._pixels[start_index:end_index])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({INPUT: picture[None]} for picture in self._left), None)


def theirs(fp32: graphs.Graph, path: Path, pixels: np.ndarray) -> Iterator[tuple[str, Path]]:
    """Weights have a step for each filter, and seven bits: with eight, x86 processors without VNNI saturate."""
    from onnxruntime.quantization import CalibrationMethod, QuantType, quantize_static

    nodes = fp32.bare.graph.node
    first = next(at for at, node in enumerate(nodes) if node.op_type == "Conv")
    scopes = {
        "all operators": (None, first),
        "all but the first layer": (None, first + 1),
        "only later layers": (["Conv", "MatMul"], first + 1),
    }
    for method, (scope, (operators, spared)) in product(("MinMax", "Percentile"), scopes.items()):
        out = path.with_name(f"{method} {scope}.onnx")
        options = {"CalibStridedMinMax": 4, "MatMulConstBOnly": bool(operators)}  # a stride bounds the memory
        with redirect_stdout(sys.stderr):
            quantize_static(
                path,
                out,
                Reader(pixels),
                op_types_to_quantize=operators,
                per_channel=True,
                reduce_range=True,
                activation_type=QuantType.QUInt8,
                nodes_to_exclude=[node.name for node in nodes[:spared]],
                calibrate_method=CalibrationMethod[method],
                calibration_cache_path=path.with_name(f"{method}.json"),
                extra_options=options | {"OpTypesToExcludeOutputQuantization": ["MatMul"] if operators else []},
            )
        yield f"{method}, {scope}", out


def compare(name: str, sources: list[Sample], unseen: list[Sample], work: Path) -> Iterator[list[str]]:
    network, facts = create_featurizer(Options(backbone=name, image_size=224))
    steps, width = Preprocessing(facts.size, facts.mean, facts.std), facts.features
    seen, judged = (np.stack([steps.fit(open_rgb(one.path)) for one in some]) for some in (sources, unseen))
    backbone = graphs.Graph.of(trace(network.eval().requires_grad_(False), facts.size))
    fp32, paths = graphs.to_fp32(backbone, steps, width), {"fp32": work / "fp32.onnx", "t3a": work / "t3a.onnx"}
    graphs.save(fp32, paths["fp32"])
    graphs.save(to_int8(backbone, steps, width, seen[:CALIBRATION], seen[CALIBRATION:]).graph, paths["t3a"])
    rivals = dict(theirs(fp32, paths["fp32"], seen[:CALIBRATION]))
    paths |= rivals
    engines = {label: FrameByFrame(open_session(path), width) for label, path in paths.items()}
    features = {label: engine(judged) for label, engine in engines.items()}
    likeness = {label: cosines(found, features["fp32"]).mean() for label, found in features.items()}
    times: dict[str, list[float]] = {label: [] for label in engines}
    for _, (label, engine) in product(range(TURNS), engines.items()):
        start = time.thread_time()
        engine(judged[:1])
        times[label].append(1000 * (time.thread_time() - start))
    ms = {label: np.median(turns) for label, turns in times.items()}
    for label in dict.fromkeys(["fp32", "t3a", max(rivals, key=likeness.__getitem__), min(rivals, key=ms.__getitem__)]):
        yield [label, f"{likeness[label]:.4f}", f"{ms[label]:.1f}", f"{paths[label].stat().st_size / 1e6:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", metavar="BACKBONE", default=BACKBONES)
    given = parser.parse_args()
    logging.disable(logging.WARNING)  # onnxruntime's quantiser warns of every tensor that it passes over
    samples = read_labelled([given.data])
    held_out = sorted({sample.domain for sample in samples})[::4]
    shuffled = [samples[at] for at in np.random.default_rng(0).permutation(len(samples))]
    sources = [sample for sample in shuffled if sample.domain not in held_out][: CALIBRATION + TRIAL]
    unseen = [sample for sample in shuffled if sample.domain in held_out][:JUDGED]
    print("| Network | Quantiser | Cosine | ms | MB |\n|---|---|--:|--:|--:|")
    for name in given.names:
        with tempfile.TemporaryDirectory() as work:
            for at, row in enumerate(compare(name, sources, unseen, Path(work))):
                print(f"| {' | '.join(['' if at else name, *row])} |", flush=True)


if __name__ == "__main__":
    main()
