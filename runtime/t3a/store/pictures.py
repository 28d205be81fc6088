"""The pictures that are kept of the best frames of live cameras' visits."""

from collections.abc import Mapping

from t3a.media.visit_picture import Kept
from t3a.store.reader import Reader

OF_FRAME = "FROM pictures JOIN frames ON key = frame WHERE id = ?"


def find(results: Reader, id: str) -> Kept | None:
    return Kept(*row) if (row := results.row(f"SELECT jpeg, crop {OF_FRAME}", id)) else None


def has(results: Reader, id: str) -> bool:
    return bool(results.row(f"SELECT 1 {OF_FRAME}", id))


def save(results: Reader, pictures: Mapping[str, Kept]) -> None:
    """By their frames' ids. One whose row was lost to a full disk is passed over."""
    query = "INSERT OR IGNORE INTO pictures SELECT key, ?, ? FROM frames WHERE id = ?"
    results.connection.executemany(query, [(kept.crop, kept.jpeg, id) for id, kept in pictures.items()])
