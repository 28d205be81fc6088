"""Finds onnxruntime, and says what is wrong with an installation and how to mend it."""

import os
import sys
from types import ModuleType

from t3a.errors import DeviceError

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

# The wheels of each family install into the same folder, so the last one overwrites the others.
ONNXRUNTIME_WHEELS = (
    "onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino", "onnxruntime-rocm",
)  # fmt: skip
OPENCV_WHEELS = ("opencv-python", "opencv-python-headless", "opencv-contrib-python", "opencv-contrib-python-headless")

_GPU_EXTRAS = "install t3a with its [gpu] extra (CUDA 13) or [gpu-cuda12]; on a Jetson, install NVIDIA's own wheel"


def import_onnxruntime() -> ModuleType:
    # An edge device should not report home. The variable is read on import; a user's own setting stands.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime

        onnxruntime.get_available_providers()  # uninstalling one of two wheels leaves an empty package behind
    except (ImportError, AttributeError) as error:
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


def cuda_driver() -> tuple[int, int] | None:
    """The newest major CUDA version that NVIDIA's driver supports, and the GPUs it sees. None without a driver."""
    import ctypes

    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version, count = ctypes.c_int(0), ctypes.c_int(0)
    driver.cuDriverGetVersion(ctypes.byref(version))
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    return version.value // 1000, count.value


def explain_cuda(wheels: dict[str, str], built_with_cuda: bool, driver: tuple[int, int] | None) -> str:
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
    elif driver[1] == 0:
        causes.append("NVIDIA's driver sees no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.")
    if causes or driver is None:
        return " ".join(causes)
    release = tuple(int(part) for part in wheels.get("onnxruntime-gpu", "0.0").split(".")[:2])
    if release >= (1, 27) and driver[0] < 13:
        return (
            f"onnxruntime-gpu {wheels['onnxruntime-gpu']} needs CUDA 13, and the driver supports CUDA {driver[0]}. "
            "Update the driver, or install t3a with its [gpu-cuda12] extra."
        )
    return (
        "The GPU is there, so the CUDA or cuDNN libraries are missing or of another version, or its memory is full. "
        f"For the libraries, {_GPU_EXTRAS}."
    )


def why_no_cuda() -> str:
    built_with_cuda = CUDA in import_onnxruntime().get_available_providers()
    return explain_cuda(installed(ONNXRUNTIME_WHEELS), built_with_cuda, cuda_driver())
