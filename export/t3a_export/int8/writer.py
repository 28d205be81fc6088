"""Writes the int8 featurizer as a QDQ graph: uint8 activations, int8 weights with a step for each filter.

onnxruntime fuses each DequantizeLinear, node and QuantizeLinear into one integer kernel, in NHWC.
"""

from functools import partial
from typing import Any

import numpy as np
import onnx

from t3a.base.progress import Progress
from t3a.model import Preprocessing
from t3a.model.featurizer.session import INPUT
from t3a_export.graphs import NORMALISED, Graph, append_node, assemble, attributes_of, normalisation, to_fp32
from t3a_export.int8.attention import with_integer_scores
from t3a_export.int8.calibration import Grid, Moments, calibrate
from t3a_export.int8.floats import tidied
from t3a_export.int8.plan import SWISHES, Plan, Step, make_plan
from t3a_export.int8.rounding import partners, round_plainly, round_weights, weight_steps

_OPERATORS = {"Squeeze": "GlobalAveragePool", "Excite": "Mul", **dict.fromkeys(SWISHES, "Mul")}
_SHARE = np.float32(1 / 255), np.uint8(0)  # the grid of a number from 0 to 1


class Quantiser:
    """Calibrates a backbone whose shapes are inferred, once, on uint8 `pixels` (n, height, width, 3)."""

    def __init__(
        self,
        backbone: Graph,
        preprocessing: Preprocessing,
        width: int,
        pixels: np.ndarray,
        progress: Progress,
        *,
        locates: bool = False,
    ) -> None:
        backbone = with_integer_scores(backbone, preprocessing, width, pixels)
        self._backbone, self._preprocessing, self._width, self._progress = backbone, preprocessing, width, progress
        self._nodes, self._constants = normalisation(preprocessing)
        self._constants |= backbone.constants
        self.plan = make_plan(backbone.bare.graph, self._constants, locates=locates)
        fp32 = to_fp32(backbone, preprocessing, width)
        self._grids, self._moments = calibrate(fp32, self.plan, self._constants, pixels, progress)
        self._rounded: dict[str, np.ndarray] = {}  # rounding is the slow part, and the same in every graph

    def graph(self, float_steps: int = 0) -> Graph:
        """The featurizer, with the plan's first `float_steps` left in float."""
        constants, nodes = dict(self._constants), self._backbone.bare.graph.node
        writer = _Writer(list(self._nodes), constants, self.plan, self._grids, self._preprocessing, self._rounded)
        steps = dict(list(self.plan.steps.items())[float_steps:])
        for done, node in enumerate(nodes, 1):
            if step := steps.get(node.output[0]):
                writer.add_step(step, self._moments.get(node.output[0]))
            elif node.output[0] not in writer.done:
                writer.nodes.append(node)
            self._progress("rounding weights", done, len(nodes))
        return assemble(tidied(writer.nodes, constants), constants, self._preprocessing, self._width, self._backbone)


class _Writer:
    """Offers each quantised tensor both as bytes and, under its old name, as floats. What nobody reads is dropped."""

    def __init__(
        self,
        nodes: list[onnx.NodeProto],
        constants: dict[str, np.ndarray],
        plan: Plan,
        grids: dict[str, Grid],
        preprocessing: Preprocessing,
        rounded: dict[str, np.ndarray],
    ) -> None:
        self.nodes, self._rounded = nodes, rounded
        self._node = partial(append_node, nodes, constants, "int8")
        self.stored: dict[str, str] = {}  # a tensor's name -> that of its bytes
        self.done: set[str] = set()  # the outputs of nodes that a step absorbed
        self._constants, self._plan, self._grids, self._preprocessing = constants, plan, grids, preprocessing

    def add_step(self, step: Step, moments: Moments | None) -> None:
        self.done.update(node.output[0] for node in step.absorbed)
        options = attributes_of(step.node)
        if moments is not None:
            inputs = self._layer_inputs(step, moments, options)
        elif step.kind in SWISHES:
            inputs = [self._read(step.inputs[0]), self._gate(step)]
        else:
            inputs = [self._read(name) for name in step.inputs]
        if not step.stores:
            self._as_before(step, self._node("Gemm", *inputs, transB=1))  # which, unlike MatMul, has a bias
            return
        operator = _OPERATORS.get(step.kind, step.kind)
        self._store(step.output, self._node(operator, *inputs, **(options if operator == step.kind else {})))
        gains = self._grids[step.output].gains.astype(np.float32)
        self._node("Mul", self._read(step.output), gains[:, None, None], output=step.output)

    def _as_before(self, step: Step, rows: str) -> None:
        """Give a product's rows the shape that they had in the float graph."""
        sides = self._plan.shapes.get(step.output, (0,))
        shape: Any = np.array([-1, *sides], np.int64)
        if not all(sides):
            leading = self._node("Shape", step.inputs[0], end=-1)
            shape = self._node("Concat", leading, np.array([-1], np.int64), axis=0)
        self._node("Reshape", rows, shape, output=step.output)

    def _gate(self, step: Step) -> str:
        """What a swish multiplies its input by, from 0 to 1. It depends on the input's value with its gains."""
        reach, gains = SWISHES[step.kind], np.rint(255 * self._grids[step.inputs[0]].gains).astype(np.uint8)
        real = self._node(
            "Mul", self._read(step.inputs[0]), self._node("DequantizeLinear", gains[None, :, None, None], *_SHARE)
        )
        grid = np.float32(reach / 127), np.uint8(127)
        cut = self._node("QuantizeLinear", real, *grid)
        if step.kind == "HardSwish":  # saturation has cut it to -3..3, so the same bytes are the hard sigmoid
            return self._node("DequantizeLinear", cut, np.float32(1 / 254.5), np.uint8(0))
        sigmoid = self._node("Sigmoid", self._node("DequantizeLinear", cut, *grid))
        return self._node("DequantizeLinear", self._node("QuantizeLinear", sigmoid, *_SHARE), *_SHARE)

    def _store(self, name: str, scaled: str) -> None:
        grid = self._grids[name]
        self.stored[name] = self._node("QuantizeLinear", scaled, np.float32(grid.step), np.uint8(grid.zero))

    def _read(self, name: str) -> str:
        """The tensor as an integer kernel reads it, which is without its gains."""
        grid = self._grids[name]
        if name not in self.stored:
            self._store(name, self._without_gains(name, (1 / grid.gains).astype(np.float32)))
        return self._node("DequantizeLinear", self.stored[name], np.float32(grid.step), np.uint8(grid.zero))

    def _without_gains(self, name: str, inverse: np.ndarray) -> str:
        """Floats as a map or, for a matrix product, as rows."""
        if self._plan.axes[name] == 1:
            return name if name in self._plan.capped else self._node("Mul", name, inverse[:, None, None])
        writer = next(node for node in reversed(self.nodes) if name in node.output)
        affine = [self._constants.get(other, np.empty(0)) for other in writer.input[1:]]
        if writer.op_type == "LayerNormalization" and all(np.shape(one) == inverse.shape for one in affine):
            scaled = self._node(
                writer.op_type, writer.input[0], *(inverse * one for one in affine), **attributes_of(writer)
            )
        else:
            scaled = self._node("Mul", name, inverse)
        return self._node("Reshape", scaled, np.array([-1, len(inverse)], np.int64))

    def _read_pixels(self, pads: list[int]) -> str:
        """The pixels as they come, which are bytes already. Padding has the mean colour, as zero has in training."""
        pixels, (top, left, bottom, right) = INPUT, pads
        if any(pads):
            height, width = self._preprocessing.size
            colour = np.rint(255 * np.array(self._preprocessing.mean)).astype(np.uint8)
            border = np.tile(colour, (1, top + height + bottom, left + width + right, 1))
            border[:, top : top + height, left : left + width] = 0
            padded = self._node("Pad", pixels, np.array([0, top, left, 0, 0, bottom, right, 0], np.int64))
            pixels = self._node("BitwiseOr", padded, border)
        planes = self._node("Transpose", pixels, perm=[0, 3, 1, 2])
        return self._node("DequantizeLinear", planes, np.float32(1), np.uint8(0))

    def _round(self, step: Step, *arguments: Any) -> np.ndarray:
        if step.node.output[0] not in self._rounded:
            self._rounded[step.node.output[0]] = round_weights(*arguments)
        return self._rounded[step.node.output[0]]

    def _matrix(self, step: Step) -> tuple[np.ndarray, np.ndarray]:
        """A product's weights (columns, inputs) and bias, with the nodes that it absorbs folded in."""
        weights = self._constants[step.node.input[1]].T
        bias = np.zeros(len(weights))
        for node in step.absorbed:
            (values,) = (self._constants[name] for name in node.input if name in self._constants)
            weights, bias = (
                (weights, bias + values) if node.op_type == "Add" else (weights * values[:, None], bias * values)
            )
        return weights, bias

    def _layer_inputs(self, step: Step, moments: Moments, options: dict[str, Any]) -> list[str]:
        """The input, weights and bias of a convolution or a product, with the gains on both its sides folded in."""
        original, *rest = (
            (self._constants[name] for name in step.node.input[1:] if name) if step.stores else self._matrix(step)
        )
        filters, channels, taps = *original.shape[:2], original[0, 0].size
        groups = options.get("group", 1)
        if step.inputs[0] == NORMALISED and step.stores:
            source = self._read_pixels(options.pop("pads", [0, 0, 0, 0]))
            grid = Grid(1 / (255 * np.array(self._preprocessing.std)), 1.0, 0)
            offsets = 255 * np.array(self._preprocessing.mean)
        else:
            source, grid = self._read(step.inputs[0]), self._grids[step.inputs[0]]
            offsets = np.zeros_like(grid.gains)

        def by_filter(values: np.ndarray) -> np.ndarray:
            return values[None] if groups == 1 else values.reshape(groups, -1).repeat(filters // groups, axis=0)

        gains, out_gains = grid.gains.repeat(taps), self._grids[step.output].gains if step.stores else np.ones(filters)
        weights = original.reshape(filters, -1) * by_filter(gains) / out_gains[:, None]
        bias = (rest[0] if rest else np.zeros(filters)) / out_gains
        partner = partners(channels, taps)
        # The second bound keeps the bias of a filter that training silenced within int32.
        steps = np.maximum(weight_steps(weights, partner), np.abs(bias) / grid.step / 2**29 + 1e-20).astype(np.float32)
        scaled = weights / steps[:, None]
        rounded = self._round(step, scaled, partner, moments, gains) if groups == 1 else round_plainly(scaled)

        # The bias takes up what rounding does to the mean output, and the mean that pixels still carry.
        means = by_filter(moments.sums / moments.count / gains)
        bias = bias / steps + ((scaled - rounded) * means - rounded * by_filter(offsets.repeat(taps))).sum(1)
        counts = np.rint(bias / grid.step).astype(np.int32)
        return [
            source,
            self._node("DequantizeLinear", rounded.reshape(original.shape), steps, np.zeros(filters, np.int8), axis=0),
            self._node("DequantizeLinear", counts, steps * np.float32(grid.step), axis=0),
        ]
