import pytest

from t3a.model.featurizer.installation import Driver, explain_cuda

GPU = {"onnxruntime-gpu": "1.27.0"}


@pytest.mark.parametrize(
    ("wheels", "built_with_cuda", "driver", "words"),
    [
        ({**GPU, "onnxruntime": "1.27.0"}, False, Driver(13, (75,)), "`pip uninstall onnxruntime-gpu onnxruntime`"),
        ({"onnxruntime": "1.27.0"}, False, Driver(13, (75,)), "built without CUDA. Run `pip uninstall onnxruntime`"),
        (GPU, True, None, "No NVIDIA driver"),
        (GPU, True, Driver(13, ()), "CUDA_VISIBLE_DEVICES"),
        (GPU, True, Driver(12, (75,)), "needs CUDA 13, and the driver supports CUDA 12"),
        ({"onnxruntime-gpu": "1.26.0"}, True, Driver(12, (75,)), "cuDNN libraries are missing"),
        (GPU, True, Driver(12, (61, 86)), "sm_61, and CUDA 13 and cuDNN since 9.11 have no kernels below sm_75"),
    ],
)
def test_each_cause_is_named(wheels, built_with_cuda, driver, words):
    assert words in explain_cuda(wheels, {}, built_with_cuda, driver)
