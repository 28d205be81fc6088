"""The log of reviews, and what it has made of each frame. Nothing in the log is ever changed or taken out, but with its
camera."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from t3a.base.errors import InputError
from t3a.domain import reviews as rules
from t3a.domain.records import FrameRecord, Review
from t3a.domain.reviews import NewReview, StaleReviewError, version_of
from t3a.domain.tally import Visit
from t3a.domain.visits import VisitRules
from t3a.store import labels, visit_table, visits
from t3a.store.reader import Reader
from t3a.store.rows import REVIEW, merged, now, review_record

STALE = (
    "someone else has changed this since you saw it, or it has gained frames, so nothing was saved. "
    "Look at it again, and send its new version."
)
STATE = "review, label, animals, alone"  # of a frame, in `corrections` and in `replaced`


def revision(results: Reader) -> int:
    """How far the log has got. No number is used twice."""
    return results.row("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'reviews'")[0]


def log(results: Reader, clauses: str = "", *values: object) -> Iterator[tuple[str, Review]]:
    """Yield entries with their cameras, the oldest first."""
    query = f"SELECT name, {REVIEW} FROM reviews JOIN cameras ON key = camera {clauses} ORDER BY revision"
    for camera, review in results.records(lambda row: (row[0], review_record(row[1:])), query, *values):
        yield camera, review._replace(animals=merged(review.animals.items(), results.spellings))


def entry(results: Reader, revision: int) -> Review | None:
    return next((review for _, review in log(results, "WHERE revision = ?", revision)), None)


def reviewed_since(results: Reader, camera: str, revision: int = 0) -> list[FrameRecord]:
    """Return the frames whose review was made, changed or withdrawn after a revision, the oldest first."""
    clauses = """WHERE frames.key IN (SELECT frame FROM corrections WHERE revision > ?) AND +frames.camera = ?
        ORDER BY corrections.revision, seq"""
    return list(results.frames_where(clauses, revision, results.key(camera)))


def reviewed_frames(results: Reader) -> Iterator[tuple[FrameRecord, float, str]]:
    """Yield every frame that has or had a review, with when that was last changed, and its visit's id."""
    times = dict(results.rows("SELECT revision, time FROM reviews"))
    for camera in results.cameras():
        of_camera = visits.CameraVisits(results, camera.name)
        for frame in sorted(reviewed_since(results, camera.name), key=lambda frame: frame.position):
            visit = of_camera.of(frame)
            yield frame, datetime.fromisoformat(times[frame.revision]).timestamp(), visit.id if visit else frame.id


def unreviewed_ids(results: Reader, models: Sequence[str], most: int) -> list[str]:
    """Return the ids of frames of these models that have features and no review, drawn evenly from all of them."""
    query = """SELECT id FROM frames JOIN media ON media.frame = key LEFT JOIN corrections ON corrections.frame = key
        WHERE length(features) AND corrections.label IS NULL AND model IN (SELECT value FROM json_each(?))
        ORDER BY key"""
    ids = [id for (id,) in results.rows(query, json.dumps(models))]
    return ids[:: len(ids) // most + 1]


# What follows belongs inside a writer's transaction. Each returns the new revisions, and the frames that have changed.


def add(
    results: Reader, new: Iterable[NewReview], *, new_species: bool, kind: str | None = None
) -> tuple[list[int], list[FrameRecord]]:
    added, changed, tallied = [], list[FrameRecord](), 0
    finders: dict[str, visits.CameraVisits] = {}
    for one in new:
        if visits.VISIT_ID.fullmatch(one.target):
            visit_table.retally(results, changed[tallied:])
            tallied = len(changed)
        animals = rules.checked_animals(one.animals, results.model, new_species)
        frames, visit = _target(results, one, finders)
        stale = one.versions and version_of(visit if one.target[0] == "v" else frames[0]) not in one.versions
        if stale and (seen := _still_seen(results, visit, one.versions, frames)):
            stale, frames = False, seen
        labels.add(results, animals, kind)
        review, corrections = rules.meaning(replace(one, animals=animals), frames, visit, now(), results.model)
        if rules.in_place(review, corrections, by_anyone=bool(stale)):  # as when a request is repeated
            continue
        if stale:
            raise StaleReviewError(STALE)
        frames = [frame for frame, _ in corrections]
        added.append(at := _append(results, review, frames))
        query = "REPLACE INTO corrections SELECT key, ?1, ?1, ?2, ?3, ?4 FROM frames WHERE id = ?5"
        results.connection.executemany(query, [
            (at, label, json.dumps(named) if named else None, alone, frame.id)
            for frame, (label, named, alone) in corrections
        ])  # fmt: skip
        changed += frames
    return added, _as_they_are(results, changed)


def undo(results: Reader, revisions: Sequence[int], by: str | None) -> tuple[list[int], list[FrameRecord]]:
    """Put back what these entries replaced, the last first, unless a later one has replaced them."""
    added, changed = [], []
    for undone in sorted(revisions, reverse=True):
        clauses = "WHERE frames.key IN (SELECT frame FROM replaced WHERE revision = ?)"
        if not (review := entry(results, undone)) or not (frames := list(results.frames_where(clauses, undone))):
            raise InputError(f"there is no review {undone} to undo")
        if results.row("SELECT 1 FROM reviews WHERE revision > ?1 AND undoes = ?1", undone):
            continue
        query = """SELECT 1 FROM replaced JOIN corrections USING (frame)
            WHERE replaced.revision = ?1 AND corrections.review IS NOT ?1"""
        if results.row(query, undone):
            raise StaleReviewError(STALE)
        taking_back = review._replace(time=now(), by=by, animals={}, details={}, source=None, undoes=undone)
        added.append(at := _append(results, taking_back, frames))
        query = f"REPLACE INTO corrections SELECT frame, ?, {STATE} FROM replaced WHERE revision = ?"
        results.connection.execute(query, (at, undone))
        changed += frames
    return added, _as_they_are(results, changed)


def _target(
    results: Reader, new: NewReview, finders: dict[str, visits.CameraVisits]
) -> tuple[list[FrameRecord], Visit]:
    if visits.VISIT_ID.fullmatch(new.target):
        if not (visit := visits.find_visit(results, new.target)):
            raise InputError(f"{results.folder} has no visit {new.target!r}; `t3a results --format visits` lists them")
        return list(visits.frames_of(results, visit)), visit
    if (frame := results.frame(new.target)) is None:
        raise InputError(f"{results.folder} has no frame with the id {new.target!r}; the ids are in the frames CSV")
    if not (visit := finders.setdefault(frame.camera, visits.CameraVisits(results, frame.camera)).of(frame)):
        raise InputError(f"{frame.id} is the row of a file that could not be read, so it cannot take a label")
    return results.frames_of(frame.file.id) if new.clip and frame.file else [frame], visit


def _still_seen(results: Reader, visit: Visit, versions: Sequence[str], frames: list[FrameRecord]) -> list[FrameRecord]:
    """A stream's visit may grow faster than anyone can review it. Return as much of it as the reviewer saw."""
    for seen, _, count in (version.partition(".") for version in versions):
        if (
            seen == str(visit.revision)
            and count.isdecimal()
            and VisitRules.of(results.camera(visit.camera)).never_pauses(frames[-1])
        ):
            return frames[: int(count[:9])]
    return []


def _append(results: Reader, review: Review, frames: Sequence[FrameRecord]) -> int:
    row = review._replace(animals=json.dumps(review.animals), details=json.dumps(review.details))[1:]  # type: ignore[arg-type]
    query = f"INSERT INTO reviews VALUES (NULL{', ?' * len(row)}, ?)"
    at = results.connection.execute(query, (*row, results.key(frames[0].camera))).lastrowid or 0
    query = """INSERT INTO replaced SELECT key, ?, review, corrections.label, animals, alone
        FROM frames LEFT JOIN corrections ON frame = key WHERE id = ?"""
    results.connection.executemany(query, [(at, frame.id) for frame in frames])
    return at


def _as_they_are(results: Reader, changed: Sequence[FrameRecord]) -> list[FrameRecord]:
    visit_table.retally(results, changed)
    return list(filter(None, map(results.frame, dict.fromkeys(frame.id for frame in changed))))
