"""Writes a model in a rival's form: python -m benchmarks.speed.forms HOME FORM

FORM is `plain`, for PyTorch and onnxruntime, or one of OpenVINO's: `ours`, from our own int8 graph; `default`; or
`floatN`, which has NNCF's more exact preset and leaves the first N per cent of the layers with weights in float.
OpenVINO computes floats in bf16 where the processor can, except in the form `fp32`.
"""

import math
import sys
from pathlib import Path

import numpy as np

from benchmarks.speed.rivals import import_openvino, normaliser
from t3a.base.progress import silent
from t3a.media import prepare
from t3a.model import Model
from t3a.model.looking import look


def plain(home: Path) -> None:
    import onnx
    import torch

    from t3a_export.checkpoint import read_run
    from t3a_export.pictures import choose_pictures
    from t3a_training.run_folder import load_run

    network = read_run(home / "run")
    torch.save(load_run(home / "run").featurizer, home / "featurizer.pt")
    pixels = choose_pictures(network, None, None, silent).calibration
    for at, size in enumerate(network.widths):
        if at:
            assert network.reference
            pixels = np.stack(
                [look(prepare(one, network.fit), network.reference, network.cells)[0].view.pixels for one in pixels]
            )
        onnx.save(network.trace(size), home / f"plain-{at}.onnx")
        np.save(home / f"calibration-{at}.npy", pixels)


def openvino(home: Path, form: str) -> None:
    for at, size in enumerate(Model.open(home / "model").widths):
        _convert(home, form, at, size)


def _convert(home: Path, form: str, at: int, size: tuple[int, int]) -> None:
    ov, model = import_openvino(), Model.open(home / "model")
    if form == "ours":
        graph = ov.Core().read_model(model.graph("int8", at))
        graph.reshape([1, *size, 3])
        ov.save_model(graph, home / f"{form}-{at}.xml", compress_to_fp16=False)
        return
    import nncf

    graph = ov.Core().read_model(home / f"plain-{at}.onnx")
    graph.reshape([1, 3, *size])
    nodes, settings = graph.get_ordered_ops(), {}
    if any(node.get_type_name() in ("MVN", "Gelu") for node in nodes):
        settings["model_type"] = nncf.ModelType.TRANSFORMER
    if form.startswith("float"):
        layers = [at for at, node in enumerate(nodes) if node.get_type_name().endswith(("Convolution", "MatMul"))]
        first = [*layers, len(nodes)][math.ceil(len(layers) * int(form.removeprefix("float")) / 100)]
        names = [node.get_friendly_name() for node in nodes[:first]] if form != "float0" else []
        settings |= {"preset": nncf.QuantizationPreset.MIXED, "ignored_scope": nncf.IgnoredScope(names, validate=False)}
    if form not in ("float100", "fp32"):
        frames = list(normaliser(model)(np.load(home / f"calibration-{at}.npy"))[:, None])
        graph = nncf.quantize(graph, nncf.Dataset(frames), subset_size=len(frames), **settings)
    steps, given = ov.preprocess.PrePostProcessor(graph), model.manifest.preprocessing
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    scaling = steps.input().preprocess().convert_element_type(ov.Type.f32)
    scaling.mean([255 * value for value in given.mean]).scale([255 * value for value in given.std])
    ov.save_model(steps.build(), home / f"{form}-{at}.xml", compress_to_fp16=False)


if __name__ == "__main__":
    plain(Path(sys.argv[1])) if sys.argv[2] == "plain" else openvino(Path(sys.argv[1]), sys.argv[2])
