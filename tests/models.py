"""Small real model folders, built with onnx alone, whose labels follow a picture's colour."""

import colorsys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from t3a.adjusters import Head, SourceStats, Tuning
from t3a.model import PRECISIONS, ROLES, Manifest, Preprocessing, Variant
from t3a.model.featurizer.likeness import relative_error
from t3a.model.featurizer.session import FrameByFrame, open_session
from t3a.model.manifest import HEAD, PROBES, SOURCE, graph_name
from t3a.model.writing import drafting, seal

CLASSES = ("empty", "deer", "fox")
HUES = ("empty", "stoat", "deer", "hare", "fox", "lynx")  # the same three colours, and one between each two


def colour_of(label, classes=CLASSES):
    """The RGB colour that a model calls `label`, a name or an index. Three classes are red, green and blue."""
    index = classes.index(label) if isinstance(label, str) else label
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(index / len(classes), 0.75, 0.8))


def picture_of(label, classes=CLASSES, *, size=(48, 64), seed=0):
    """A uint8 RGB array (height, width, 3) that a model calls `label`. Each seed gives another."""
    rng = np.random.default_rng(seed)
    pixels = np.array(colour_of(label, classes)) + rng.normal(0, 10, 3) + rng.normal(0, 10, (*size, 3))
    return pixels.clip(0, 255).astype(np.uint8)


def scene_of(*animals, size=(240, 320)):
    """A grey picture with a patch of colour for each (label, (x, y, width, height)), which two looks can find."""
    pixels = np.full((*size, 3), 128, np.uint8)
    for label, box in animals:
        x, y, width, height = (round(share * side) for share, side in zip(box, size[::-1] * 2, strict=True))
        pixels[y : y + height, x : x + width] = colour_of(label)
    return pixels


def _locator(size):
    """Nodes and constants by which each of 8 x 8 cells votes for a box around itself, by how colourful it is."""
    node, cell = helper.make_node, [side // 8 for side in size]
    ys, xs = (np.mgrid[:8, :8].reshape(2, -1) + 0.5) / 8
    constants = {
        "boxes": np.stack([0 * xs, xs, ys, 0 * xs + 0.25, 0 * xs + 0.25], 1).astype(np.float32),
        "first": np.eye(5, dtype=np.float32)[0],
        "one": np.array([1]),
        "two": np.array([2]),
    }
    nodes = [
        node("Cast", ["planes"], ["colours"], to=TensorProto.FLOAT),
        node("ReduceMax", ["colours", "one"], ["most"]),
        node("ReduceMin", ["colours", "one"], ["least"]),
        node("Sub", ["most", "least"], ["colourful"]),
        node("AveragePool", ["colourful"], ["grid"], kernel_shape=cell, strides=cell),
        node("Flatten", ["grid"], ["scores"]),
        node("Softmax", ["scores"], ["chances"]),
        node("Unsqueeze", ["chances", "two"], ["column"]),
        node("Mul", ["column", "first"], ["placed"]),
        node("Add", ["placed", "boxes"], ["table"]),
        node("Flatten", ["table"], ["votes"]),
        node("Concat", ["own", "votes"], ["features"], axis=1),
    ]
    return nodes, constants


def make_graph(precision, size, features, seed, cells=0):
    """Normalise, one convolution, ReLU and the mean over the picture, really computed at `precision`."""
    rng = np.random.default_rng(seed)
    weight = rng.normal(0, 0.15, (features, 3, 1, 1)) + rng.normal(0, 0.05, (features, 3, 3, 3))
    bias = rng.normal(0.2, 0.2, features)
    node = helper.make_node
    nodes = [node("Transpose", ["pixels"], ["planes"], perm=[0, 3, 1, 2])]
    if precision == "int8":
        step = np.abs(weight).max() / 63
        constants = {
            "in_scale": np.float32(1 / 64), "in_zero": np.uint8(128), "out_scale": np.float32(1 / 16),
            "out_zero": np.uint8(0), "weight": np.round(weight / step).astype(np.int8), "step": np.float32(step),
            "zero": np.int8(0), "bias": np.round(bias * 64 / step).astype(np.int32),
        }  # fmt: skip
        inputs = ["planes", "in_scale", "in_zero", "weight", "step", "zero", "out_scale", "out_zero", "bias"]
        nodes += [
            node("QLinearConv", inputs, ["counts"], strides=[2, 2]),
            node("DequantizeLinear", ["counts", "out_scale", "out_zero"], ["maps"]),
        ]
    else:
        dtype, code = (np.float16, TensorProto.FLOAT16) if precision == "fp16" else (np.float32, TensorProto.FLOAT)
        constants = {"mean": dtype(128), "std": dtype(64), "weight": weight.astype(dtype), "bias": bias.astype(dtype)}
        nodes += [
            node("Cast", ["planes"], ["real"], to=code),
            node("Sub", ["real", "mean"], ["centred"]),
            node("Div", ["centred", "std"], ["normal"]),
            node("Conv", ["normal", "weight", "bias"], ["linear"], strides=[2, 2]),
            node("Relu", ["linear"], ["positive"]),
            node("Cast", ["positive"], ["maps"], to=TensorProto.FLOAT),
        ]
    nodes += [
        node("GlobalAveragePool", ["maps"], ["pooled"]),
        node("Flatten", ["pooled"], ["own" if cells else "features"]),
    ]
    if cells:
        more, fixed = _locator(size)
        nodes, constants = nodes + more, constants | fixed
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", *size, 3])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", features + 5 * cells])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def make_model(
    folder, classes=CLASSES, *, size=(32, 32), features=16, seed=0, roles=None, tuning=None, rejected=(), looks=1,
    precisions=PRECISIONS, second_size=None,
):  # fmt: skip
    """Write a model folder with these precisions, and return its path.

    Classes called empty, person or vehicle get that role. `rejected` names the precisions that `auto` must not pick.
    With `looks=2` it finds the patches of `scene_of`, and its head reads the second look alone, which
    `second_size` gives a graph of its own.
    """
    folder, classes = Path(folder), tuple(classes)
    roles = {name: name for name in classes if name in ROLES} if roles is None else roles
    labels = np.arange(20 * len(classes)) % len(classes)
    pixels = np.stack([picture_of(label, classes, size=size, seed=row) for row, label in enumerate(labels)])
    cells = 64 * (looks - 1)
    with drafting(folder) as draft:
        computed = {}
        for precision in PRECISIONS:
            onnx.save(make_graph(precision, size, features, seed, cells), draft / graph_name(precision))
            computed[precision] = FrameByFrame(open_session(draft / graph_name(precision)), features + 5 * cells)(
                pixels
            )
        probes = {"pixels": pixels[:2], "features": computed["fp32"][:2]}
        if second_size:
            for precision in precisions:
                onnx.save(make_graph(precision, second_size, features, seed), draft / graph_name(precision, 1))
            closer = np.stack([picture_of(label, classes, size=second_size) for label in (0, 1)])
            exact = FrameByFrame(
                open_session(make_graph("fp32", second_size, features, seed).SerializeToString()), features
            )
            probes |= {"second_pixels": closer, "second_features": exact(closer)}
        source = computed["fp32"][:, :features]
        if cells:
            source = np.hstack([np.broadcast_to(source.mean(0), source.shape), source])
        means = np.stack([source[labels == label].mean(0) for label in range(len(classes))])
        weight = means - means.mean(0)  # the nearest class mean, as a linear head
        weight *= 6 / (weight**2).sum(1).mean()
        bias = -(weight * (means + means.mean(0))).sum(1) / 2
        empty = next((classes.index(name) for name, role in roles.items() if role == "empty"), None)
        head = Head(weight, bias, source=SourceStats.fit(source, labels), empty=empty)
        variants = {
            precision: Variant(
                tuple(graph_name(precision, look) for look in range(2 if second_size else 1)),
                relative_error(computed[precision][:2], computed["fp32"][:2]),
                "it lost accuracy at export" if precision in rejected else None,
            )
            for precision in precisions
        }
        for precision in set(PRECISIONS) - set(precisions):
            (draft / graph_name(precision)).unlink()
        preprocessing = Preprocessing(tuple(size), (128 / 255,) * 3, (64 / 255,) * 3)
        archives = {
            HEAD: head.to_arrays(),
            PROBES: probes,
            SOURCE: {
                "features": source,
                "labels": labels,
                "validation": np.arange(len(labels)) >= 16 * len(classes),
                "domains": np.zeros(len(labels), int),
            },
        }
        looking = {"cells": cells, "second_size": second_size}
        seal(draft, Manifest(classes, roles, preprocessing, tuning or Tuning(), variants, **looking), archives)
    return folder
