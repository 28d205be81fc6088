"""Multiplies a transformer's queries by its keys in integers, which also spares the copies that part them as floats.

The softmax and the values stay in float: among hundreds of tokens, most weights are below one step of a byte.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from t3a.model import Preprocessing
from t3a.model.featurizer.likeness import relative_error
from t3a.model.featurizer.session import OUTPUT
from t3a_export.graphs import Graph, append_node, behind, to_fp32, watch

PICTURES = 16
QUERY_STEPS, KEY_STEPS = 127, 64  # either side of zero. Two products then fit 16 bits, as `rounding` explains.
LAYOUT = ("Reshape", "Transpose", "Slice", "Squeeze")
CONTRIB = "com.microsoft"


class Projection(NamedTuple):
    """`source @ weight + bias` is the `columns` of the tensor `output`. It is then multiplied by `scale`."""

    source: str
    weight: np.ndarray
    bias: np.ndarray
    output: str
    columns: slice
    scale: float


class Attention(NamedTuple):
    scores: str  # (n, heads, tokens, tokens), before the softmax
    values: str  # (n, heads, tokens, channels of a head)
    heads: int
    tokens: int
    parts: list[Projection]  # of the queries, the keys and the values


def with_integer_scores(backbone: Graph, preprocessing: Preprocessing, width: int, pixels: np.ndarray) -> Graph:
    """Rewrite each attention that is seen to be plain self-attention on some of uint8 `pixels`."""
    found = list(_find(backbone))
    if not found:
        return backbone
    names = list({name for one in found for name in (one.scores, one.values, *(part.output for part in one.parts))})
    extremes: dict[str, list[np.ndarray]] = {one.scores: [] for one in found}
    for tensors in watch(to_fp32(backbone, preprocessing, width), names, pixels[:PICTURES]):
        found = [one for one in found if _is_plain(one, tensors)]
        for one in found:
            both = np.stack([tensors[part.output][0, :, part.columns] for part in one.parts[:2]], 1)
            extremes[one.scores] += [both.min(0), both.max(0)]
    rewritten = Graph(onnx.ModelProto(), dict(backbone.constants))
    rewritten.bare.CopyFrom(backbone.bare)
    graph, instead = rewritten.bare.graph, {one.scores: one for one in found}
    rewritten.bare.opset_import.append(helper.make_opsetid(CONTRIB, 1))
    del graph.node[:]
    for node in backbone.bare.graph.node:
        if node.output[0] in instead:
            _write(rewritten, instead[node.output[0]], np.stack(extremes[node.output[0]]))
        elif node.output[0] not in {one.values for one in found}:
            graph.node.append(node)
    kept = behind(list(graph.node), OUTPUT)[0]
    del graph.node[:]
    graph.node.extend(kept)
    return rewritten


def _find(backbone: Graph) -> Iterator[Attention]:
    graph, constants = backbone.bare.graph, backbone.constants
    writers = {node.output[0]: node for node in graph.node}
    shapes = {one.name: [side.dim_value for side in one.type.tensor_type.shape.dim[1:]] for one in graph.value_info}

    def written_by(name: str, *kinds: str) -> onnx.NodeProto | None:
        return writers[name] if name in writers and writers[name].op_type in kinds else None

    def projection(name: str, place: int, channels: int) -> Projection | None:
        scale = 1.0
        while node := written_by(name, *LAYOUT, "Mul"):
            if node.op_type == "Mul":
                factor = constants.get(node.input[1], np.empty(0))
                scale *= factor.item() if factor.size == 1 else math.nan
            name = node.input[0]
        add = written_by(name, "Add")
        product = written_by(add.input[0] if add else name, "MatMul")
        if not product or product.input[1] not in constants or len(shapes.get(name, ())) != 2:
            return None
        weight = constants[product.input[1]]
        bias = constants.get(add.input[1], np.empty(0)) if add else np.zeros(weight.shape[-1], np.float32)
        if weight.shape[1:] != bias.shape or bias.size not in (channels, 3 * channels):
            return None
        start = place * channels % bias.size
        columns = slice(start, start + channels)
        return Projection(product.input[0], weight[:, columns], bias[columns], name, columns, scale)

    for mix in graph.node:
        softmax = written_by(mix.input[0], "Softmax") if mix.op_type == "MatMul" else None
        product = written_by(softmax.input[0], "MatMul") if softmax else None
        if product and len(shape := shapes.get(mix.output[0], [])) == 3 and all(shape):
            heads, tokens, depth = shape
            names = enumerate((*product.input, mix.input[1]))
            parts = [part for place, name in names if (part := projection(name, place, heads * depth))]
            if len(parts) == 3 and all(shapes[part.output][0] == tokens for part in parts):
                yield Attention(product.output[0], mix.input[1], heads, tokens, parts)


def _is_plain(one: Attention, tensors: dict[str, np.ndarray]) -> bool:
    """`_find` passes over the layout without reading it, so the numbers have to show that it is the usual one."""
    queries, keys, values = (
        part.scale
        * tensors[part.output][..., part.columns].reshape(-1, one.tokens, one.heads, len(part.bias) // one.heads)
        for part in one.parts
    )
    pairs = (
        (queries.transpose(0, 2, 1, 3) @ keys.transpose(0, 2, 3, 1), tensors[one.scores]),
        (values.transpose(0, 2, 1, 3), tensors[one.values]),
    )
    return len(queries) == 1 and all(
        ours.shape == real.shape and relative_error(ours, real) < 1e-4 for ours, real in pairs
    )


def _write(graph: Graph, one: Attention, extremes: np.ndarray) -> None:
    """`extremes` is (n, 2, channels): values that the queries and the keys have reached."""
    add = partial(append_node, graph.bare.graph.node, graph.constants, "attention")

    def project(part: Projection, gains: Any, centre: Any = 0.0) -> str:
        product = add("MatMul", part.source, (part.weight * gains).astype(np.float32))
        rows = add("Add", product, ((part.bias - centre) * gains).astype(np.float32))
        shape = "batch", one.tokens, len(part.bias)
        graph.bare.graph.value_info.extend(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in (product, rows)
        )
        return rows

    def by_head(rows: str, order: list[int], output: str | None = None) -> str:
        split = add("Reshape", rows, np.array([0, 0, one.heads, -1], np.int64))
        return add("Transpose", split, perm=order, output=output)

    # The softmax ignores what all keys share, and a query's channel may grow as much as the key's shrinks.
    queries, keys, values = one.parts
    centre = (extremes[:, 1].min(0) + extremes[:, 1].max(0)) / 2
    query_reach, key_reach = np.abs(extremes - [0 * centre, centre]).max(0).astype(np.float64) + 1e-6
    balance, reach = np.sqrt(key_reach / query_reach), np.sqrt(key_reach * query_reach).max()
    unit, middle, limit = np.float32(1), np.uint8(128), np.float32(KEY_STEPS)
    left = add("QuantizeLinear", project(queries, balance * QUERY_STEPS / reach), unit, middle)
    limited = add("Clip", project(keys, KEY_STEPS / (balance * reach), centre), -limit, limit)
    right = add("QuantizeLinear", limited, unit, np.int8(0))
    step = np.float32(queries.scale * keys.scale * reach**2 / (QUERY_STEPS * KEY_STEPS))
    factors = by_head(left, [0, 2, 1, 3]), by_head(right, [0, 2, 3, 1])
    add("MatMulIntegerToFloat", *factors, step, unit, middle, np.int8(0), output=one.scores, domain=CONTRIB)
    by_head(project(values, values.scale), [0, 2, 1, 3], one.values)
