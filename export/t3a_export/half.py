"""The fp16 featurizer, for GPUs."""

import copy

import numpy as np
from onnx import numpy_helper

from t3a_export.graphs import Graph, watch

LARGEST = float(np.finfo(np.float16).max)
HEADROOM = 4  # other cameras give larger activations than the few pictures that are checked


def to_fp16(fp32: Graph) -> Graph:
    from onnxruntime.transformers.float16 import convert_float_to_float16, convert_np_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    # The converter is shown empty weights, and only says which of them become fp16.
    model = copy.deepcopy(fp32.bare)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.empty(0, value.dtype), name) for name, value in fp32.constants.items()
    )
    model = convert_float_to_float16(model, max_finite_val=LARGEST, keep_io_types=True, disable_shape_infer=True)
    OnnxModel.graph_topological_sort(model.graph, is_deterministic=True)  # the converter appends its casts at the end
    half = Graph.of(model)
    for name, value in fp32.constants.items():
        if half.constants[name].dtype != value.dtype:
            value = convert_np_to_float16(value.ravel(), max_finite_val=LARGEST).reshape(value.shape)
        half.constants[name] = value
    return half


def largest_value(fp32: Graph, pixels: np.ndarray) -> float:
    """The largest weight or activation. A CPU computes an fp16 graph in fp32, so running it there hides overflow."""
    names = [name for node in fp32.bare.graph.node for name in node.output if name]
    return max(_peak(fp32.constants), *map(_peak, watch(fp32, names, pixels)))


def _peak(tensors: dict[str, np.ndarray]) -> float:
    floats = (value for value in tensors.values() if isinstance(value, np.ndarray) and value.dtype == np.float32)
    # Infinity is how attention masks are written, and fp16 holds it.
    return max((float(np.abs(value).max(initial=0, where=np.isfinite(value))) for value in floats), default=0.0)


def overflow_risk(peak: float) -> str | None:
    if peak * HEADROOM < LARGEST:
        return None
    return f"its values reach {peak:,.0f}, too near to fp16's limit of {LARGEST:,.0f}"
