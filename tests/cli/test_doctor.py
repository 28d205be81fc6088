import os
import shutil
import subprocess
import sys

import pytest

from tests.models import make_model


def states(done):
    return {" ".join(line.split()[:2]) for line in done.stdout.splitlines()}


def first_on_path(folder):
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}


def test_a_sound_installation_and_model(cli, tmp_path):
    done = cli("doctor", make_model(tmp_path / "model", rejected=["fp16"]))
    assert {"ok CPUExecutionProvider", "ok model", "ok fp32", "note fp16", "ok int8", "ok auto"} <= states(done)
    assert "Azure" not in done.stdout


def test_conflicting_wheels_and_a_damaged_file_that_no_run_would_load(cli, tmp_path):
    wheels = ("onnxruntime-directml", "opencv-contrib-python", "nvidia-cudnn-cu12", "nvidia-cudnn-cu13")
    for name in wheels:  # what pip leaves behind of each
        record = tmp_path / f"{name.replace('-', '_')}-1.0.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    model = make_model(tmp_path / "model")
    (model / "source.npz").write_bytes(b"")
    done = cli("doctor", model, status=1, env=first_on_path(tmp_path))
    assert {"problem onnxruntime", "problem OpenCV", "problem cuDNN", "problem model"} <= states(done)
    assert "onnxruntime-directml`, then install only one" in done.stdout


DRIVER = """
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12080; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 40 + ordinal; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = device != 40 ? 0 : which == 75 ? 6 : which == 76 ? 1 : 0;
    return 0;
}
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it compiles a stand-in for libcuda")
def test_a_gpu_that_is_too_old_and_an_opencv_for_numpy_1(cli, tmp_path):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=DRIVER, text=True)
    (tmp_path / "cv2.py").write_text(  # OpenCV 4.8 beside NumPy 2 leaves its own folder, with a `typing`, on the path
        "import sys\nsys.path[:] = []\nraise ImportError('numpy.core.multiarray failed to import')"
    )
    done = cli("doctor", status=1, env=first_on_path(tmp_path) | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert {"note GPU", "problem OpenCV", "ok CPUExecutionProvider"} <= states(done)
    assert "The GPU is sm_61" in done.stdout
    assert 'pip install "numpy<2"' in done.stdout


def test_what_uninstalling_one_of_two_wheels_leaves(cli, tmp_path):
    (tmp_path / "onnxruntime.py").touch()
    done = cli("doctor", status=1, env=first_on_path(tmp_path))
    assert "installed but does not load" in done.stdout
