import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def test_data():
    """The folder of real images, golden outputs and recorded features."""
    folder = os.environ.get("T3A_TEST_DATA")
    if not folder:
        pytest.skip("T3A_TEST_DATA is not set")
    assert Path(folder).is_dir(), f"T3A_TEST_DATA names {folder}, which does not exist"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run the real command in a process of its own, and check its exit status."""

    def call(*arguments, status=0, **options):
        command = [sys.executable, "-m", "t3a_cli", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return call


@pytest.fixture(scope="session")
def program():
    """Find a program. Without it the test is skipped, except in CI."""

    def find(name):
        found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
        return found

    return find


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A small real model folder, which calls red pictures empty, green ones deer and blue ones fox."""
    from tests.models import make_model

    return make_model(tmp_path_factory.mktemp("models") / "model")


@pytest.fixture(scope="session")
def wider(tmp_path_factory):
    """The featurizer of `model`, with a further class between each two of its own."""
    from tests.models import HUES, make_model

    return make_model(tmp_path_factory.mktemp("models") / "wider", HUES)


@pytest.fixture(scope="session")
def other(tmp_path_factory):
    """The classes of `wider`, on another featurizer."""
    from tests.models import HUES, make_model

    return make_model(tmp_path_factory.mktemp("models") / "other", HUES, size=(24, 24), features=24, seed=1)
