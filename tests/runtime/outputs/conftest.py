import pytest

from tests.runtime.outputs.survey import Survey


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path.resolve())
