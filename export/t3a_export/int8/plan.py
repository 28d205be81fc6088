"""Decides which of a backbone's nodes compute in integers, and which tensors must share their channel gains."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import onnx

from t3a_export.graphs import attributes_of, names_read_by


@dataclass(frozen=True)
class Step:
    """A node that reads quantised tensors."""

    node: onnx.NodeProto
    inputs: tuple[str, ...]
    # The tensor that it writes, after the ReLU if one follows: saturating at zero does a ReLU's work.
    # None for a matrix product, which writes floats, because what follows it in a transformer needs them.
    output: str | None


@dataclass
class Plan:
    readers: dict[str, int]  # how many nodes read each tensor
    shapes: dict[str, tuple[int, ...]]  # without the batch
    steps: dict[str, Step] = field(default_factory=dict)  # by the node's own output
    axes: dict[str, int] = field(default_factory=dict)  # the channel axis of each quantised tensor
    groups: dict[str, set[str]] = field(default_factory=dict)  # for each, all that are added to it or pooled from it
    capped: set[str] = field(default_factory=set)  # those behind a ReLU6, whose ceiling is the same for all channels

    def join(self, *names: str) -> None:
        group = set().union(*(self.groups[name] for name in names))
        self.groups.update(dict.fromkeys(group, group))


def make_plan(graph: onnx.GraphProto, constants: dict[str, np.ndarray]) -> Plan:
    shapes = {
        value.name: tuple(side.dim_value for side in value.type.tensor_type.shape.dim[1:])
        for value in (*graph.input, *graph.value_info)
    }
    readers = defaultdict(list)
    for node in graph.node:
        for name in names_read_by(node):
            readers[name].append(node)

    def has_weights(node: onnx.NodeProto, dimensions: int) -> bool:
        fixed = all(name in constants for name in node.input[1:] if name) and node.input[0] not in constants
        return fixed and constants[node.input[1]].ndim == dimensions

    def is_rectifier(node: onnx.NodeProto) -> bool:
        floor = constants.get(node.input[1]) if node.op_type == "Clip" and len(node.input) > 1 else None
        return node.op_type == "Relu" or (floor is not None and floor == 0)

    plan, integer = Plan({name: len(nodes) for name, nodes in readers.items()}, shapes), set[str]()
    for node in graph.node:
        kind, output = node.op_type, node.output[0]
        inputs = tuple(node.input if kind == "Add" else node.input[:1])
        if kind == "Conv":
            # On a pooled picture, as in squeeze-and-excitation, a convolution costs nothing and is sensitive.
            pooled = shapes.get(inputs[0], ())[1:] == (1, 1) and inputs[0] not in integer
            chosen = has_weights(node, 4) and not pooled and attributes_of(node).get("auto_pad", b"NOTSET") == b"NOTSET"
        elif kind == "MatMul":
            chosen = has_weights(node, 2) and inputs[0] not in integer
        elif kind == "Add":
            chosen = integer.issuperset(inputs) and inputs[0] in shapes and shapes[inputs[0]] == shapes.get(inputs[1])
        else:
            chosen = kind == "MaxPool" and inputs[0] in integer and len(node.output) == 1
        axis = -1 if kind == "MatMul" else 1
        if not chosen or plan.axes.get(inputs[0], axis) != axis:
            continue
        if kind in ("Conv", "Add") and len(readers[output]) == 1 and is_rectifier(rectifier := readers[output][0]):
            output = rectifier.output[0]
            if rectifier.op_type == "Clip":
                plan.capped.add(output)
        step = plan.steps[node.output[0]] = Step(node, inputs, None if kind == "MatMul" else output)
        for name in (*inputs, output) if step.output else inputs:
            plan.axes[name] = axis
            plan.groups.setdefault(name, {name})
        if step.output:
            integer.add(output)
        if kind in ("Add", "MaxPool"):
            plan.join(*inputs, output)
    return plan
