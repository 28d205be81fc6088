"""What `t3a watch` shows: a live table on a terminal, and otherwise dated log lines."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from t3a.sources.live.watch import Watch

COLOURS = {"live": "green", "connecting": "yellow", "down": "red", "finished": "dim"}
NUMBERS = ("frames", "dropped", "still", "retries", "lag ms", "drift")


class Display(logging.Handler):
    """Takes over the log. A line that cannot be written, say to a full disk, is lost and stops nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._console: Any = None
        self._unwritten = b""
        for package in ("t3a", "t3a_cli"):
            logging.getLogger(package).handlers = [self]

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        line = f"{datetime.fromtimestamp(record.created):%Y-%m-%d %H:%M:%S} {prefix}{self.format(record)}"
        with suppress(OSError):
            if self._console:
                self._console.out(line, highlight=False)
            else:
                print(line, file=sys.stderr, flush=True)

    def write_event(self, line: str) -> None:
        """Unbuffered, so that a line counts as delivered only when it has left."""
        if self._console and sys.stdout.isatty():
            self._console.out(line, highlight=False)
            return
        self._unwritten = self._unwritten or f"{line}\n".encode()  # after an error, the same line is given again
        while self._unwritten:
            self._unwritten = self._unwritten[os.write(sys.stdout.fileno(), self._unwritten) :]

    @contextmanager
    def showing(self, watch: "Watch") -> Iterator[None]:
        if not sys.stderr.isatty():
            yield
            return
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True)
        live = Live(
            console=console,
            get_renderable=lambda: _table(watch),
            refresh_per_second=2,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._console = console
        try:
            with live:
                yield
        finally:
            self._console = None


def _table(watch: "Watch") -> Any:
    from rich.table import Column, Table
    from rich.text import Text

    failing, degraded = watch.problems()
    unwritable = [] if watch.writable else ["the results folder cannot be written"]
    table = Table(
        "camera",
        "state",
        "sees",
        *(Column(name, justify="right") for name in NUMBERS),
        box=None,
        pad_edge=False,
        caption=Text("\n".join([*failing, *degraded, *unwritable]), "red"),
        caption_justify="left",
    )
    for camera in watch.cameras:
        table.add_row(
            Text(camera.name),
            Text(camera.state, COLOURS[camera.state]),
            Text(f"{camera.label} {camera.confidence:.0%}" if camera.label else "-"),
            *(f"{count:,}" for count in (camera.classified, camera.dropped, camera.still, camera.reconnects)),
            "-" if camera.lag is None else f"{camera.lag * 1000:.0f}",
            f"{camera.drift:.2f}",
        )
    return table
