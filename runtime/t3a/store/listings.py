"""Folders whose files all have their rows, so that a run need not look those up one by one."""

from collections.abc import Iterable
from typing import NamedTuple

from t3a.store.reader import Results


class Checked(NamedTuple):
    """Triggers remove it when a row of its folder changes. See formats/2.sql."""

    folder: str
    until: int
    signature: str
    about: str


def checked(results: Results, camera: str, root: str) -> dict[str, Checked]:
    query = "SELECT folder, until, signature, about FROM listings WHERE camera = ? AND root = ?"
    return {row[0]: Checked(*row) for row in results.rows(query, camera, root)}


def save(results: Results, camera: str, root: str, folders: Iterable[Checked]) -> None:
    """Call it inside a writer's transaction."""
    rows = [(camera, one.folder, root, one.until, one.signature, one.about) for one in folders]
    results.connection.executemany("REPLACE INTO listings VALUES (?, ?, ?, ?, ?, ?)", rows)
