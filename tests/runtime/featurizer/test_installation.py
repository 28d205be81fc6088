import pytest

from t3a.featurizer.installation import explain_cuda

GPU = {"onnxruntime-gpu": "1.27.0"}


@pytest.mark.parametrize(
    ("wheels", "built_with_cuda", "driver", "words"),
    [
        ({**GPU, "onnxruntime": "1.27.0"}, False, (13, 1), "`pip uninstall onnxruntime-gpu onnxruntime`"),
        ({"onnxruntime": "1.27.0"}, False, (13, 1), "built without CUDA. Run `pip uninstall onnxruntime`"),
        (GPU, True, None, "No NVIDIA driver"),
        (GPU, True, (13, 0), "CUDA_VISIBLE_DEVICES"),
        (GPU, True, (12, 1), "needs CUDA 13, and the driver supports CUDA 12"),
        ({"onnxruntime-gpu": "1.26.0"}, True, (12, 1), "cuDNN libraries are missing"),
    ],
)
def test_each_cause_is_named(wheels, built_with_cuda, driver, words):
    assert words in explain_cuda(wheels, built_with_cuda, driver)
