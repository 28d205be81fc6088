import shutil
from pathlib import Path

import pytest

from tests.training.pictures import make_folders

TRAINING = """
[training]
pretrained = false
image_size = 32
steps = 12
batch_size = 6
validate_every = 12
augment = false
"""


@pytest.fixture(scope="module")
def write_config(tmp_path_factory):
    """Writes a config beside a small dataset and the example's method."""
    pytest.importorskip("torch")
    home = tmp_path_factory.mktemp("home")
    make_folders(home / "stripes")
    shutil.copy(Path(__file__).parents[2] / "examples" / "own_method.py", home)

    def write(text, name="config"):
        (home / f"{name}.toml").write_text(f'datasets = "stripes"\nbackbones = "test_resnet"\n{text}\n{TRAINING}')
        return home / f"{name}.toml"

    return write
