"""Commands from other processes, for the one that holds the write lock. Anyone may add to this table."""

from t3a.base.errors import InputError
from t3a.store import database
from t3a.store.reader import Results


def add(results: Results, command: str) -> int:
    with database.transaction(results.connection, results.folder):
        return results.connection.execute("INSERT INTO commands (command) VALUES (?)", (command,)).lastrowid or 0


def applied(results: Results, key: int) -> bool:
    """Whether a command has been applied. One that was refused is removed, and raises the reason."""
    row = results.row("SELECT error FROM commands WHERE key = ?", key)
    if row and row[0] is not None:
        withdraw(results, key)
        raise InputError(row[0])
    return row is None


def waiting(results: Results) -> list[tuple[int, bytes]]:
    return list(results.rows("SELECT key, CAST(command AS BLOB) FROM commands WHERE error IS NULL ORDER BY key"))


def refuse(results: Results, key: int, reason: str) -> None:
    with database.transaction(results.connection, results.folder):
        results.connection.execute(
            "UPDATE commands SET error = ? WHERE key = ?", (reason.encode(errors="replace").decode(), key)
        )


def withdraw(results: Results, key: int) -> None:
    with database.transaction(results.connection, results.folder):
        remove(results, key)


def remove(results: Results, key: int) -> bool:
    """Call it inside the transaction that applies the command. Returns whether it was still there."""
    return bool(results.connection.execute("DELETE FROM commands WHERE key = ?", (key,)).rowcount)
