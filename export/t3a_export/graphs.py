"""ONNX graphs in the form that a model folder holds: uint8 NHWC pixels in, float32 features out."""

import copy
import math
import tempfile
from collections.abc import Iterator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from t3a.model import Preprocessing
from t3a.model.featurizer.session import INPUT, OUTPUT, open_session

OPSET, IR_VERSION = 18, 9  # onnxruntime 1.20 loads these
NORMALISED = "normalised"  # a backbone's input: float32 (n, 3, height, width)
LARGEST_FILE = 2_000_000_000  # protobuf's limit is 2 GiB
SMALLEST_APART = 1024  # bytes; shapes and axes must stay in the graph, where shape inference reads them


def constants_of(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


@dataclass(frozen=True)
class Graph:
    """An ONNX model with its weights beside it, as arrays. Graphs share those, where each proto would hold a copy."""

    bare: onnx.ModelProto
    constants: dict[str, np.ndarray]

    @classmethod
    def of(cls, model: onnx.ModelProto) -> "Graph":
        old = model.graph
        graph = helper.make_graph(old.node, old.name, old.input, old.output, value_info=old.value_info)
        facts = {"ir_version": model.ir_version, "producer_name": model.producer_name, "functions": model.functions}
        return cls(helper.make_model(graph, opset_imports=model.opset_import, **facts), constants_of(old))


def multiply_adds(graph: Graph) -> int:
    """Of one picture, in the convolutions and the products with weights whose shapes are known."""
    values, total = graph.bare.graph.value_info, 0
    sizes = {one.name: math.prod(side.dim_value for side in one.type.tensor_type.shape.dim[1:]) for one in values}
    for node in graph.bare.graph.node:
        if node.op_type in ("Conv", "MatMul") and (weight := graph.constants.get(node.input[1])) is not None:
            total += sizes.get(node.output[0], 0) * weight.size // weight.shape[0 if node.op_type == "Conv" else -1]
    return total


def attributes_of(node: onnx.NodeProto) -> dict:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def names_read_by(node: onnx.NodeProto) -> Iterator[str]:
    """A node's inputs, with those of the graphs nested in it."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from names_read_by(inner)


def behind(nodes: Sequence[onnx.NodeProto], name: str) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes, in running order, and the tensors that the tensor `name` depends on."""
    needed, kept = {name}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(names_read_by(node))
            kept.append(node)
    return kept[::-1], needed


def append_node(
    nodes: MutableSequence[onnx.NodeProto],
    constants: dict[str, np.ndarray],
    prefix: str,
    kind: str,
    *inputs: Any,
    output: str | None = None,
    **options: Any,
) -> str:
    """Append a node, and return its output's name. Inputs that are not names become constants."""
    name = f"{prefix}.{len(nodes)}.{kind}"
    names = [value if isinstance(value, str) else f"{name}.{place}" for place, value in enumerate(inputs)]
    constants.update({key: value for key, value in zip(names, inputs, strict=True) if key is not value})
    nodes.append(helper.make_node(kind, names, [output or name], name, **options))
    return output or name


def assemble(
    nodes: Sequence[onnx.NodeProto],
    constants: Mapping[str, np.ndarray],
    preprocessing: Preprocessing,
    width: int,
    backbone: Graph,
) -> Graph:
    """Make a featurizer from nodes in running order, without whatever its output does not depend on.

    It has the operator sets of `backbone`, and takes one picture at a time if that does.
    """
    batch = backbone.bare.graph.input[0].type.tensor_type.shape.dim[0].dim_value or "batch"
    kept, needed = behind(nodes, OUTPUT)
    pixels = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [batch, *preprocessing.size, 3])
    features = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [batch, width])
    graph = helper.make_graph(kept, "featurizer", [pixels], [features])
    domains = {"", *(node.domain for node in kept)}
    opsets = [opset for opset in backbone.bare.opset_import if opset.domain in domains]
    version = max(IR_VERSION, helper.find_min_ir_version_for(opsets, ignore_unknown=True))
    model = helper.make_model(graph, opset_imports=opsets, ir_version=version, producer_name="t3a")
    for node in model.graph.node:  # torch records stack traces here, with the paths of the machine that exported
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    return Graph(model, {name: np.asarray(value) for name, value in constants.items() if name in needed})


def normalisation(preprocessing: Preprocessing) -> tuple[list[onnx.NodeProto], dict[str, np.ndarray]]:
    """The nodes from pixels to a backbone's input, and their constants."""
    # Tiled along a row: broadcasting three values at a time costs a tenth of ResNet-18's run.
    tiles = (1, 1, preprocessing.size[1], 1)
    constants = {
        "pixels.mean": np.tile(255 * np.array(preprocessing.mean), tiles).astype(np.float32),
        "pixels.gain": np.tile(1 / (255 * np.array(preprocessing.std)), tiles).astype(np.float32),
    }
    nodes = [
        helper.make_node("Cast", [INPUT], ["pixels.real"], "pixels.real", to=TensorProto.FLOAT),
        helper.make_node("Sub", ["pixels.real", "pixels.mean"], ["pixels.centred"], "pixels.centred"),
        helper.make_node("Mul", ["pixels.centred", "pixels.gain"], ["pixels.scaled"], "pixels.scaled"),
        helper.make_node("Transpose", ["pixels.scaled"], [NORMALISED], "pixels.planes", perm=[0, 3, 1, 2]),
    ]
    return nodes, constants


def to_fp32(backbone: Graph, preprocessing: Preprocessing, width: int) -> Graph:
    nodes, constants = normalisation(preprocessing)
    return assemble([*nodes, *backbone.bare.graph.node], constants | backbone.constants, preprocessing, width, backbone)


def save(graph: Graph, path: Path) -> tuple[str, ...]:
    """Write a graph, with its weights in a side file if one file cannot hold them. Returns the files' names.

    onnx's own way holds three more copies of the weights, so this writes a tensor at a time.
    """
    tensors = (numpy_helper.from_array(value, name) for name, value in graph.constants.items())
    if sum(value.nbytes for value in graph.constants.values()) < LARGEST_FILE:
        with path.open("wb") as file:
            file.write(graph.bare.SerializeToString())
            for tensor in tensors:  # protobuf reads messages that follow one another as one, with their lists joined
                file.write(onnx.ModelProto(graph=onnx.GraphProto(initializer=[tensor])).SerializeToString())
        return (path.name,)
    side, model = f"{path.name}.data", copy.deepcopy(graph.bare)
    with path.with_name(side).open("wb") as file:
        for tensor in tensors:
            if len(tensor.raw_data) < SMALLEST_APART:
                model.graph.initializer.append(tensor)
                continue
            apart = model.graph.initializer.add(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
            apart.data_location = TensorProto.EXTERNAL
            for key, value in {"location": side, "offset": file.tell(), "length": file.write(tensor.raw_data)}.items():
                apart.external_data.add(key=key, value=str(value))
    onnx.save(model, path)
    return path.name, side


def watch(graph: Graph, names: Sequence[str], pixels: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    """Run a featurizer on each picture, and yield the named tensors from inside it."""
    watched = copy.deepcopy(graph.bare)
    watched.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != OUTPUT)
    with tempfile.TemporaryDirectory() as folder:
        save(Graph(watched, graph.constants), Path(folder, "watched.onnx"))
        session = open_session(Path(folder, "watched.onnx"))
        for picture in pixels:
            yield dict(zip(names, session.run(list(names), {INPUT: picture[None]}), strict=True))
        del session  # Windows cannot delete a side file that is still mapped
