"""What has changed, and what the store can tell of a correction's past, although it keeps only each frame's latest."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from t3a.store.reader import Results
from t3a.store.records import FrameRecord

# Every change takes the next revision, so a missing one was a correction that has since been changed or withdrawn.
FIRST_AFTER_A_GAP = """
    SELECT min(revision) FROM corrections AS later
    WHERE revision > 1 AND NOT EXISTS (SELECT 1 FROM corrections WHERE revision = later.revision - 1)
"""


class Revisions:
    def __init__(self, results: Results) -> None:
        self._results = results
        (self._uncertain_from,) = results.row(FIRST_AFTER_A_GAP)

    def latest(self, id: str) -> tuple[datetime, bool] | None:
        """Return when a frame's correction was made or withdrawn, and whether it may have replaced an earlier one."""
        row = self._results.row("SELECT made, revision FROM corrections JOIN frames ON key = frame WHERE id = ?", id)
        if row is None:
            return None
        return datetime.fromisoformat(row[0]), self._uncertain_from is not None and row[1] >= self._uncertain_from


class Newest(NamedTuple):
    frame: int  # its key
    revision: int


def newest(results: Results) -> Newest:
    row = results.row("SELECT (SELECT max(key) FROM frames), (SELECT max(revision) FROM corrections)")
    return Newest(row[0] or 0, row[1] or 0)


def frames_since(results: Results, then: Newest) -> Iterator[FrameRecord]:
    """Yield the frames that were added, and then those that were corrected."""
    yield from results.frames_where("WHERE frames.key > ? ORDER BY frames.key", then.frame)
    yield from results.frames_where(
        "WHERE frames.key IN (SELECT frame FROM corrections WHERE revision > ?)", then.revision
    )


def commits(results: Results) -> int:
    """Return a number that changes whenever another connection commits."""
    return results.row("PRAGMA data_version")[0]
