"""`t3a doctor`: what really works on this machine."""

from pathlib import Path
from typing import Annotated

import typer

from t3a_cli.table import table


def command(
    model: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="A model folder to check on this machine too.")
    ] = None,
) -> None:
    """Check which providers really start, and whether wheels conflict. The exit status is 1 if there is a problem."""
    from t3a_cli.checkup.doctor import examine

    findings = list(examine(model))
    print(table([[finding.state, finding.subject, finding.text] for finding in findings]))
    if any(finding.state == "problem" for finding in findings):
        raise typer.Exit(1)
