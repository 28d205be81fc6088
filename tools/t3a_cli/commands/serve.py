"""`t3a serve`: the review page and the HTTP API, until it is told to stop."""

import logging
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from t3a.base.errors import InputError, T3AError
from t3a_cli.device_options import Device, DeviceOption, Precision, PrecisionOption

log = logging.getLogger(__name__)


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder. With --model it may be new.")],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Classify pictures that are posted, with this.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs a token in T3A_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="NUMBER", help="0 takes any that is free.")] = 8733,
    people: Annotated[bool, typer.Option(help="Show the pictures of people and vehicles.")] = True,
    deployments: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="When each camera ran.", show_default="RESULTS/deployments.csv"),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="With --model: drop the oldest posted frames above it.", show_default="4GB"),
    ] = None,
    max_age: Annotated[
        str | None, typer.Option(metavar="AGE", help="With --model: drop posted frames older than this, such as 30d.")
    ] = None,
    device: DeviceOption = Device.auto,
    precision: PrecisionOption = Precision.auto,
) -> None:
    """Review visits in a browser, and let other programs post pictures and read results."""
    from t3a.store.retention import checked_age, checked_size
    from t3a.web.access import Access, token_from_environment
    from t3a.web.app import make_app
    from t3a.web.context import Site
    from t3a.web.server import Server

    if (max_size or max_age) and not model:
        raise typer.BadParameter("they go with --model", param_hint="--max-size and --max-age")
    limits = checked_size(max_size) if max_size else None, checked_age(max_age) if max_age else None
    token, signals = token_from_environment(), []
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(host, port)))
        access = Access(token, local=server.local)
        if access.closed:
            raise InputError(
                f"other machines can reach {host}, so it needs a token. Set T3A_TOKEN to a long random one, such as "
                "`openssl rand -hex 16` prints, or leave --host out."
            )
        pipeline = None
        if model:
            from t3a.engine.pipeline import Pipeline, model_in_use

            opened = Pipeline(
                model_in_use(folder, model),
                folder,
                device=device.value,
                precision=precision.value,
                threads=1,
            )
            pipeline = stack.enter_context(opened)
            pipeline.on_upgrade = pipeline.upgrade
            pipeline.cameras.committer.retain(*limits)
        site = stack.enter_context(closing(Site(folder, pipeline, people=people, deployments=deployments)))
        for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
            if hasattr(signal, name):
                stack.callback(signal.signal, getattr(signal, name), signal.getsignal(getattr(signal, name)))
                signal.signal(getattr(signal, name), lambda number, _: signals.append(number))
        stack.callback(server.close, busy=site.busy)  # first of all
        server.start(make_app(access, site))
        print(f"Serving {folder} at {server.url}", flush=True)
        log.info("Press Ctrl-C to stop.")
        while not signals and server.alive and not (pipeline and pipeline.cameras.committer.failure):
            time.sleep(0.1)
        if not signals:
            raise (pipeline and pipeline.cameras.committer.failure) or T3AError("the server has stopped by itself")
