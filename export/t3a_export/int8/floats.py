"""Makes cheaper what stays in float in an int8 graph."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from t3a_export.graphs import attributes_of
from t3a_export.half import LARGEST

FEWEST_HALVED = 10_000  # weights


def tidied(nodes: Sequence[onnx.NodeProto], constants: dict[str, np.ndarray]) -> list[onnx.NodeProto]:
    """The same computation. `constants` gains what the new nodes read."""
    writers = {node.output[0]: node for node in nodes}
    return [new for node in nodes for new in _gelu(node, writers, constants) or _halved(node, constants)]


def _gelu(
    node: onnx.NodeProto, writers: dict[str, onnx.NodeProto], constants: dict[str, np.ndarray]
) -> list[onnx.NodeProto] | None:
    """PyTorch writes x * (0.5 * (erf + 1)). onnxruntime has one kernel for all of GELU, if the half comes last."""
    inner = writers.get(node.input[1]) if node.op_type == "Mul" else None
    if inner is None or inner.op_type != "Mul" or not np.array_equal(constants.get(inner.input[0], 0), 0.5):
        return None
    (half, gate), doubled = inner.input, f"{node.output[0]}.doubled"
    return [
        helper.make_node("Mul", [node.input[0], gate], [doubled], doubled),
        helper.make_node("Mul", [doubled, half], node.output, node.name),
    ]


def _halved(node: onnx.NodeProto, constants: dict[str, np.ndarray]) -> Iterator[onnx.NodeProto]:
    """Store a float convolution's weights in 16 bits. They are widened once, when the graph is loaded."""
    weights = constants.get(node.input[1]) if node.op_type == "Conv" else None
    if weights is None or weights.size < FEWEST_HALVED or weights.dtype != np.float32 or abs(weights).max() > LARGEST:
        yield node
        return
    half, wide = f"{node.output[0]}.half", f"{node.output[0]}.wide"
    constants[half] = weights.astype(np.float16)
    yield helper.make_node("Cast", [half], [wide], wide, to=TensorProto.FLOAT)
    yield helper.make_node(
        "Conv", [node.input[0], wide, *node.input[2:]], node.output, node.name, **attributes_of(node)
    )
