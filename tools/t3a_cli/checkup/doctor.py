"""Checks an installation, and a model folder on it, by really starting each provider and precision."""

import io
import platform
from collections.abc import Iterator
from contextlib import redirect_stderr
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Literal

import numpy as np

from t3a.base.cores import usable_cores
from t3a.base.errors import DeviceError, ModelError
from t3a.model import Model
from t3a.model.featurizer import Featurizer, installation
from t3a.model.featurizer.installation import (
    CPU,
    CUDA,
    CUDNN_WHEELS,
    ONNXRUNTIME_WHEELS,
    OPENCV_WHEELS,
    conflict,
    installed,
)
from t3a.model.featurizer.session import open_session
from t3a_cli.checkup.process import isolated

# y = Conv(x, w), each float32 (1, 1, 1, 1), as an ONNX file. On CUDA a convolution needs cuDNN, which loads late.
CONVOLUTION = bytes.fromhex(
    "08093a6b0a0f0a01780a01771201792204436f6e761201675a1b0a017812160a14080112100a0208010a0208010a0208010a0208015a1b0a"
    "017712160a14080112100a0208010a0208010a0208010a020801621b0a017912160a14080112100a0208010a0208010a0208010a02080142"
    "040a001012"
)
REMOTE = "AzureExecutionProvider"  # it calls web services, and computes nothing


@dataclass(frozen=True)
class Finding:
    subject: str
    state: Literal["ok", "note", "problem"]
    text: str


def examine(model: Path | None = None) -> Iterator[Finding]:
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    yield Finding("system", "ok", f"{system}, usable cores: {usable_cores()}")
    yield _package("OpenCV", "cv2", OPENCV_WHEELS)
    try:
        ort = installation.import_onnxruntime()
    except DeviceError as error:
        yield Finding("onnxruntime", "problem", conflict(installed(ONNXRUNTIME_WHEELS)) or str(error))
        return
    yield _package("onnxruntime", "onnxruntime", ONNXRUNTIME_WHEELS)
    providers = {name: _provider(name) for name in ort.get_available_providers() if name != REMOTE}
    yield from providers.values()
    driver = installation.cuda_driver()
    if old := installation.old_gpu(driver):  # also where CUDA starts, since a model needs more kernels than the trial
        yield Finding("GPU", "note", old)
    if clash := installation.cudnn_conflict(installed(CUDNN_WHEELS)):
        yield Finding("cuDNN", "problem", clash)
    if CUDA not in providers:
        has_gpu = driver is not None and bool(driver.gpus)
        yield Finding("CUDA", "note", installation.why_no_cuda() if has_gpu else "not used: no NVIDIA GPU was found")
    if model is not None:
        yield from _model(model, cuda=CUDA in providers and providers[CUDA].state == "ok")


def _version(module: str) -> str:
    with redirect_stderr(io.StringIO()):  # NumPy prints a traceback for a package that was built for its last version
        return import_module(module).__version__


def _package(subject: str, module: str, family: tuple[str, ...]) -> Finding:
    wheels = installed(family)
    if clash := conflict(wheels):
        return Finding(subject, "problem", clash)
    try:
        version = isolated(_version, module)  # an OpenCV that fails to load leaves sys.path broken
    except (ImportError, AttributeError, DeviceError) as error:
        fix = f"Run `pip uninstall {' '.join(wheels)}`, then install" if wheels else "Install"
        fix = installation.numpy_advice(error) or f"{fix} t3a with its [cpu] or [gpu] extra."
        return Finding(subject, "problem", f"it does not load ({error}). {fix}")
    return Finding(subject, "ok", f"{next(iter(wheels), module)} {version}")


def _convolve(provider: str) -> float:
    feed = {"x": np.full((1, 1, 1, 1), 2, np.float32), "w": np.full((1, 1, 1, 1), 3, np.float32)}
    try:
        return open_session(CONVOLUTION, [provider]).run(None, feed)[0].item()
    except Exception as error:  # onnxruntime's errors share no narrower base, and cannot be pickled
        raise DeviceError(str(error)) from None


def _provider(name: str) -> Finding:
    try:
        if (product := isolated(_convolve, name)) != 6:
            raise DeviceError(f"it makes {product} of 2 x 3.")
    except DeviceError as error:
        advice = f" {installation.why_no_cuda()}" if name == CUDA else ""
        return Finding(name, "problem" if name == CPU else "note", f"listed, but does not work: {error}{advice}")
    return Finding(name, "ok", "starts, and computes")


def _start(folder: Path, device: str, precision: str) -> str:
    with Featurizer(Model.open(folder), device=device, precision=precision, measure=True) as featurizer:
        return featurizer.description


def _model(folder: Path, *, cuda: bool) -> Iterator[Finding]:
    try:
        model = Model.open(folder)
        model.verify()
    except ModelError as error:
        yield Finding("model", "problem", str(error))
        return
    yield Finding("model", "ok", f"{model.id}, {len(model.classes)} classes; every file matches its checksum")
    for device, precision in trials(model, cuda=cuda):
        subject = f"{precision} on {device}"
        if rejected := model.manifest.variants[precision].rejected:
            yield Finding(subject, "note", f"auto does not pick it, because {rejected}")
            continue
        try:
            isolated(_start, folder, device, precision)
            yield Finding(subject, "ok", "gives the right features for the model's probe pictures")
        except DeviceError as error:
            yield Finding(subject, "problem" if precision == model.manifest.most_exact else "note", str(error))
    try:
        yield Finding("auto", "ok", isolated(_start, folder, "auto" if cuda else "cpu", "auto"))
    except DeviceError as error:
        yield Finding("auto", "problem", str(error))


def trials(model: Model, *, cuda: bool) -> list[tuple[str, str]]:
    """Each device and precision that the model could run at."""
    pairs = [("cpu", "fp32"), ("cpu", "fp16"), ("cpu", "int8"), *([("cuda", "fp32"), ("cuda", "fp16")] if cuda else [])]
    return [pair for pair in pairs if pair[1] in model.manifest.variants]


def cuda_works() -> bool:
    return CUDA in installation.import_onnxruntime().get_available_providers() and _provider(CUDA).state == "ok"
