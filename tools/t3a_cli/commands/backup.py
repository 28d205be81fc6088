"""`t3a backup`: a safe copy of a results folder."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    copy: Annotated[Path, typer.Argument(metavar="COPY", help="A new or empty folder.")],
) -> None:
    """Copy a results folder as it is at one moment, and check the copy. Works while `run` or `watch` does."""
    from t3a.store.results import back_up

    back_up(folder, copy)
    print(f"{copy} is a results folder with all that was saved in {folder}.")
