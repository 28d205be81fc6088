"""A small residual network as an ONNX backbone, made without torch, and pictures for it."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from t3a.model import Preprocessing
from t3a.model.featurizer.installation import import_onnxruntime
from t3a.model.featurizer.session import FrameByFrame, open_session
from t3a_export.graphs import Graph, save

PREPROCESSING = Preprocessing((24, 32), (0.2, 0.45, 0.7), (0.2, 0.25, 0.3))
WIDTH, VOTES = 32, 6 * 8


def residual(*, stem_gain=1.0, activation="Relu", excited=False, locates=False):
    """Its channels differ tenfold in range, and one filter is silent but for its bias, as in trained networks."""
    rng, nodes, constants = np.random.default_rng(0), [], {"zero": np.float32(0), "six": np.float32(6)}

    def node(kind, *inputs, **options):
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], f"n{len(nodes)}", **options))
        return nodes[-1].output[0]

    def conv(source, channels, filters, side, *, gain=1.0, **options):
        weight = rng.normal(0, gain / (channels * side**2) ** 0.5, (filters, channels, side, side))
        weight *= rng.uniform(0.2, 2, (filters, 1, 1, 1))
        weight[0] *= 1e-12
        name = f"w{len(nodes)}"
        constants.update({name: weight.astype(np.float32), f"{name}b": rng.uniform(0, 0.3, filters).astype(np.float32)})
        return node("Conv", source, name, f"{name}b", pads=[side // 2] * 4, **options)

    def activate(source):
        if activation in ("Sigmoid", "HardSigmoid"):  # as a swish
            return node("Mul", source, node(activation, source, **{"alpha": 1 / 6} if "Hard" in activation else {}))
        return node(activation, source, *(("zero", "six") if activation == "Clip" else ()))

    stem = activate(conv("normalised", 3, 16, 7, gain=stem_gain, strides=[2, 2]))
    pooled = node("MaxPool", stem, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    inner = activate(conv(activate(conv(pooled, 16, 16, 3)), 1, 16, 3, group=16))
    if excited:
        inner = node("Mul", inner, node("Sigmoid", conv(node("GlobalAveragePool", inner), 16, 16, 1)))
    branch = conv(inner, 16, WIDTH, 3)
    total = node("Relu", node("Add", branch, conv(pooled, 16, WIDTH, 1)))
    ending = [node("GlobalAveragePool", total)]
    if locates:
        ending = [node("Flatten", *ending), node("Flatten", conv(inner, 16, 1, 1))]
    nodes.append(helper.make_node("Concat" if locates else "Flatten", ending, ["features"], "last", axis=1))
    graph = helper.make_graph(
        nodes,
        "residual",
        [helper.make_tensor_value_info("normalised", TensorProto.FLOAT, ["batch", 3, *PREPROCESSING.size])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", WIDTH + locates * VOTES])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    return Graph.of(onnx.shape_inference.infer_shapes(model))


def serialised(graph):
    with tempfile.TemporaryDirectory() as folder:
        save(graph, Path(folder, "graph.onnx"))
        return Path(folder, "graph.onnx").read_bytes()


def pictures(count, size=PREPROCESSING.size, seed=0):
    """Smooth random colours, uint8 (count, height, width, 3)."""
    coarse = np.random.default_rng(seed).integers(0, 256, (count, 3, 3, 3), dtype=np.uint8)
    return np.stack([np.asarray(Image.fromarray(one).resize(size[::-1])) for one in coarse])


def features(model, pixels):
    width = model.bare.graph.output[0].type.tensor_type.shape.dim[1].dim_value
    return FrameByFrame(open_session(serialised(model)), width)(pixels)


def kernels(model, folder):
    """What onnxruntime really runs, counted by operator."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimised.onnx"), 3
    ort.InferenceSession(serialised(model), options, providers=["CPUExecutionProvider"])
    return Counter(node.op_type for node in onnx.load(folder / "optimised.onnx").graph.node)
