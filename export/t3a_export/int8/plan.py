"""Decides which of a backbone's nodes compute in integers, and which tensors must share their channel gains."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import onnx

from t3a.model.featurizer.session import OUTPUT
from t3a_export.graphs import attributes_of, behind, names_read_by

LAYERS = ("Conv", "MatMul")
SWISHES = {"HardSwish": 3.0, "Swish": 7.0}  # beyond these inputs, the gate is shut or open to within half a step
LARGE_MAP = 2000  # positions
SPARE_WORK = 0.02  # of all multiplications


@dataclass(frozen=True)
class Step:
    """A node that reads quantised tensors."""

    kind: str  # one of LAYERS or SWISHES, Add or MaxPool; or the Squeeze and the Excite of squeeze-and-excitation
    node: onnx.NodeProto
    inputs: tuple[str, ...]
    # The nodes after it whose work it does: a ReLU, by saturating at zero, or a matrix product's bias and scale.
    absorbed: tuple[onnx.NodeProto, ...] = ()

    @property
    def output(self) -> str:
        return (self.node, *self.absorbed)[-1].output[0]

    @property
    def stores(self) -> bool:
        """A matrix product writes floats, because what follows it in a transformer needs them."""
        return self.kind != "MatMul"


@dataclass
class Plan:
    readers: dict[str, int]  # how many nodes read each tensor
    shapes: dict[str, tuple[int, ...]]  # without the batch
    steps: dict[str, Step] = field(default_factory=dict)  # by the node's own output
    work: dict[str, int] = field(default_factory=dict)  # each step's multiplications by weights
    axes: dict[str, int] = field(default_factory=dict)  # the channel axis of each quantised tensor
    groups: dict[str, set[str]] = field(default_factory=dict)  # for each, all that have the same gains
    capped: set[str] = field(default_factory=set)  # those with one ceiling for all channels, as behind a ReLU6

    def join(self, *names: str) -> None:
        group = set().union(*(self.groups[name] for name in names))
        self.groups.update(dict.fromkeys(group, group))


def make_plan(graph: onnx.GraphProto, constants: dict[str, np.ndarray], *, locates: bool = False) -> Plan:
    """`locates` says that the graph's output ends with a locator's votes."""
    finder = _Finder(graph, constants)
    # The least noise in the votes moves the second look, and that changes more labels than all other rounding does.
    # Only a network such as MobileNet can afford exact votes: int8 is hardly quicker in the layers before them.
    exact = _behind_votes(graph) if locates and finder.thin else set()
    steps = list(filter(None, (finder.step(node) for node in graph.node if node.output[0] not in exact)))
    if exact and not steps:
        return make_plan(graph, constants)
    plan = Plan({name: len(nodes) for name, nodes in finder.readers.items()}, finder.shapes)
    for step in _without_loose_ends(steps, finder):
        plan.steps[step.node.output[0]], plan.work[step.node.output[0]] = step, finder.work(step)
        for name in (*step.inputs, step.output) if step.stores else step.inputs:
            plan.axes[name] = 1 if step.stores else -1
            plan.groups.setdefault(name, {name})
        if step.kind not in LAYERS:
            plan.join(*step.inputs[: 2 if step.kind == "Add" else 1], step.output)
        if step.kind == "Excite":
            plan.capped.add(step.inputs[1])
        plan.capped.update(node.output[0] for node in step.absorbed if node.op_type == "Clip")
    return plan


def _behind_votes(graph: onnx.GraphProto) -> set[str]:
    """All tensors that the last part of the output depends on."""
    return behind(graph.node, next(node for node in graph.node if OUTPUT in node.output).input[-1])[1]


def _without_loose_ends(steps: list[Step], finder: "_Finder") -> list[Step]:
    """Leave in float the first or small convolutions that only floats read: a ViT's patch embedding, and a locator.

    Rounding their outputs costs much fidelity, and saves next to no time.
    """
    spare = SPARE_WORK * sum(map(finder.work, steps))
    kept: list[Step] = []
    read: set[str] = set()
    for step in reversed(steps):
        if step.kind == "Conv" and step.output not in read and (step is steps[0] or finder.work(step) < spare):
            spare -= finder.work(step)
        else:
            kept.append(step)
            read.update(step.inputs)
    return kept[::-1]


class _Finder:
    """Is shown a graph's nodes in running order, and says which of them can be steps."""

    def __init__(self, graph: onnx.GraphProto, constants: dict[str, np.ndarray]) -> None:
        self.shapes = {
            value.name: tuple(side.dim_value for side in value.type.tensor_type.shape.dim[1:])
            for value in (*graph.input, *graph.value_info)
        }
        self.readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in names_read_by(node):
                self.readers[name].append(node)
        self._writers = {node.output[0]: node for node in graph.node}
        filters = (constants.get(node.input[1], ()) for node in graph.node if node.op_type == "Conv")
        depthwise = any(np.shape(weights)[1:2] == (1,) for weights in filters)
        self.thin = depthwise and all(node.op_type != "MatMul" for node in graph.node)  # as MobileNet is
        self._constants, self._integer, self._by_rows = constants, set[str](), dict[str, bool]()

    def step(self, node: onnx.NodeProto) -> Step | None:
        step = self._layer(node) if node.op_type in LAYERS else self._between_layers(node)
        if step is None or self._by_rows.setdefault(step.inputs[0], not step.stores) == step.stores:
            return None
        if step.stores and step.kind != "Squeeze":
            self._integer.add(step.output)
        return step

    def work(self, step: Step) -> int:
        if step.kind not in LAYERS:
            return 0
        shape = self.shapes.get(step.node.output[0], ())
        return self._constants[step.node.input[1]].size * math.prod(shape[1:] if step.stores else shape[:-1])

    def _layer(self, node: onnx.NodeProto) -> Step | None:
        source, *weights = filter(None, node.input)
        if source in self._constants or not all(name in self._constants for name in weights):
            return None
        matrix, integer = self._constants[weights[0]], source in self._integer
        if node.op_type == "MatMul":
            chosen = matrix.ndim == 2 and not integer
            return Step("MatMul", node, (source,), self._affine(node, matrix.shape[1])) if chosen else None
        # On a pooled picture, as in squeeze-and-excitation, a convolution costs nothing and is sensitive.
        pooled = self.shapes.get(source, ())[1:] == (1, 1) and not integer
        # The first layers of a thin network have few channels: as quick in float, and very sensitive.
        early = self.thin and math.prod(self.shapes.get(source, ())[1:]) > LARGE_MAP
        chosen = matrix.ndim == 4 and attributes_of(node).get("auto_pad", b"NOTSET") == b"NOTSET"
        return Step("Conv", node, (source,), self._rectifier(node)) if chosen and not pooled and not early else None

    def _between_layers(self, node: onnx.NodeProto) -> Step | None:
        kind, inputs = node.op_type, tuple(sorted(node.input, key=lambda name: name not in self._integer))
        if not inputs or inputs[0] not in self._integer:
            return None
        source, shape = inputs[0], self.shapes.get(inputs[0])
        if kind == "HardSwish" or (kind == "MaxPool" and len(node.output) == 1):
            return Step(kind, node, (source,))
        if shape is None:
            return None
        pooled = (shape[0], 1, 1)
        if kind == "Add" and inputs[1] in self._integer and self.shapes.get(inputs[1]) == shape:
            return Step(kind, node, inputs, self._rectifier(node))
        if kind in ("ReduceMean", "GlobalAveragePool") and self.shapes.get(node.output[0]) == pooled:
            excited = any(reader.op_type == "Mul" for reader in self.readers[source])  # else these are the features
            return Step("Squeeze", node, (source,)) if excited else None
        gate = self._writers.get(inputs[-1])
        if kind != "Mul" or gate is None or gate.op_type not in ("Sigmoid", "HardSigmoid"):
            return None
        if gate.input[0] != source:
            return Step("Excite", node, inputs) if self.shapes.get(inputs[1]) == pooled else None
        if gate.op_type == "Sigmoid":
            return Step("Swish", node, (source,))
        options = attributes_of(gate)
        usual = np.allclose([options.get("alpha", 0.2), options.get("beta", 0.5)], [1 / 6, 0.5])
        return Step("HardSwish", node, (source,)) if usual else None

    def _after(self, node: onnx.NodeProto) -> onnx.NodeProto | None:
        readers = self.readers[node.output[0]]
        return readers[0] if len(readers) == 1 else None

    def _rectifier(self, node: onnx.NodeProto) -> tuple[onnx.NodeProto, ...]:
        if (after := self._after(node)) is None:
            return ()
        floor = self._constants.get(after.input[1]) if after.op_type == "Clip" and len(after.input) > 1 else None
        return (after,) if after.op_type == "Relu" or (floor is not None and floor == 0) else ()

    def _affine(self, node: onnx.NodeProto, width: int) -> tuple[onnx.NodeProto, ...]:
        """The nodes that go on to add a constant to each of a product's columns, or to multiply it by one."""
        after = self._after(node)
        if after is None or after.op_type not in ("Add", "Mul"):
            return ()
        shapes = [self._constants[name].shape for name in after.input if name in self._constants]
        return (after, *self._affine(after, width)) if shapes == [(width,)] else ()
