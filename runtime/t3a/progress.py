"""How long jobs report progress. Only the CLI prints it."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the items done and the items in all."""


def silent(stage: str, done: int, total: int) -> None:
    """The default: report to nobody."""
