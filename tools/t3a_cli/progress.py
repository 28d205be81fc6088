"""Progress on stderr: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from t3a.base.progress import Progress

LOG_EVERY = 15.0  # seconds between lines, where stderr is not a terminal


class _Display:
    def __init__(self, stack: ExitStack) -> None:
        self._stage: str | None = None
        self._started = self._logged = 0.0
        self._first = 0.0
        self._bar = None
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            columns = (progress.BarColumn(), progress.TextColumn("{task.description}", markup=False))
            self._bar = stack.enter_context(
                progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            self._task = self._bar.add_task("", total=None)

    def __call__(self, stage: str, done: float, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage or done < self._first:
            self._stage, self._started, self._logged, self._first = stage, now, now, done
        line = f"{stage}: {int(done):,} of {total:,}" + (f" and {done % 1:.0%} of the next" if done % 1 else "")
        if done > self._first and now > self._started:
            rate = (done - self._first) / (now - self._started)
            line += f", {rate:.{1 if rate >= 1 else 2}f}/s" if rate >= 0.01 else ""
            line += f", {timedelta(seconds=round((total - done) / rate))} left"
        if self._bar is not None:
            self._bar.update(self._task, description=line, completed=done, total=total)
        elif now - self._logged >= LOG_EVERY or (done == total and self._logged > self._started):
            self._logged = now
            print(line, file=sys.stderr, flush=True)


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a callback that shows each stage's rate and time left."""
    with ExitStack() as stack:
        yield _Display(stack)
