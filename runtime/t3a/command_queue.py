"""Gets a command to whoever holds a results folder's write lock, or takes the lock if nobody does."""

import time
from contextlib import closing, suppress
from pathlib import Path

from t3a.control import Command, carry_out, check
from t3a.errors import InputError, StoreBusyError, StoreError, StoreFullError
from t3a.owner import Owner
from t3a.store import Results, database
from t3a.store.writer import Writer

PATIENCE = 15.0  # seconds to wait for the writer


def submit(folder: Path, command: Command) -> bool:
    """Return True once the command is applied, or False if it still waits in the queue for a busy writer."""
    with closing(Results(folder, database.connect(folder))) as results:
        check(command, results)
        with database.transaction(results.connection, folder):
            key = results.connection.execute(
                "INSERT INTO commands (command) VALUES (?)", (command.to_json(),)
            ).lastrowid
        deadline = time.monotonic() + PATIENCE
        while True:
            with suppress(StoreBusyError), closing(Writer(folder, create=False)) as writer:
                apply_queued(Owner(writer.results.model, writer.results.head, writer))
            row = results.row("SELECT error FROM commands WHERE key = ?", key)
            if row is None:
                return True
            if row[0] is not None:
                with database.transaction(results.connection, folder):
                    results.connection.execute("DELETE FROM commands WHERE key = ?", (key,))
                raise InputError(row[0])
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)


def apply_queued(owner: Owner) -> None:
    """Apply the waiting commands in order. One that is refused is marked with the reason, for its sender to read."""
    assert owner.writer
    with owner.lock:
        queued = list(owner.writer.results.rows("SELECT key, command FROM commands WHERE error IS NULL ORDER BY key"))
        for key, text in queued:
            try:
                carry_out(owner, Command.from_json(text), key)
            except StoreFullError:
                raise
            except (InputError, StoreError) as error:
                with owner.writer.transaction():
                    owner.writer.connection.execute("UPDATE commands SET error = ? WHERE key = ?", (str(error), key))
