import pytest

from tests.training.pictures import make_folders


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Three domains of three classes, ten images each. Tests must not change it."""
    return make_folders(tmp_path_factory.mktemp("stripes"))


@pytest.fixture(scope="session")
def tiny():
    """Options for a real timm network that is small enough to train in a second."""
    from t3a_training.config import Options

    defaults = {"backbone": "test_resnet", "pretrained": False, "image_size": 32, "steps": 2, "batch_size": 4}
    return lambda **changes: Options(**defaults | changes)
