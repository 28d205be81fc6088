"""What T3A_CUDA may add to onnxruntime's CUDA provider. Each aid is off by default, and is left out if it fails."""

import ctypes
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from t3a.base.errors import DeviceError, InputError
from t3a.model import Model
from t3a.model.featurizer import installation
from t3a.model.featurizer.batching import Batcher
from t3a.model.featurizer.installation import CUDA, TENSORRT
from t3a.model.featurizer.session import Provider, at_precision, open_session

log = logging.getLogger(__name__)

AIDS = ("pinned", "graphs", "tensorrt")
_PORTABLE = 1  # CU_MEMHOSTREGISTER_PORTABLE


def named_aids() -> tuple[str, ...]:
    named = os.environ.get("T3A_CUDA", "").lower().replace(",", " ").split()
    if not set(named) <= set(AIDS):
        raise InputError(f"T3A_CUDA is {os.environ['T3A_CUDA']!r}; expected any of {', '.join(AIDS)}, with commas.")
    return tuple(aid for aid in AIDS if aid in named)


def start(
    model: Model,
    precision: str,
    look: int,
    providers: Sequence[Provider],
    aids: Sequence[str],
    check: Callable[[Batcher], None],
) -> tuple[Batcher, tuple[str, ...]]:
    """Start one look's graph with as many of the aids as pass `check`, and say which those are."""
    graph, wanted = model.graph(precision, look), [aid for aid in aids if aid != "pinned"]
    if "tensorrt" in wanted and precision != "fp16":
        log.warning("Going on without tensorrt, which serves fp16 only: at %s it would compute in TF32.", precision)
        wanted.remove("tensorrt")
    root = engine_cache(model, precision, look) if "tensorrt" in wanted else None

    def attempt(some: Sequence[str]) -> tuple[Batcher, tuple[str, ...]]:
        def session_for(count: int) -> Any:
            cache = root / str(count) if root and "tensorrt" in some else None
            listed = with_aids(providers, precision, graphs="graphs" in some, cache=cache)
            return open_session(graph, listed, batch=count if some else None)

        with ExitStack() as stack:
            batcher = Batcher(session_for, *list(model.widths.items())[look], captures="graphs" in aids)
            stack.enter_context(closing(batcher))
            pinned = ("pinned",) if "pinned" in aids and _pin(batcher) else ()
            check(batcher)
            stack.pop_all()
        return batcher, (*pinned, *some)

    # A graph that cannot be captured whole may still run on TensorRT, and the other way round.
    for some in ([wanted] if len(wanted) > 1 else []) + [[aid] for aid in reversed(wanted)]:
        try:
            return attempt(some)
        except Exception as error:  # onnxruntime's errors share no narrower base
            built = root and "tensorrt" in some and any(root.glob("*/*"))
            hint = f" If its cache is damaged, delete {root}." if built else ""
            log.warning("CUDA does not work with %s: %s%s", " and ".join(some), error, hint)
    return attempt(())


def with_aids(providers: Sequence[Provider], precision: str, *, graphs: bool, cache: Path | None) -> list[Provider]:
    """The providers of one session. With a `cache`, TensorRT comes first. A caller's own options stand."""
    listed = at_precision(providers, precision)
    if cache:
        if TENSORRT in installation.import_onnxruntime().get_available_providers():
            cache.mkdir(parents=True, exist_ok=True)  # the provider makes only the last folder of a path
        gpu = str(listed.get(CUDA, {}).get("device_id", 0))
        # Unlike CUDA's provider, this one takes "True" for a switch, and not "1".
        options = {"trt_fp16_enable": "True", "trt_engine_cache_enable": "True", "trt_engine_cache_path": str(cache)}
        listed = {TENSORRT: options | {"device_id": gpu} | listed.pop(TENSORRT, {})} | listed
    if graphs:  # only one provider of a session can capture it
        name, switch = (TENSORRT, "trt_cuda_graph_enable") if TENSORRT in listed else (CUDA, "enable_cuda_graph")
        listed[name] = {switch: "True" if name == TENSORRT else "1"} | listed.get(name, {})
    return list(listed.items())


def engine_cache(model: Model, precision: str, look: int = 0) -> Path:
    """The provider tells graphs apart by their names, not their weights, so each graph needs a folder of its own."""
    digest = "".join(model.manifest.checksums[name][:16] for name in model.manifest.variants[precision].files)
    try:
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    except RuntimeError:
        raise InputError("TensorRT needs a cache, and this user has no home. Set XDG_CACHE_HOME to a folder.") from None
    return root / "t3a" / "tensorrt" / f"{digest}-{look}-{installation.import_onnxruntime().__version__}"


def _pin(batcher: Batcher) -> bool:
    try:
        batcher.held.enter_context(pinned(batcher.staging, batcher.gpu))
    except DeviceError as error:
        log.warning("Going on without pinned buffers: %s", error)
        return False
    return True


@contextmanager
def pinned(array: np.ndarray, gpu: int) -> Iterator[None]:
    """Lock an array's pages in RAM, so that the GPU reads them directly, with no copy through the driver's buffer.

    onnxruntime's Python API allocates such memory in few of its versions, but its uploads recognise it in all.
    """
    driver = installation.load_driver()
    if driver is None:
        raise DeviceError("no NVIDIA driver was found.")
    device, context, address = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p(array.ctypes.data)

    def call(function: str, *arguments: object) -> None:
        if code := getattr(driver, function)(*arguments):
            raise DeviceError(f"{function} failed with CUDA's error {code}.")

    def in_context(function: str, *arguments: object) -> None:
        call("cuCtxPushCurrent_v2", context)
        try:
            call(function, *arguments)
        finally:
            call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), gpu)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)  # the one that onnxruntime uses
    try:
        in_context("cuMemHostRegister_v2", address, ctypes.c_size_t(array.nbytes), _PORTABLE)
        try:
            yield
        finally:
            with suppress(DeviceError):  # after a fault, every call fails, and the first error is the one to see
                in_context("cuMemHostUnregister", address)
    finally:
        driver.cuDevicePrimaryCtxRelease_v2(device)
