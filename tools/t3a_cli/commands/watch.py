"""`t3a watch`: live cameras, until it is told to stop."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from types import ModuleType
from typing import Annotated, NoReturn

import typer

from t3a.base.errors import T3AError

log = logging.getLogger(__name__)

STOP_SECONDS = 4.5  # after a signal, beyond which saving is given up; what was committed is intact


def command(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="The model, results folder and cameras.")],
    check: Annotated[bool, typer.Option("--check", help="Rehearse a start, writing nothing; exit.")] = False,
) -> None:
    """Classify live cameras, adapting to each. Visits are announced on stdout as JSON lines, and over MQTT."""
    if check:
        _check(config)
    signals = _Signals()

    from t3a.sources.live.config import read_config
    from t3a.sources.live.watch import Watch
    from t3a_cli.watch_display import Display

    display = Display()
    read = read_config(config)
    watch = Watch(read, display.write_event, _port().serving if read.metrics else None)
    signals.running = True
    try:
        with closing(watch), display.showing(watch):
            signals.on_hangup(lambda: watch.reread(lambda: read_config(config)))
            watch.run(signals.stopped)
    except T3AError as error:
        log.error("%s", error)
        _leave(1)
    log.info("stopped; everything is saved")
    _leave(0)


def _check(config: Path) -> NoReturn:
    from t3a.sources.live.config import read_config
    from t3a_cli.watch_check import check

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to save, and a silent camera is not waited for
    failed = False
    for finding in check(read_config(config)):
        print(f"{'ok    ' if finding.ok else 'FAILED'}  {finding.subject}: {finding.detail}", flush=True)
        failed = failed or not finding.ok
    _leave(int(failed))


def _port() -> ModuleType:
    """It needs an extra, and only a config with [metrics] needs it."""
    from t3a.web import watch_port

    return watch_port


def _leave(status: int) -> NoReturn:
    """Skip the interpreter's clean-up, in which a thread that hangs inside a decoder could crash it."""
    os._exit(status)


class _Signals:
    """The handler only sets a flag, because it may interrupt the holder of any lock."""

    def __init__(self) -> None:
        self.running = False
        self._received = self._hung_up = False
        if hasattr(signal, "SIGHUP"):  # one that comes during the start is seen to after it
            signal.signal(signal.SIGHUP, lambda *_: setattr(self, "_hung_up", True))
        for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._handle)

    def on_hangup(self, action: Callable[[], None]) -> None:
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: action())
        if self._hung_up:
            action()

    def stopped(self) -> bool:
        if self._received:
            threading.Thread(target=self._give_up, name="t3a-deadline", daemon=True).start()
        return self._received

    def _handle(self, number: int, frame: object) -> None:
        if not self.running:  # no frame has been classified yet
            _leave(0)
        self._received = True

    def _give_up(self) -> None:
        time.sleep(STOP_SECONDS)
        threading.Timer(0.2, _leave, (1,)).start()  # in case it is stderr that hangs
        with suppress(OSError):
            print("error: could not finish saving in time. What was committed is intact.", file=sys.stderr, flush=True)
        _leave(1)
