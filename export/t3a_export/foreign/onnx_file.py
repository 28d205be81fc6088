"""Reads an ONNX classifier, and splits it at its last linear layer. It needs no torch."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from t3a.adjusters.softmax import log_softmax
from t3a.base.errors import DeviceError, InputError
from t3a.base.names import unknown
from t3a.model.featurizer.session import OUTPUT, open_session
from t3a_export.foreign import onnx_graph
from t3a_export.foreign.class_names import KEYS, class_names, parse_names
from t3a_export.foreign.facts import PREPROCESSING, Facts
from t3a_export.foreign.onnx_graph import PREFIX
from t3a_export.foreign.onnx_head import LinearLayer, last_linear_layer
from t3a_export.graphs import constants_of
from t3a_export.network import Network, Original

RAW_PIXELS = {"mean": (0.0,) * 3, "std": (1 / 255,) * 3}


def read_onnx(path: Path, facts: Facts) -> Network:
    facts.only("an ONNX file", "classes", "bgr", "layout", "output", *PREPROCESSING)
    model = onnx_graph.load(path)
    entry = onnx_graph.image_input(model, facts)
    if entry.raw and (facts.mean or facts.std):
        raise InputError("The model takes uint8 pixels, and normalises them itself. Leave --mean and --std out.")
    preprocessing = facts.preprocessing(
        ({"size": entry.size} if entry.size else {}) | (RAW_PIXELS if entry.raw else {})
    )
    mean, std = np.array([preprocessing.mean, preprocessing.std], np.float32)
    notes = {note.key: note.value for note in model.metadata_props}
    listed = next((notes[key] for key in KEYS if key in notes and facts.classes is None), None)
    try:
        session = open_session(path)
        session.run(None, entry.feed(np.zeros((*preprocessing.size, 3), np.float32)))
    except Exception as error:  # onnxruntime's errors share no narrower base
        cause = error if isinstance(error, DeviceError) else f"on pictures of {preprocessing.size}: {error}"
        raise InputError(f"{path} does not run: {cause}") from None
    with tempfile.TemporaryDirectory() as scratch:
        backbone = onnx_graph.simplify(model, entry, preprocessing.size, Path(scratch))
    output, layer = _choose_output(backbone.graph, facts.output)
    _cut(backbone.graph, layer)

    def outputs(pixels: np.ndarray) -> np.ndarray:
        feeds = (entry.feed((picture / np.float32(255) - mean) / std) for picture in pixels)
        return np.stack([session.run([output], feed)[0].reshape(entry.batch or 1, -1)[0] for feed in feeds])

    def from_features(features: np.ndarray) -> np.ndarray:
        logits = features @ layer.weight.T + layer.bias
        if layer.softmax is None:
            return logits
        return np.exp(log_softmax(logits)) if layer.softmax == "Softmax" else log_softmax(logits)

    return Network(
        classes=class_names(
            facts.classes, (listed and parse_names(listed, f"The metadata of {path}")) or None, len(layer.bias)
        ),
        weight=layer.weight,
        bias=layer.bias,
        preprocessing=preprocessing,
        trace=lambda size: backbone,
        provenance={"backbone": path.name, "from": "an ONNX file", "bgr": entry.bgr},
        original=Original(outputs, from_features),
    )


def _choose_output(graph: onnx.GraphProto, wanted: str | None) -> tuple[str, LinearLayer]:
    names = [output.name.removeprefix(PREFIX) for output in graph.output]
    if wanted is not None and wanted not in names:
        raise InputError(f"--output: {unknown('output', wanted, names)}")
    constants, layers, reasons = constants_of(graph), {}, []
    for name in names if wanted is None else [wanted]:
        try:
            layers[name] = last_linear_layer(graph, constants, PREFIX + name)
        except InputError as error:
            reasons.append(f"for its output {name!r}, {error}")
    if not layers:
        raise InputError(f"The model cannot be split into a featurizer and a linear head: {'; '.join(reasons)}.")
    first = next(iter(layers.values()))
    if not all(np.array_equal(layer.weight, first.weight) for layer in layers.values()):
        raise InputError(f"The model has several heads. Choose one with --output: {', '.join(layers)}.")
    return next(iter(layers.items()))


def _cut(graph: onnx.GraphProto, layer: LinearLayer) -> None:
    """Make the features the graph's output. The head's nodes go when a featurizer is assembled."""
    features = layer.reads
    if layer.spatial:
        graph.node.append(helper.make_node("GlobalAveragePool", [features], ["head.pooled"], "head.pooled"))
        features = "head.pooled"
    graph.node.append(helper.make_node("Flatten", [features], [OUTPUT], OUTPUT))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, None))
