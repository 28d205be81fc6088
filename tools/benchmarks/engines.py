"""Runs models' own graphs under onnxruntime and under OpenVINO, one thread each, to see whose kernels are faster here.

    python -m benchmarks.engines MODEL...

Times are processor time. The engines take turns, and the ratio is the median of the turns'. Needs the [bench] extra.
"""

import argparse
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np

from t3a.model import Model
from t3a.model.featurizer.installation import import_onnxruntime
from t3a.model.featurizer.likeness import relative_error
from t3a.model.featurizer.session import FrameByFrame, open_session
from t3a.model.manifest import PROBES
from t3a_cli.table import table

TURNS = 15
# OpenVINO would take bf16 for floats where the processor has it, which is not the same fidelity.
OPTIONS = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}

Run = Callable[[np.ndarray], np.ndarray]


def by_onnxruntime(model: Model, graph: Path) -> Run:
    return FrameByFrame(open_session(graph), model.widths[model.size])


def by_openvino(model: Model, graph: Path) -> Run:
    import openvino

    core = openvino.Core()
    read = core.read_model(graph)
    read.reshape([1, *model.size, 3])
    request = core.compile_model(read, "CPU", OPTIONS).create_infer_request()
    return lambda pixels: request.infer([pixels])[0]


def timed(function: Callable, *arguments: object) -> tuple[float, Run]:
    start, result = time.process_time(), function(*arguments)
    return time.process_time() - start, result


def compare(model: Model, precision: str) -> list[str]:
    graph, probes = model.graph(precision), model.arrays(PROBES)
    loads, runs = zip(*(timed(load, model, graph) for load in (by_onnxruntime, by_openvino)), strict=True)
    features = (np.concatenate([run(one[None]) for one in probes["pixels"]]) for run in runs)
    errors = [relative_error(found, probes["features"]) for found in features]
    turns = np.array([[timed(run, probes["pixels"][:1])[0] for run in runs] for _ in range(TURNS)])
    low, ratio, high = np.percentile(turns[:, 0] / turns[:, 1], (25, 50, 75))
    return [
        "{:.1f} / {:.1f}".format(*1000 * np.median(turns, 0)),
        f"{ratio:.2f} ({low:.2f} to {high:.2f})",
        "{:.2f} / {:.2f}".format(*loads),
        "{:.2g} / {:.2g}".format(*errors),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    folders = parser.parse_args().models
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # else importing OpenVINO reports its use
    print("onnxruntime", import_onnxruntime().__version__, "and OpenVINO", import_module("openvino").__version__)
    rows = [["model", "precision", "ms a look", "OpenVINO's speed (quartiles)", "s to load", "error on the probes"]]
    for folder in folders:
        model = Model.open(folder)
        precisions = [name for name in ("int8", "fp32") if name in model.manifest.variants]
        rows += [[str(folder), precision, *compare(model, precision)] for precision in precisions]
    print(table(rows) + "\nEach pair is onnxruntime / OpenVINO.")


if __name__ == "__main__":
    main()
