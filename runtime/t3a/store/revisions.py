"""What the store can tell of a correction's past, although it keeps only each frame's latest."""

from datetime import datetime

from t3a.store.reader import Results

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
