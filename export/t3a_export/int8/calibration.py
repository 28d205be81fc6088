"""Watches the float graph on real pictures: each channel's range, and how each layer's inputs vary together."""

import math
from dataclasses import dataclass

import numpy as np
import onnx

from t3a.base.progress import Progress
from t3a_export.graphs import Graph, attributes_of, watch
from t3a_export.int8.plan import LAYERS, SWISHES, Plan

POSITIONS = 64  # sampled from each picture for each layer
BLOCK = 576  # inputs whose correlations are kept together; memory and time grow with it
GAIN_FLOOR = 0.15  # of the widest channel's range: a channel that is quiet here may be loud on another camera


class Moments:
    """The mean and the block-diagonal second moments of the rows that a layer multiplies by its weights."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self.spans = [slice(start, min(start + BLOCK, width)) for start in range(0, width, BLOCK)]
        self.sums = np.zeros(width)
        self.products = [np.zeros((span.stop - span.start,) * 2, np.float32) for span in self.spans]
        self._waiting: list[np.ndarray] = []

    def add(self, rows: np.ndarray) -> None:
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= 256:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        rows, self._waiting = np.concatenate(self._waiting), []
        self.count += len(rows)
        self.sums += rows.sum(0, dtype=np.float64)
        for span, product in zip(self.spans, self.products, strict=True):
            product += rows[:, span].T @ rows[:, span]


@dataclass(frozen=True)
class Grid:
    """How a tensor is stored: channel c holds `gains[c] * step * (byte - zero)`."""

    gains: np.ndarray
    step: float
    zero: int


def calibrate(
    fp32: Graph, plan: Plan, constants: dict[str, np.ndarray], pixels: np.ndarray, progress: Progress
) -> tuple[dict[str, Grid], dict[str, Moments]]:
    """Returns each quantised tensor's grid, and each layer's moments by the name of its step."""
    rng = np.random.default_rng(0)
    low: dict[str, np.ndarray] = {}
    high: dict[str, np.ndarray] = {}
    moments: dict[str, Moments] = {}
    for done, tensors in enumerate(watch(fp32, list(plan.axes), pixels), 1):
        for name, axis in plan.axes.items():
            others = tuple(np.delete(np.arange(tensors[name].ndim), axis))
            room = 1.0 if axis != 1 or name in plan.capped else _headroom(tensors[name][0, 0].size)
            low[name] = np.minimum(low.get(name, 0), room * tensors[name].min(others))
            high[name] = np.maximum(high.get(name, 0), room * tensors[name].max(others))
        for name, step in plan.steps.items():
            if step.kind in LAYERS:
                rows = _rows(step.node, tensors[step.inputs[0]], constants[step.node.input[1]].shape[2:], rng)
                if name not in moments:
                    moments[name] = Moments(rows.shape[1])
                moments[name].add(rows)
        progress("calibrating int8", done, len(pixels))
    for layer in moments.values():
        layer.flush()
    return _grids(plan, low, high), moments


def _headroom(positions: int) -> float:
    """How far a range reaches beyond what was seen: 57% on a 7 x 7 map, 4% on one of 112 x 112.

    Small, late maps respond to things, and calibration cannot show them all; there, clipping costs far more than a
    coarser grid. Large, early maps have shown their extremes, and need a fine grid for dim pictures.
    """
    return min(1.6, 1 + 4 / positions**0.5)


def _rows(node: onnx.NodeProto, tensor: np.ndarray, kernel: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Some of a layer's input rows. For a convolution these are patches, laid out as (channel, y, x)."""
    if node.op_type == "MatMul":
        rows = tensor.reshape(-1, tensor.shape[-1])
        return rows[rng.permutation(len(rows))[:POSITIONS]]
    options = attributes_of(node)
    top, left, bottom, right = options.get("pads", (0, 0, 0, 0))
    (step_y, step_x), (gap_y, gap_x) = options.get("strides", (1, 1)), options.get("dilations", (1, 1))
    padded = np.pad(tensor[0], ((0, 0), (top, bottom), (left, right))) if top + left + bottom + right else tensor[0]
    reach = (gap_y * (kernel[0] - 1) + 1, gap_x * (kernel[1] - 1) + 1)
    windows = np.lib.stride_tricks.sliding_window_view(padded.transpose(1, 2, 0), reach, (0, 1))
    windows = windows[::step_y, ::step_x, :, ::gap_y, ::gap_x]
    ys, xs = np.unravel_index(rng.permutation(windows.shape[0] * windows.shape[1])[:POSITIONS], windows.shape[:2])
    return windows[ys, xs].reshape(len(ys), -1)


def _grids(plan: Plan, low: dict[str, np.ndarray], high: dict[str, np.ndarray]) -> dict[str, Grid]:
    """Stretch narrow channels to use more of the one grid that a tensor has (Nagel et al., 2019).

    The gains cost nothing at run time: they fold into the weights of the layers on either side.
    """
    for operation in plan.steps.values():
        # A value so negative that the activation after it gives zero anyway need not be told from one more so.
        if operation.kind == "Add" and operation.absorbed:
            for term, other in (operation.inputs, operation.inputs[::-1]):
                if plan.readers[term] == 1:
                    low[term] = np.maximum(low[term], -high[other])
        elif operation.kind in SWISHES and plan.readers[source := operation.inputs[0]] == len(operation.node.input):
            low[source] = np.maximum(low[source], -SWISHES[operation.kind])
    grids = {}
    for name, group in plan.groups.items():
        span = np.max([high[member] - low[member] for member in group], axis=0).astype(np.float64)
        gains = np.ones_like(span) if group & plan.capped or not span.any() else span / span.max() + GAIN_FLOOR
        gains = np.ceil(gains / gains.max() * 255) / 255  # so that an integer kernel can multiply by them
        lowest, highest = (low[name] / gains).min(), (high[name] / gains).max()
        step = float(np.float32((highest - lowest) / 255)) or 1.0
        # Rounded up: short of the lowest value, a swish's gate would never quite shut.
        grids[name] = Grid(gains, step, min(math.ceil(-lowest / step), 255))
    for operation in plan.steps.values():
        if operation.kind == "MaxPool":  # it picks bytes, and changes none
            grids[operation.output] = grids[operation.inputs[0]]
    return grids
