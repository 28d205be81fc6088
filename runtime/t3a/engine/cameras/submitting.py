"""Gets a command to whoever holds a results folder's write lock, or takes the lock if nobody does."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from t3a.base.errors import InputError, StoreBusyError
from t3a.domain.reviews import StaleReviewError
from t3a.engine.cameras.cameras import Cameras
from t3a.engine.cameras.commands import Command
from t3a.store import Results, command_queue
from t3a.store.writer import Writer

PATIENCE = 15.0  # seconds to wait for the writer


class QueuedError(StoreBusyError):
    """The command waits in the store for a writer that has not answered."""


def submit(folder: Path, command: Command, patience: float | None = None) -> Any:
    """Return what the command returns, or raise what it raises. With a `patience`, it never stays queued."""
    with Results.latest(folder) as results:
        _ = results.head  # so that a wrong or damaged folder is named before anything is left in it
        key, deadline = None, time.monotonic() + (PATIENCE if patience is None else patience)
        while key is None or (outcome := command_queue.outcome(results, key)) is None:
            with suppress(StoreBusyError), _writing(folder, brief=True) as cameras:  # which applies the queue
                if key is None:
                    return cameras.carry_out(command)
                continue
            key = key or command_queue.add(results, command.to_json())
            if time.monotonic() > deadline:
                if patience is None:
                    raise QueuedError(
                        f"the program that writes {folder} has not answered yet. The change is queued for it."
                    )
                command_queue.withdraw(results, key)
                raise StoreBusyError(f"nothing was changed: the program that writes {folder} does not answer")
            time.sleep(0.05)
    error, value = json.loads(outcome)
    if error:
        raise (StaleReviewError if error == StaleReviewError.__name__ else InputError)(value)
    return value


def submit_alone(folder: Path, command: Command) -> Any:
    """Raise StoreBusyError while another program writes the folder."""
    with Results.latest(folder) as results:
        _ = results.head
    with _writing(folder, brief=False) as cameras:
        return cameras.carry_out(command)


@contextmanager
def _writing(folder: Path, *, brief: bool) -> Iterator[Cameras]:
    with (
        closing(Writer(folder, brief=brief)) as writer,
        closing(Cameras(writer.results.model, writer.results.head, writer)) as cameras,
    ):
        yield cameras
