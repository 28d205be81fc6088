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
from t3a.store import visit_table
from t3a.store.reader import Reader

OF_A_CAMERA = ("files", "visits", "reviews", "states", "faults", "conditions", "outbox", "camera_names")  # tables
OF_FRAME = "IN (SELECT revision FROM replaced WHERE frame = ?)"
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


def chosen_files(results: Reader, camera: str, choice: Choice) -> list[str] | None:
    """Return their ids, or None for all of the camera, which may have frames without a file."""
    if not (choice.listed or choice.clips):
        return None
    query = """SELECT id, path, import, video FROM files
        WHERE camera = ? AND EXISTS (SELECT 1 FROM frames WHERE file = files.id)"""
    files = [_File(*row) for row in results.rows(query, results.key(camera))]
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


def extent(results: Reader, camera: str, files: Sequence[str] | None) -> Extent:
    condition, values = _frames(results, camera, files)
    query = """SELECT count(DISTINCT file), count(frames.label), count(corrections.label)
        FROM frames LEFT JOIN corrections ON frame = key"""
    return Extent(*results.row(f"{query} WHERE {condition}", *values))


def count_changed(results: Reader, camera: str, files: Sequence[str] | None) -> int:
    """Count the frames whose answer adaptation changed."""
    condition, values = _frames(results, camera, files)
    return results.row(f"SELECT count(*) FROM frames WHERE label != source_label AND {condition}", *values)[0]


def shifts(results: Reader, camera: str, files: Sequence[str] | None = None) -> dict[int, int]:
    """Count the frames by the seconds by which each is shifted."""
    condition, values = _frames(results, camera, files)
    return dict(results.rows(f"SELECT shift, count(*) FROM frames WHERE {condition} GROUP BY 1", *values))


def corrected(results: Reader, camera: str, files: Sequence[str] | None = None) -> list[str]:
    """Return the ids of the frames that have a correction, in the order in which those were made."""
    condition, values = _frames(results, camera, files)
    query = f"SELECT id FROM corrections CROSS JOIN frames ON key = frame WHERE {condition} ORDER BY revision"
    return [id for (id,) in results.rows(query, *values)]


# What follows belongs inside a writer's transaction.


def shift(results: Reader, camera: str, files: Sequence[str] | None, seconds: int) -> None:
    """Add to the frames' shifts or, with 0, take them away."""
    condition, values = _frames(results, camera, files)
    execute = results.connection.execute
    execute(f"UPDATE frames SET shift = (shift + ?) * ? WHERE {condition}", (seconds, seconds != 0, *values))
    execute(f"UPDATE frames SET moment = moment_of(time, time_source, shift) WHERE {condition}", values)
    visit_table.recut(results, camera)


def rename(results: Reader, camera: str, name: str) -> None:
    """Its old name goes on leading to it, until another camera is given that."""
    key, execute = results.key(camera), results.connection.execute
    execute("UPDATE cameras SET name = ? WHERE key = ?", (name, key))
    execute("REPLACE INTO camera_names VALUES (?, ?)", (fold(name), key))
    results.refresh()


def drop_doubles(results: Reader, camera: str, kept: str) -> tuple[int, list[str]]:
    """Remove the files that the camera `kept` has too. Its frames take their reviews, unless theirs are later.

    Returns how many files went, and the frames that took a review.
    """
    query = "SELECT id, coalesce(digest, fingerprint), fingerprint FROM files WHERE camera = ? AND status = 'ok'"
    originals, doubles, taken, taught = defaultdict(list), [], set(), []
    execute = results.connection.execute
    for id, *contents in results.rows(query, results.key(kept)):
        for content in contents:
            originals[content].append(id)
    pairs = """SELECT old.key, old.id, new.key, new.id,
            revision > coalesce((SELECT revision FROM corrections WHERE frame = new.key), 0)
        FROM frames AS old JOIN corrections ON frame = old.key
        LEFT JOIN frames AS new ON new.file = ? AND new.number IS old.number WHERE old.file = ?"""
    for id, digest, fingerprint in list(results.rows(query, results.key(camera))):
        # A fingerprint alone is enough only where one of the two has nothing better.
        if not (
            original := next((one for one in originals[digest] or originals[fingerprint] if one not in taken), None)
        ):
            continue
        other = results.row("SELECT digest FROM files WHERE id = ?", original)[0]
        moves = list(results.rows(pairs, original, id))
        if (other in (None, digest) or digest == fingerprint) and all(move[2] for move in moves):
            taken.add(original)
            doubles.append(id)
            for old, old_id, new, new_id, later in moves:
                execute(f"UPDATE reviews SET frame = ? WHERE frame = ? AND revision {OF_FRAME}", (new_id, old_id, old))
                for table in ("corrections", "replaced") if later else ():
                    execute(f"UPDATE OR REPLACE {table} SET frame = ? WHERE frame = ?", (new, old))
                taught += [new_id] * later
    remove_frames(results, camera, doubles)
    execute(f"DELETE FROM files WHERE id {LISTED}", (json.dumps(doubles),))
    return len(doubles), taught


def append(results: Reader, camera: str, kept: str, first_seq: int) -> None:
    """Put all that is on record of one camera behind another's, and remove what is left of it."""
    execute, keys = results.connection.execute, (results.key(kept), results.key(camera))
    for table in ("frames", "faults"):
        execute(f"UPDATE {table} SET camera = ?, seq = seq + {first_seq:d} WHERE camera = ?", keys)
    for table in ("files", "reviews", "outbox", "camera_names"):
        execute(f"UPDATE {table} SET camera = ? WHERE camera = ?", keys)
    # Nothing is left to see these end.
    query = """UPDATE faults SET until = coalesce((SELECT time FROM frames WHERE camera = ?1 ORDER BY seq DESC), since)
        WHERE camera = ?1 AND seq >= ?2 AND until IS NULL"""
    execute(query, (keys[0], first_seq))
    remove_camera(results, camera)
    visit_table.recut(results, kept)


def remove_frames(results: Reader, camera: str, files: Sequence[str] | None) -> None:
    """A sound file keeps its own row, so that the next run does not classify it again."""
    execute, (condition, values) = results.connection.execute, _frames(results, camera, files)
    execute("PRAGMA secure_delete = ON")  # they may be pictures of people
    chosen = f"FROM frames WHERE {condition}"
    execute(f"DELETE FROM files WHERE status IN ('error', 'unread') AND id IN (SELECT file {chosen})", values)
    execute(f"DELETE FROM outbox WHERE json_extract(event, '$.best_frame') IN (SELECT id {chosen})", values)
    execute(f"DELETE {chosen}", values)
    visit_table.recut(results, camera)


def remove_camera(results: Reader, camera: str) -> None:
    execute, key = results.connection.execute, (results.key(camera),)
    remove_frames(results, camera, None)
    execute("DELETE FROM blocks WHERE state IN (SELECT key FROM states WHERE camera = ?)", key)
    execute("DELETE FROM cameras WHERE key = ?", key)
    for table in OF_A_CAMERA:
        execute(f"DELETE FROM {table} WHERE camera = ?", key)
    results.refresh()


def _frames(results: Reader, camera: str, files: Sequence[str] | None) -> tuple[str, tuple[object, ...]]:
    return ("camera = ?", (results.key(camera),)) if files is None else (f"file {LISTED}", (json.dumps(files),))
