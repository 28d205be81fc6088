"""Opens an onnxruntime session that really runs on the provider that was asked for."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from t3a.base.errors import DeviceError
from t3a.model.featurizer.installation import CPU, CUDA, TENSORRT, import_onnxruntime

Provider = str | tuple[str, dict[str, Any]]

INPUT = "pixels"  # uint8 (n, height, width, 3), RGB
OUTPUT = "features"  # float32 (n, d)


class ProviderError(DeviceError):
    """The provider did not start, so no other precision would run on it either."""


def provider_name(provider: Provider) -> str:
    return provider if isinstance(provider, str) else provider[0]


def device_of(provider: Provider) -> str:
    name = provider_name(provider).removesuffix("ExecutionProvider").lower()
    return "cuda" if "tensorrt" in name else name


def open_session(
    graph: Path | bytes, providers: Sequence[Provider] = (CPU,), *, threads: int = 1, batch: int | None = None
) -> Any:
    """Raises DeviceError if the first provider does not start, where onnxruntime would go on with the CPU.

    With `batch`, every shape is known: arithmetic on shapes is folded away, and TensorRT builds for that size alone.
    """
    ort = import_onnxruntime()
    wanted = provider_name(providers[0])
    if wanted not in ort.get_available_providers():
        raise ProviderError(f"this onnxruntime has no {wanted}, only {', '.join(ort.get_available_providers())}.")
    if device_of(wanted) == "cuda" and hasattr(ort, "preload_dlls"):
        with redirect_stdout(sys.stderr):  # it prints what it cannot find, and stdout is for results
            ort.preload_dlls()
    if wanted == TENSORRT:
        with suppress(ImportError, OSError):  # NVIDIA's wheel keeps the libraries where only its own import finds them
            import_module("tensorrt")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL  # another level gives other bits
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = wanted != CPU  # where it costs each thread a block of its own, and saves no time
    if batch:
        options.add_free_dimension_override_by_name("batch", batch)
    # Workers wait actively between the layers of one frame, and sleep as soon as it is done.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        source = graph if isinstance(graph, bytes) else str(graph)
        session = ort.InferenceSession(source, options, providers=list(providers), enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise DeviceError(f"onnxruntime {ort.__version__} cannot load it with {wanted}: {error}") from None
    session.disable_fallback()
    if wanted not in session.get_providers():
        raise ProviderError(f"{wanted} did not start.")
    return session


class FrameByFrame:
    """Runs in the caller's thread, one frame at a time.

    Batches gain nothing on a CPU, and this way neither a frame's bits nor the memory in use depend on its batch.
    """

    def __init__(self, session: Any, width: int) -> None:
        self._session = session
        self._width = width

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        features = np.empty((len(pixels), self._width), np.float32)
        for row in range(len(pixels)):
            features[row] = self._session.run([OUTPUT], {INPUT: pixels[row : row + 1]})[0][0]
        return features

    def close(self) -> None:
        """There is no thread to stop."""


def at_precision(providers: Sequence[Provider], precision: str) -> dict[str, dict[str, Any]]:
    """Turn CUDA's TF32 off at fp32, unless the caller chose: it keeps ten bits, and fp32 is asked for to get them all.

    At fp16 it stays on, because onnxruntime takes `use_tf32=0` to rule out every Tensor Core convolution.
    """
    pairs = ((provider, {}) if isinstance(provider, str) else provider for provider in providers)
    return {name: {"use_tf32": "0"} | own if (name, precision) == (CUDA, "fp32") else own for name, own in pairs}
