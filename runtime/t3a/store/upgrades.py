"""What a change of model reads of earlier frames, and the later answers and features that it adds to them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from t3a.base.errors import StoreError
from t3a.domain.records import FrameRecord
from t3a.store import database, labels, visit_table
from t3a.store.reader import Reader
from t3a.store.rows import ANSWER, answer_values

COLUMNS = f"model, {ANSWER}"
FIRST_COLUMNS = ", ".join(f"first_{name}" for name in COLUMNS.split(", "))
UNREVIEWED = "NOT EXISTS (SELECT 1 FROM corrections WHERE frame = frames.key AND corrections.label IS NOT NULL)"
PAGE = 500  # rows to a query, so that no reading holds up the log of a running writer


def due(results: Reader, camera: str) -> tuple[int, int]:
    """Count a camera's unreviewed frames that have another model's answer. Also returns the last one's `seq`, or -1."""
    query = f"""SELECT count(*), coalesce(max(seq), -1) FROM frames
        WHERE camera = ? AND label IS NOT NULL AND model != ? AND {UNREVIEWED}"""
    return results.row(query, results.key(camera), results.model.id)


def answered(results: Reader, camera: str, last: int) -> Iterator[FrameRecord]:
    """Yield a camera's classified frames in their order, up to the `seq` `last`."""
    condition = "WHERE frames.camera = ? AND seq > ? AND seq <= ? AND frames.label IS NOT NULL ORDER BY seq LIMIT ?"
    seq = -1
    while page := list(results.frames_where(condition, results.key(camera), seq, last, PAGE)):
        yield from page
        seq = page[-1].seq


def add(results: Reader, model: str, features: Mapping[str, np.ndarray], answers: Sequence[FrameRecord] = ()) -> None:
    """Give frames, by their ids, a model's features and answers, in one transaction.

    No camera's state rests on these, so the write lock is not needed. A frame that has been reviewed or removed
    meanwhile is passed over. One that this model answered first gets that very answer back.
    """
    execute = results.connection.execute
    with database.transaction(results.connection, results.folder):
        results.refresh()
        if answers and results.model.id != model:
            raise StoreError(f"{results.folder} has been moved to another model meanwhile")
        for id, row in features.items():  # except where retention has seen no room for features
            query = """INSERT OR REPLACE INTO later_features SELECT key, ?, ? FROM frames
                WHERE id = ? AND (key IN (SELECT frame FROM media) OR key IN (SELECT frame FROM corrections))"""
            execute(query, (model, row.astype("<f2").tobytes(), id))
        for frame in answers:
            if not (key := execute(f"SELECT key FROM frames WHERE id = ? AND {UNREVIEWED}", (frame.id,)).fetchone()):
                continue
            execute(f"INSERT OR IGNORE INTO first_answers SELECT key, {COLUMNS} FROM frames WHERE key = ?", key)
            own = "FROM first_answers WHERE first_frame = ? AND first_model = ?"
            values = execute(f"SELECT {FIRST_COLUMNS} {own}", (*key, model)).fetchone()
            values = values or (model, *answer_values(frame))
            execute(f"DELETE {own}", (*key, model))
            execute(f"UPDATE frames SET ({COLUMNS}) = ({', '.join('?' * len(values))}) WHERE key = ?", (*values, *key))
        labels.add_those_of(results, answers)
        visit_table.retally(results, answers)
