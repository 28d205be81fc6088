"""The statements that mend a season: choosing files, shifting clocks, and renaming, merging and removing cameras."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from t3a.base.errors import InputError
from t3a.base.names import fold
from t3a.media.paths import storable
from t3a.media.walk import natural
from t3a.store import packs
from t3a.store.reader import Results

OF_A_CAMERA = (
    "files",
    "frames",
    "states",
    "announced",
    "stripped",
    "thinned_events",
    "faults",
    "conditions",
)  # tables with that column
LISTED = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Choice:
    """Some of a camera's files. Each is named by its path or the end of it, by a folder, or by a frame's id."""

    names: Sequence[str] = ()
    first: str | None = None  # of a range, in the order of folder and file numbers
    last: str | None = None
    clips: bool = False  # only those

    @property
    def listed(self) -> bool:
        """Whether it is of certain files, and so not of those that are still to come."""
        return bool(self.names or self.first or self.last)


class Extent(NamedTuple):
    files: int
    frames: int
    reviewed: int


class _File(NamedTuple):
    id: str
    path: str
    card: int
    video: bool


def chosen_files(results: Results, camera: str, choice: Choice) -> list[str] | None:
    """Return their ids, or None for all of the camera, which may have frames without a file."""
    if not (choice.listed or choice.clips):
        return None
    query = """SELECT id, path, import, video FROM files
        WHERE camera = ? AND EXISTS (SELECT 1 FROM frames WHERE file = files.id)"""
    files = [_File(*row) for row in results.rows(query, camera)]
    reused = len({file.path for file in files}) < len(files)  # then card by card, as they were read
    files.sort(key=lambda file: (reused and file.card, [natural(part) for part in file.path.split("/")]))
    paths = [f"/{fold(file.path)}/" for file in files]

    def places(name: str) -> list[int]:
        frame, typed = results.frame(name), fold(storable(name).replace("\\", "/")).strip("/").removeprefix("./")
        if frame and frame.file:
            found = [at for at, file in enumerate(files) if file.id == frame.file.id]
        else:
            found = [at for at, path in enumerate(paths) if f"/{typed}/" in path or f"/{typed}/".endswith(path)]
        if not found:
            raise InputError(f"camera {camera!r} has no file or folder {name!r}; its paths are in the frames CSV")
        if len(found) > 1 and paths[found[0]].rsplit("/", 2)[1] == typed.rpartition("/")[2]:
            raise InputError(f"{name} names {len(found)} files of camera {camera!r}; give more of its path, or its id")
        return found

    start, end = places(choice.first)[0] if choice.first else 0, places(choice.last)[-1] if choice.last else len(files)
    if start > end:
        raise InputError(f"{choice.last} comes before {choice.first}; give the first file of the range first")
    chosen = {at for name in choice.names for at in places(name)} if choice.names else range(len(files))
    return [files[at].id for at in chosen if start <= at <= end and (files[at].video or not choice.clips)]


def extent(results: Results, camera: str, files: Sequence[str] | None) -> Extent:
    condition, values = _frames(camera, files)
    query = """SELECT count(DISTINCT file), count(frames.label), count(corrections.label)
        FROM frames LEFT JOIN corrections ON frame = key"""
    return Extent(*results.row(f"{query} WHERE {condition}", *values))


def count_changed(results: Results, camera: str, files: Sequence[str] | None) -> int:
    """Count the frames whose answer adaptation changed."""
    condition, values = _frames(camera, files)
    return results.row(f"SELECT count(*) FROM frames WHERE label != source_label AND {condition}", *values)[0]


def shifts(results: Results, camera: str, files: Sequence[str] | None = None) -> dict[int, int]:
    """Count the frames by the seconds by which each is shifted."""
    condition, values = _frames(camera, files)
    return dict(results.rows(f"SELECT shift, count(*) FROM frames WHERE {condition} GROUP BY 1", *values))


def has_thinned(results: Results, camera: str) -> bool:
    return bool(results.row("SELECT 1 FROM thinned_events WHERE camera = ?", camera))


def corrected(results: Results, camera: str, files: Sequence[str] | None = None) -> list[str]:
    """Return the ids of the frames that have a correction, in the order in which those were made."""
    condition, values = _frames(camera, files)
    query = f"SELECT id FROM corrections CROSS JOIN frames ON key = frame WHERE {condition} ORDER BY revision"
    return [id for (id,) in results.rows(query, *values)]


# What follows belongs inside a writer's transaction.


def shift(results: Results, camera: str, files: Sequence[str] | None, seconds: int, before_seq: int) -> None:
    """Add to the frames' shifts or, with 0, take them away."""
    condition, values = _frames(camera, files)
    query = f"UPDATE frames SET shift = (shift + ?) * ? WHERE seq < ? AND {condition}"
    results.connection.execute(query, (seconds, seconds != 0, before_seq, *values))


def rename(results: Results, camera: str, name: str) -> None:
    results.connection.execute("UPDATE cameras SET name = ? WHERE name = ?", (name, camera))
    for table in OF_A_CAMERA:
        results.connection.execute(f"UPDATE {table} SET camera = ? WHERE camera = ?", (name, camera))


def drop_doubles(results: Results, camera: str, kept: str) -> tuple[int, list[str]]:
    """Remove the files that the camera `kept` has too. Its frames take their corrections, unless theirs are later.

    Returns how many files went, and the frames that took a correction.
    """
    query = "SELECT id, coalesce(digest, fingerprint), fingerprint FROM files WHERE camera = ? AND status = 'ok'"
    originals, doubles, taken, taught = defaultdict(list), [], set(), []
    for id, *contents in results.rows(query, kept):
        for content in contents:
            originals[content].append(id)
    pairs = """SELECT old.key, new.key, new.id,
            revision > coalesce((SELECT revision FROM corrections WHERE frame = new.key), 0)
        FROM frames AS old JOIN corrections ON frame = old.key
        LEFT JOIN frames AS new ON new.file = ? AND new.number IS old.number WHERE old.file = ?"""
    for id, digest, fingerprint in list(results.rows(query, camera)):
        # A fingerprint alone is enough only where one of the two has nothing better.
        if not (
            original := next((one for one in originals[digest] or originals[fingerprint] if one not in taken), None)
        ):
            continue
        other = results.row("SELECT digest FROM files WHERE id = ?", original)[0]
        moves = list(results.rows(pairs, original, id))
        if (other in (None, digest) or digest == fingerprint) and all(new for _, new, _, _ in moves):
            taken.add(original)
            doubles.append(id)
            for old, new, frame, later in moves:
                if later:
                    results.connection.execute(
                        "UPDATE OR REPLACE corrections SET frame = ? WHERE frame = ?", (new, old)
                    )
                    taught.append(frame)
    remove_frames(results, camera, doubles)
    results.connection.execute(f"DELETE FROM files WHERE id {LISTED}", (json.dumps(doubles),))
    return len(doubles), taught


def append(results: Results, camera: str, kept: str, first_seq: int) -> None:
    """Put one camera's files and frames behind another's, and remove what is left of it."""
    execute = results.connection.execute
    execute("UPDATE frames SET camera = ?, seq = seq + ? WHERE camera = ?", (kept, first_seq, camera))
    execute("UPDATE files SET camera = ? WHERE camera = ?", (kept, camera))
    remove_camera(results, camera)


def remove_frames(results: Results, camera: str, files: Sequence[str] | None) -> None:
    """A sound file keeps its own row, so that the next run does not classify it again."""
    execute, (condition, values) = results.connection.execute, _frames(camera, files)
    execute("PRAGMA secure_delete = ON")  # they may be pictures of people
    packs.wipe(results.connection, results.folder, f"SELECT key FROM frames WHERE {condition}", values)
    execute(
        f"DELETE FROM files WHERE status IN ('error', 'unread') AND id IN (SELECT file FROM frames WHERE {condition})",
        values,
    )
    for table in ("media", "corrections"):
        execute(f"DELETE FROM {table} WHERE frame IN (SELECT key FROM frames WHERE {condition})", values)
    execute(f"DELETE FROM frames WHERE {condition}", values)
    left = "FROM frames WHERE camera = ?1 AND seq BETWEEN first_seq AND last_seq AND frames.label IS NOT NULL"
    execute(f"DELETE FROM thinned_events WHERE camera = ?1 AND NOT EXISTS (SELECT 1 {left})", (camera,))
    execute(f"UPDATE thinned_events SET last_seq = (SELECT max(seq) {left}) WHERE camera = ?1", (camera,))


def remove_camera(results: Results, camera: str) -> None:
    execute = results.connection.execute
    remove_frames(results, camera, None)
    execute("DELETE FROM blocks WHERE state IN (SELECT key FROM states WHERE camera = ?)", (camera,))
    execute("DELETE FROM cameras WHERE name = ?", (camera,))
    for table in (*OF_A_CAMERA, "rewrites"):
        execute(f"DELETE FROM {table} WHERE camera = ?", (camera,))


def _frames(camera: str, files: Sequence[str] | None) -> tuple[str, tuple[str, ...]]:
    return ("camera = ?", (camera,)) if files is None else (f"file {LISTED}", (json.dumps(files),))
