"""A program written against the release keeps working: nothing public is removed, renamed or newly required."""

import pytest

from tests.released import surface
from tests.released.conftest import RELEASED

RECORDED = set((RELEASED / "answers" / "surface.txt").read_text().splitlines())


@pytest.mark.parametrize(
    ("starts", "describe", "needs_torch"),
    [
        ("t3a ", lambda: surface.names("t3a"), False),
        ("t3a_training.baselines ", lambda: surface.names("t3a_training.baselines"), True),
        ("command ", surface.commands, False),
        ("watch", lambda: surface.keys("watch"), False),
        ("sweep", lambda: surface.keys("sweep"), False),
    ],
    ids=["runtime", "baselines", "commands", "watch", "sweep"],
)
def test_the_surface_only_grows(starts, describe, needs_torch):
    if needs_torch:
        pytest.importorskip("torch")
    then, now = {line for line in RECORDED if line.startswith(starts)}, set(describe())
    assert then
    assert sorted(line for line in then - now if " needs " not in line) == []
    assert sorted(line for line in now - then if line.partition(" needs ")[0] in then) == []
