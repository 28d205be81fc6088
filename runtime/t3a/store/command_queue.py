"""Commands from other processes, for the one that holds the write lock. Anyone may add to this table."""

from t3a.store import database
from t3a.store.reader import Reader


def add(results: Reader, command: str) -> int:
    with database.transaction(results.connection, results.folder):
        return results.connection.execute("INSERT INTO commands (command) VALUES (?)", (command,)).lastrowid or 0


def waiting(results: Reader) -> list[tuple[int, bytes]]:
    return list(results.rows("SELECT key, CAST(command AS BLOB) FROM commands WHERE outcome IS NULL ORDER BY key"))


def answer(results: Reader, key: int, outcome: str) -> None:
    """Call it inside the transaction that applies the command, or inside one that refuses it."""
    results.connection.execute("UPDATE commands SET command = '', outcome = ? WHERE key = ?", (outcome, key))


def outcome(results: Reader, key: int) -> str | None:
    """Return None while the command waits. Otherwise it is removed."""
    (found,) = results.row("SELECT outcome FROM commands WHERE key = ?", key)
    if found is not None:
        withdraw(results, key)
    return found


def withdraw(results: Reader, key: int) -> None:
    with database.transaction(results.connection, results.folder):
        results.connection.execute("DELETE FROM commands WHERE key = ?", (key,))
