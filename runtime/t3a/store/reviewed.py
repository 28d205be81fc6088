"""The frames that people have reviewed, and a sample of the others."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from t3a.store.reader import Results
from t3a.store.records import FrameRecord
from t3a.store.visits import CameraVisits


class Reviewed(NamedTuple):
    frame: FrameRecord  # its correction is None if the review was withdrawn
    made: float  # when, in seconds since 1970
    visit: str


def reviewed_frames(results: Results) -> Iterator[Reviewed]:
    """Yield every frame that has or had a review, camera by camera and in order of time."""
    query = """SELECT id, made FROM corrections CROSS JOIN frames ON key = corrections.frame
        LEFT JOIN timeline ON timeline.frame = key ORDER BY frames.camera, moment, seq"""
    visits = {camera.name: CameraVisits(results, camera.name) for camera in results.cameras()}
    for id, made in results.records(lambda row: (row[0], datetime.fromisoformat(row[1]).timestamp()), query):
        frame = results.frame(id)
        assert frame
        visit = visits[frame.camera].of(frame)
        yield Reviewed(frame, made, visit.id if visit else id)


def unreviewed_ids(results: Results, models: Sequence[str], most: int) -> list[str]:
    """Return the ids of frames of these models that have features and no review, drawn evenly from all of them."""
    query = """SELECT id FROM frames JOIN media ON media.frame = key LEFT JOIN corrections ON corrections.frame = key
        WHERE length(features) AND corrections.label IS NULL AND model IN (SELECT value FROM json_each(?))
        ORDER BY key"""
    ids = [id for (id,) in results.rows(query, json.dumps(models))]
    return ids[:: len(ids) // most + 1]
