"""Counts and narrow scans over a whole store, for the outputs and the report. A camera of None means all."""

import json
from collections.abc import Iterator
from typing import Any

from t3a.store.reader import Reader

REVIEWED = "frames LEFT JOIN corrections ON corrections.frame = frames.key"
OF_CAMERA = "camera IN (SELECT key FROM cameras WHERE coalesce(name = ?, 1))"


def folder_id(results: Reader) -> str:
    return results.row("SELECT id FROM folder")[0]


def count_files(results: Reader, camera: str | None, *, faulty: bool = False) -> int:
    return results.row(f"SELECT count(*) FROM files WHERE {OF_CAMERA} AND (NOT ? OR status != 'ok')", camera, faulty)[0]


def count_visits(results: Reader, camera: str | None, label: str | None) -> tuple[int, int]:
    """Return all, and those that are reviewed."""
    query = f"SELECT count(*), coalesce(sum(reviewed), 0) FROM visits WHERE {OF_CAMERA} AND instr(labels, ?)"
    return results.row(query, camera, json.dumps(label) if label else "[")


def faulty_files(results: Reader, camera: str, limit: int) -> list[tuple[str, str, str]]:
    """Return the path, status and error of each."""
    query = f"SELECT path, status, error FROM files WHERE {OF_CAMERA} AND status != 'ok' ORDER BY path LIMIT ?"
    return list(results.rows(query, camera, limit))


def frames_at_path(results: Reader, path: str, limit: int) -> list[str]:
    query = """SELECT frames.id FROM files JOIN frames ON frames.file = files.id
        WHERE files.camera IN (SELECT key FROM cameras) AND path = ? LIMIT ?"""
    return [id for (id,) in results.rows(query, path, limit)]


def count_reviewed(results: Reader, camera: str | None) -> int:
    query = "SELECT count(corrections.label) FROM corrections CROSS JOIN frames ON frames.key = frame"
    return results.row(f"{query} WHERE {OF_CAMERA}", camera)[0]


def sure_labels(results: Reader, camera: str | None) -> list[str]:
    """Return the labels of the frames that are reviewed, or not uncertain, with their further species."""
    sure = f"WHERE {OF_CAMERA} AND frames.label IS NOT NULL AND (NOT uncertain OR corrections.label IS NOT NULL)"
    query = f"""SELECT coalesce(corrections.label, frames.label) FROM {REVIEWED} {sure}
        UNION SELECT one.value FROM visits, json_each(labels) AS one WHERE {OF_CAMERA} AND reviewed
        UNION SELECT one.key FROM {REVIEWED}, json_each(animals) AS one {sure}
        UNION SELECT json_extract(one.value, '$[3][0][0]') FROM {REVIEWED}, json_each(subjects) AS one {sure}
            AND animals IS NULL AND json_extract(one.value, '$[3][0][0]') != frames.label"""
    return sorted({results.spellings.get(label, label) for (label,) in results.rows(query, *[camera] * 4)})


def has_zoneless_times(results: Reader, camera: str | None) -> dict[str, bool]:
    """By camera, for those with any time. A time with a zone ends in +HH:MM or -HH:MM."""
    query = """SELECT name, max(time NOT GLOB '*[+-][0-9][0-9]:[0-9][0-9]') FROM frames
        JOIN cameras ON cameras.key = camera WHERE coalesce(name = ?, 1) AND time IS NOT NULL GROUP BY name"""
    return {name: bool(zoneless) for name, zoneless in results.rows(query, camera)}


def label_counts(results: Reader, camera: str) -> Iterator[tuple[Any, ...]]:
    """Yield each label and source of time, with its frames, and those that adaptation changed."""
    query = f"""SELECT coalesce(corrections.label, frames.label), time_source,
            count(*), sum(frames.label != source_label)
        FROM {REVIEWED} WHERE camera = ? AND frames.label IS NOT NULL GROUP BY 1, 2"""
    return ((results.spellings.get(row[0], row[0]), *row[1:]) for row in results.rows(query, results.key(camera)))


def pictured_answers(results: Reader, camera: str) -> Iterator[tuple[Any, ...]]:
    """Yield each frame's label, seq, id, confidence, whether adaptation changed it, the revision of its review if it
    has one, and whether it has a thumbnail."""
    query = f"""SELECT coalesce(corrections.label, frames.label), seq, id, confidence, frames.label != source_label,
            CASE WHEN corrections.label IS NOT NULL THEN revision END, length(thumbnail) > 0
        FROM {REVIEWED} LEFT JOIN media ON media.frame = frames.key WHERE camera = ? AND frames.label IS NOT NULL"""
    return ((results.spellings.get(row[0], row[0]), *row[1:]) for row in results.rows(query, results.key(camera)))


def has_frames(results: Reader, *, detected: bool) -> bool:
    """Whether any frame was classified with a detector's boxes or, with False, without them."""
    return bool(results.row("SELECT 1 FROM frames WHERE label IS NOT NULL AND (subjects IS NOT NULL) = ?", detected))
