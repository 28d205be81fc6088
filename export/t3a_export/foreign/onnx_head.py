"""Finds the last linear layer of an ONNX classifier, by walking back from an output."""

from dataclasses import dataclass

import numpy as np
import onnx

from t3a.base.errors import InputError
from t3a_export.graphs import attributes_of

SOFTMAXES = ("Softmax", "LogSoftmax")
RESHAPES = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Dropout", "Cast")
MEANS = ("GlobalAveragePool", "AveragePool", "ReduceMean")  # over a picture; they commute with a linear layer
ARITHMETIC = ("Add", "Sub", "Mul", "Div")


@dataclass(frozen=True)
class LinearLayer:
    reads: str  # the tensor of features
    spatial: bool  # they are a map (n, d, height, width), whose mean is taken
    weight: np.ndarray  # float32 (classes, d)
    bias: np.ndarray  # float32 (classes,)
    softmax: str | None  # the operator between it and the output


def last_linear_layer(graph: onnx.GraphProto, constants: dict[str, np.ndarray], output: str) -> LinearLayer:
    """Raises InputError with the reason, as a clause, where there is none."""
    writers = {name: node for node in graph.node for name in node.output}
    tensor, softmax = output, None
    scale, shift = np.ones(1), np.zeros(1)  # the logits are `scale * tensor + shift`
    while (node := writers.get(tensor)) is not None:
        kind, fixed = node.op_type, [name in constants for name in node.input]
        if kind in ("Gemm", "MatMul", "Conv"):
            weight, bias = _arrays(node, constants)
            if not {len(scale), len(shift)} <= {1, len(weight)}:
                raise InputError("what is added to its last layer is not one value for each class")
            weight, bias = weight * scale[:, None], bias * scale + shift
            if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
                raise InputError("its last layer's weights hold NaN or infinity")
            return LinearLayer(node.input[0], kind == "Conv", weight.astype("f", "C"), bias.astype("f"), softmax)
        if kind in ARITHMETIC and (fixed == [False, True] or (fixed == [True, False] and kind in ("Add", "Mul"))):
            value = constants[node.input[fixed.index(True)]].ravel()
            if len({len(value), len(scale), len(shift)} - {1}) > 1:
                break
            if kind in ("Add", "Sub"):
                shift = shift + scale * (value if kind == "Add" else -value)
            else:
                scale = scale * (value if kind == "Mul" else 1 / value)
            tensor = node.input[fixed.index(False)]
            continue
        if kind in SOFTMAXES and softmax is None and (scale == 1).all() and not shift.any():
            softmax = kind
        elif kind not in RESHAPES + MEANS:
            break
        tensor = node.input[0]
    found = "nothing but the picture" if node is None else f"a {node.op_type}"
    raise InputError(f"it comes from {found}, where a Gemm, a MatMul or a 1x1 convolution was expected")


def _arrays(node: onnx.NodeProto, constants: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    if not all(name in constants for name in node.input[1:] if name):
        raise InputError(f"the weights of its last {node.op_type} are not constants, as in a quantised model")
    options, (weight, *bias) = attributes_of(node), [constants[name] for name in node.input[1:] if name]
    if node.op_type == "Conv":
        plain = (
            options.get("group", 1) == 1 and not any(options.get("pads", ())) and max(options.get("strides", [1])) == 1
        )
        if weight.shape[2:] != (1, 1) or not plain:
            raise InputError("its last convolution is not a plain 1x1 one")
        weight = weight[:, :, 0, 0]
    elif weight.ndim != 2 or options.get("transA"):
        raise InputError(f"its last {node.op_type} does not multiply rows of features by one matrix")
    elif not options.get("transB"):
        weight = weight.T
    shift = options.get("beta", 1) * bias[0].ravel() if bias else 0
    return options.get("alpha", 1) * weight, np.zeros(len(weight)) + shift
