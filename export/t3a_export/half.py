"""The fp16 featurizer, for GPUs."""

import copy

import numpy as np
import onnx

from t3a_export.graphs import constants_of, watch

LARGEST = float(np.finfo(np.float16).max)
HEADROOM = 4  # other cameras give larger activations than the few pictures that are checked


def to_fp16(fp32: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    half = convert_float_to_float16(
        copy.deepcopy(fp32), max_finite_val=LARGEST, keep_io_types=True, disable_shape_infer=True
    )
    OnnxModel.graph_topological_sort(half.graph, is_deterministic=True)  # the converter appends its casts at the end
    return half


def largest_value(fp32: onnx.ModelProto, pixels: np.ndarray) -> float:
    """The largest weight or activation. A CPU computes an fp16 graph in fp32, so running it there hides overflow."""
    names = [name for node in fp32.graph.node for name in node.output if name]
    peak = _peak(constants_of(fp32.graph))
    return max(peak, *map(_peak, watch(fp32, names, pixels)))


def _peak(tensors: dict[str, np.ndarray]) -> float:
    floats = (value for value in tensors.values() if isinstance(value, np.ndarray) and value.dtype == np.float32)
    # Infinity is how attention masks are written, and fp16 holds it.
    return max((float(np.abs(value).max(initial=0, where=np.isfinite(value))) for value in floats), default=0.0)


def overflow_risk(peak: float) -> str | None:
    if peak * HEADROOM < LARGEST:
        return None
    return f"its values reach {peak:,.0f}, too near to fp16's limit of {LARGEST:,.0f}"
