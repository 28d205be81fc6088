from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """The networks of a `Course`: real architectures, tiny, and with random weights."""
    pytest.importorskip("transformers")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[3] / "tools")
        from benchmarks.gpu.teachers import small_teachers

        return small_teachers(tmp_path_factory.mktemp("teachers"))
