"""The ladder of formats: `formats/N.sql` takes a store from format N - 1 to N, and a new store climbs from nothing."""

import sqlite3
from contextlib import closing
from pathlib import Path

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"t3a\0", "big")


def version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def migrate(connection: sqlite3.Connection) -> None:
    """Climb to the current format in one transaction, so that a kill leaves the store as it was."""
    steps = [Path(__file__).with_name("formats") / f"{n}.sql" for n in range(version(connection) + 1, FORMAT + 1)]
    if steps:
        script = "\n".join(step.read_text(encoding="utf-8") for step in steps)
        try:
            connection.executescript(
                f"BEGIN IMMEDIATE; {script}\n"
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT"
            )
        finally:
            connection.rollback()


def present_as_current(connection: sqlite3.Connection) -> None:
    """Let a reader query an older store as a current one, without writing to it.

    Temporary tables and views stand in for what it lacks. So a format may add tables, and columns whose default is
    right for old rows; any other change must be mirrored here.
    """
    connection.execute("PRAGMA temp_store = MEMORY")
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as current:
        migrate(current)
        schema = "SELECT name, sql FROM sqlite_master WHERE type = ? AND name != 'timeline'"
        for table, _ in current.execute(schema, ("table",)).fetchall():
            has = {column[1] for column in connection.execute(f"PRAGMA main.table_info({table})")}
            columns = {column[1]: column[4] or "NULL" for column in current.execute(f"PRAGMA table_info({table})")}
            if has != columns.keys():
                listed = ", ".join(name if name in has else f"{default} AS {name}" for name, default in columns.items())
                source = f"FROM main.{table}" if has else "WHERE 0"
                connection.execute(f"CREATE TEMP VIEW {table} AS SELECT {listed} {source}")
        for _, view in current.execute(schema, ("view",)).fetchall():
            connection.execute(view.replace("VIEW", "TEMP VIEW", 1))
    connection.executescript(
        """CREATE TEMP TABLE timeline (frame INTEGER PRIMARY KEY, camera TEXT, turn INTEGER, moment REAL);
        INSERT INTO timeline SELECT * FROM moments; CREATE INDEX timeline_in_order ON timeline (camera, moment, turn)"""
    )
