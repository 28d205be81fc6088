"""`t3a report`: a results folder as one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from t3a_cli.commands.results import Gap


def command(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file to write.", show_default="RESULTS/report.html")
    ] = None,
    camera: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Report only this camera. May be repeated."),
    ] = None,
    people: Annotated[bool, typer.Option(help="Include the pictures of people and vehicles.")] = False,
    deployments: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="When each camera ran, for rates.", show_default="RESULTS/deployments.csv"),
    ] = None,
    gap: Gap = None,
) -> None:
    """Write one HTML file, which works offline, in which to see and share the results."""
    from t3a.web.report import write_report
    from t3a_cli.progress import show_progress

    with show_progress() as progress:
        path = write_report(
            results,
            out,
            cameras=camera or (),
            people=people,
            deployments=deployments,
            gap=gap,
            progress=progress,
        )
    if path.is_file():  # a pipe may be standard output
        print(path)
