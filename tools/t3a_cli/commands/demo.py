"""`t3a demo`: the whole job, on a dataset that is made on the spot."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder, or an earlier demo's.")] = Path("t3a-demo"),
) -> None:
    """Train, export and adapt to a new camera in about a minute. It needs no dataset and downloads nothing."""
    from t3a_cli.demo.tour import run_demo

    run_demo(out)
