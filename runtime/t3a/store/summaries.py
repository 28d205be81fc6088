"""Counts and narrow scans over a whole store, for the outputs and the report. A camera of None means all."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from t3a.store.reader import Results
from t3a.store.records import FrameRecord

REVIEWED = "frames LEFT JOIN corrections ON corrections.frame = frames.key"
BOXED_PERSON = """subjects LIKE '%], "person", %'"""  # as each box's role follows its corners in that JSON
OF_CAMERA = "camera = coalesce(?, camera)"


def folder_id(results: Results) -> str:
    return results.row("SELECT id FROM folder")[0]


def count_files(results: Results, camera: str | None, *, faulty: bool = False) -> int:
    return results.row(f"SELECT count(*) FROM files WHERE {OF_CAMERA} AND (NOT ? OR status != 'ok')", camera, faulty)[0]


def faulty_files(results: Results, camera: str, limit: int) -> list[tuple[str, str, str]]:
    """Return the path, status and error of each."""
    query = """SELECT path, CASE WHEN status LIKE 'unfinished%' THEN 'partial' ELSE status END, error FROM files
        WHERE camera = ? AND status != 'ok' ORDER BY path LIMIT ?"""
    return list(results.rows(query, camera, limit))


def frames_at_path(results: Results, path: str, limit: int) -> list[str]:
    query = """SELECT frames.id FROM files JOIN frames ON frames.file = files.id
        WHERE files.camera IN (SELECT name FROM cameras) AND path = ? LIMIT ?"""
    return [id for (id,) in results.rows(query, path, limit)]


def count_reviewed(results: Results, camera: str | None) -> int:
    query = "SELECT count(corrections.label) FROM corrections JOIN frames ON frames.key = frame"
    return results.row(f"{query} WHERE {OF_CAMERA}", camera)[0]


def new_species(results: Results) -> list[str]:
    """Return the labels that reviewers or other tools gave, and the model lacks."""
    query = """SELECT label FROM corrections WHERE new_species UNION SELECT key FROM corrections, json_each(animals)
        UNION SELECT json_extract(one.value, '$[3][0][0]') FROM frames, json_each(subjects) AS one"""
    return [label for (label,) in results.rows(f"{query} ORDER BY 1") if label not in results.model.labels]


def sure_labels(results: Results, camera: str | None) -> list[str]:
    """Return the labels of the frames that are reviewed, or not uncertain, with their further species."""
    sure = f"WHERE {OF_CAMERA} AND frames.label IS NOT NULL AND (NOT uncertain OR corrections.label IS NOT NULL)"
    query = f"""SELECT coalesce(corrections.label, frames.label) FROM {REVIEWED} {sure}
        UNION SELECT one.key FROM {REVIEWED}, json_each(animals) AS one {sure}
        UNION SELECT json_extract(one.value, '$[3][0][0]') FROM {REVIEWED}, json_each(subjects) AS one {sure}
            AND animals IS NULL AND json_extract(one.value, '$[3][0][0]') != frames.label"""
    return [label for (label,) in results.rows(query, camera, camera, camera)]


def has_zoneless_times(results: Results, camera: str | None) -> dict[str, bool]:
    """By camera, for those with any time. A time with a zone ends in +HH:MM or -HH:MM."""
    query = f"""SELECT camera, max(time NOT GLOB '*[+-][0-9][0-9]:[0-9][0-9]') FROM frames
        WHERE {OF_CAMERA} AND time IS NOT NULL GROUP BY camera"""
    return {name: bool(zoneless) for name, zoneless in results.rows(query, camera)}


def label_counts(results: Results, camera: str) -> Iterator[tuple[str, str, int, int, int]]:
    """Yield each label and source of time, with its frames, those that adaptation changed, and those reviewed."""
    query = f"""SELECT coalesce(corrections.label, frames.label), time_source,
            count(*), sum(frames.label != source_label), count(corrections.label)
        FROM {REVIEWED} WHERE camera = ? AND frames.label IS NOT NULL GROUP BY 1, 2"""
    return results.rows(query, camera)


def with_people(results: Results, camera: str, labels: Collection[str]) -> Iterator[FrameRecord]:
    """Yield the frames with a person's box, or that any model, its plain head or a reviewer gave one of `labels`."""
    named = """EXISTS (SELECT 1 FROM json_each(?) WHERE value IN (frames.label, source_label, corrections.label)
        OR value IN (first_label, first_source_label)
        OR value IN (SELECT one.key FROM json_each(animals) AS one))"""
    return results.frames_where(
        f"WHERE frames.camera = ? AND ({BOXED_PERSON} OR {named})", camera, json.dumps([*labels])
    )


def pictured_answers(results: Results, camera: str) -> Iterator[Any]:
    """Yield seq, id, label, confidence, source label, correction, its revision, and whether there is a thumbnail."""
    query = f"""SELECT seq, id, frames.label, confidence, source_label, corrections.label, revision,
            length(thumbnail) > 0
        FROM {REVIEWED} LEFT JOIN media ON media.frame = frames.key WHERE camera = ? AND frames.label IS NOT NULL"""
    return results.rows(query, camera)


def has_frames(results: Results, *, detected: bool) -> bool:
    """Whether any frame was classified with a detector's boxes or, with False, without them."""
    return bool(results.row("SELECT 1 FROM frames WHERE label IS NOT NULL AND (subjects IS NOT NULL) = ?", detected))
