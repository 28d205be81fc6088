"""The pictures that are kept of live events' best frames."""

import json
import sqlite3
from collections.abc import Iterator, Mapping

from t3a.media.visit_picture import Kept
from t3a.store import database, packs
from t3a.store.reader import Results

OF_FRAME = "FROM pictures JOIN frames ON key = frame WHERE id = ?"
AT_ONCE = 1 << 20  # bytes that one step of retention drops


def find(results: Results, id: str) -> Kept | None:
    row = results.row(f"SELECT {packs.content('jpeg')}, crop {OF_FRAME}", id)
    return Kept(*row) if row and row[0] else None


def has(results: Results, id: str) -> bool:
    return bool(results.row(f"SELECT 1 {OF_FRAME}", id))


def save(connection: sqlite3.Connection, pictures: Mapping[str, Kept], into: packs.Packs) -> None:
    """By their frames' ids. One whose row was lost to a full disk is passed over."""
    query = "SELECT key FROM frames WHERE id = ? AND NOT EXISTS (SELECT 1 FROM pictures WHERE frame = key)"
    rows = [(key, kept.crop, kept.jpeg) for id, kept in pictures.items() for (key,) in connection.execute(query, (id,))]
    database.insert(connection, "pictures", into.placed("pictures", rows))


def drop(results: Results, *, reviewed: bool, keep: float = 0) -> Iterator[None]:
    """Drop, in steps, all but `keep` bytes: first those of empty frames, and within that the oldest."""
    query = f"""SELECT pictures.frame, {packs.length("jpeg")} FROM pictures
        JOIN frames ON key = pictures.frame LEFT JOIN corrections ON corrections.frame = key
        WHERE (corrections.label IS NOT NULL) = ?
        ORDER BY coalesce(corrections.label, frames.label) IS NOT ?, pictures.frame"""
    rows = list(results.rows(query, reviewed, results.model.label_of("empty")))
    excess, step, size = sum(length for _, length in rows) - keep, [], 0
    for key, length in rows:
        if excess <= 0:
            return
        step.append(key)
        excess, size = excess - length, size + length
        if size >= AT_ONCE or excess <= 0:
            # Asked again, because a review may have come between two steps.
            query = """DELETE FROM pictures WHERE frame IN (SELECT value FROM json_each(?))
                AND (? OR frame NOT IN (SELECT frame FROM corrections WHERE label IS NOT NULL))"""
            results.connection.execute(query, (json.dumps(step), reviewed))
            step, size = [], 0
            yield
