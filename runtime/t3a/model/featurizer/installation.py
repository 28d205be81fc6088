"""Finds onnxruntime, and says what is wrong with an installation and how to mend it."""

import ctypes
import os
import sys
from functools import partial
from types import ModuleType
from typing import NamedTuple

from t3a.base.errors import DeviceError

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"

# The wheels of each family install into the same folder, so the last one overwrites the others.
ONNXRUNTIME_WHEELS = (
    "onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino", "onnxruntime-rocm",
)  # fmt: skip
OPENCV_WHEELS = ("opencv-python", "opencv-python-headless", "opencv-contrib-python", "opencv-contrib-python-headless")
CUDNN_WHEELS = ("nvidia-cudnn-cu11", "nvidia-cudnn-cu12", "nvidia-cudnn-cu13")

OLDEST_GPU = 75  # Turing
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # of CUdevice_attribute
_GPU_EXTRAS = "install t3a with its [gpu] extra (CUDA 13) or [gpu-cuda12]; on a Jetson, install NVIDIA's own wheel"


def import_onnxruntime() -> ModuleType:
    # An edge device should not report home. The variable is read on import; a user's own setting stands.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime

        onnxruntime.get_available_providers()  # uninstalling one of two wheels leaves an empty package behind
    except (ImportError, AttributeError) as error:
        if advice := numpy_advice(error):
            raise DeviceError(f"onnxruntime does not load. {advice}") from None
        if wheels := installed(ONNXRUNTIME_WHEELS):
            raise DeviceError(
                f"onnxruntime is installed but does not load ({error}). Run `pip uninstall {' '.join(wheels)}`, then "
                "install t3a with one of its [cpu], [gpu] and [gpu-cuda12] extras."
            ) from None
        raise DeviceError(
            f"onnxruntime is not installed. Install t3a with its [cpu] extra. For an NVIDIA GPU, {_GPU_EXTRAS}."
        ) from None
    return onnxruntime


def installed(names: tuple[str, ...]) -> dict[str, str]:
    """The version of each of these wheels that is installed."""
    from importlib.metadata import distributions

    return {name: wheel.version for name in names for wheel in distributions(name=name)}


def conflict(wheels: dict[str, str]) -> str | None:
    if len(wheels) < 2:
        return None
    return (
        f"{' and '.join(wheels)} are installed together, and overwrite each other's files. "
        f"Run `pip uninstall {' '.join(wheels)}`, then install only one."
    )


def numpy_advice(error: Exception) -> str | None:
    """The fix, if an import failed because its package was built for NumPy 1, as JetPack's are."""
    if "numpy.core.multiarray" in str(error) or "_ARRAY_API" in str(error):
        return 'It was built for NumPy 1. Run `pip install "numpy<2"`; on a Jetson, the [jetson] extra does that.'
    return None


def cudnn_conflict(wheels: dict[str, str]) -> str | None:
    if len(wheels) < 2:
        return None
    return (
        f"{' and '.join(wheels)} are installed together, and overwrite each other's files. PyTorch 2.11 and newer "
        f"bring CUDA 13's. Run `pip uninstall {' '.join(wheels)}`, then install t3a again, with [gpu] on Python 3.11 "
        'or newer, or with [gpu-cuda12] and "torch<2.11".'
    )


class Driver(NamedTuple):
    cuda: int  # the newest major version that it supports
    gpus: tuple[int, ...]  # each one's compute capability, such as 75 for sm_75


def load_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def cuda_driver() -> Driver | None:
    """What NVIDIA's driver says, if there is one."""
    if (driver := load_driver()) is None:
        return None

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int(0)
        getattr(driver, function)(ctypes.byref(answer), *arguments)
        return answer.value

    count = ask("cuDeviceGetCount") if driver.cuInit(0) == 0 else 0
    gpus = [ask("cuDeviceGet", index) for index in range(count)]
    attribute = partial(ask, "cuDeviceGetAttribute")
    capabilities = (10 * attribute(_CAPABILITY_MAJOR, gpu) + attribute(_CAPABILITY_MINOR, gpu) for gpu in gpus)
    return Driver(ask("cuDriverGetVersion") // 1000, tuple(capabilities))


def old_gpu(driver: Driver | None) -> str | None:
    """Say so if the first GPU, which onnxruntime takes, is too old for what the GPU extras install."""
    if not driver or not driver.gpus or driver.gpus[0] >= OLDEST_GPU:
        return None
    fix = 'It may work with [gpu-cuda12] and "nvidia-cudnn-cu12<9.11".' if driver.gpus[0] >= 60 else "Use the CPU."
    return (
        f"The GPU is sm_{driver.gpus[0]}, and CUDA 13 and cuDNN since 9.11 have no kernels below sm_{OLDEST_GPU}. {fix}"
    )


def explain_cuda(wheels: dict[str, str], cudnn: dict[str, str], built_with_cuda: bool, driver: Driver | None) -> str:
    """Why CUDA does not start, and the fix."""
    if clash := conflict(wheels):
        return clash
    causes = []
    if not built_with_cuda:
        causes.append(
            f"This onnxruntime is built without CUDA. Run `pip uninstall {' '.join(wheels) or 'onnxruntime'}`, "
            f"then {_GPU_EXTRAS}."
        )
    if driver is None:
        causes.append("No NVIDIA driver was found. If there is a GPU, install its driver (in Docker, add --gpus all).")
    elif not driver.gpus:
        causes.append("NVIDIA's driver sees no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.")
    causes += filter(None, (old_gpu(driver), cudnn_conflict(cudnn)))
    if causes or driver is None:
        return " ".join(causes)
    release = tuple(int(part) for part in wheels.get("onnxruntime-gpu", "0.0").split(".")[:2])
    if release >= (1, 27) and driver.cuda < 13:
        return (
            f"onnxruntime-gpu {wheels['onnxruntime-gpu']} needs CUDA 13, and the driver supports CUDA {driver.cuda}. "
            "Update the driver, or install t3a with its [gpu-cuda12] extra."
        )
    return (
        "The GPU is there, so the CUDA or cuDNN libraries are missing or of another version, or its memory is full. "
        f"For the libraries, {_GPU_EXTRAS}."
    )


def why_no_cuda() -> str:
    built_with_cuda = CUDA in import_onnxruntime().get_available_providers()
    return explain_cuda(installed(ONNXRUNTIME_WHEELS), installed(CUDNN_WHEELS), built_with_cuda, cuda_driver())
