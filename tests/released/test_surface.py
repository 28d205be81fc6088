"""A program that follows the user docs of ab3a05e keeps working: what they show is there, and needs nothing new."""

import pytest

from tests.released import surface
from tests.released.conftest import HERE

DOCUMENTED = set((HERE / "ab3a05e" / "answers" / "documented.txt").read_text().splitlines())
GIVEN_UP = (
    "command results --format = events",
    "command correct --no-csv",
)  # the starts of facts that no longer hold; CHANGELOG.md has the upgrade step for each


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
def test_what_the_user_docs_show_is_there(starts, describe, needs_torch):
    if needs_torch:
        pytest.importorskip("torch")
    then = {fact for fact in DOCUMENTED if fact.startswith(starts) and not fact.startswith(GIVEN_UP)}
    now = set(describe())
    assert then
    assert sorted(fact for fact in then - now if " needs " not in fact) == []
    assert sorted(fact for fact in now - then if fact.partition(" needs ")[0] in then) == []
