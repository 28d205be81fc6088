"""Gets a command to whoever holds a results folder's write lock, or takes the lock if nobody does."""

import time
from contextlib import closing, suppress
from pathlib import Path

from t3a.base.errors import StoreBusyError
from t3a.engine.cameras.cameras import Cameras
from t3a.engine.cameras.commands import Command, check
from t3a.store import Results, command_queue
from t3a.store.writer import Writer

PATIENCE = 15.0  # seconds to wait for the writer


def apply_waiting(writer: Writer) -> None:
    Cameras(writer.results.model, writer.results.head, writer).close()  # which applies the queue as it opens


def submit(folder: Path, command: Command) -> bool:
    """Return True once the command is applied, or False if it still waits in the queue for a busy writer."""
    with Results.latest(folder) as results:
        check(command, results)
        _ = results.head  # so that damage to it is named before anything is queued
        key = command_queue.add(results, command.to_json())
        deadline = time.monotonic() + PATIENCE
        while True:
            with suppress(StoreBusyError), closing(Writer(folder, brief=True)) as writer:
                apply_waiting(writer)
            if command_queue.applied(results, key):
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
