"""How long jobs report progress. Only the CLI prints it."""

from collections.abc import Callable

Progress = Callable[[str, float, int], None]
"""Called with the stage's name, the items done and the items in all. A fraction is the share of a long item."""


def silent(stage: str, done: float, total: int) -> None:
    """The default: report to nobody."""
