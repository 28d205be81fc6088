"""A folder's one list of labels. What changes it belongs inside a transaction."""

from collections.abc import Iterable

from t3a.domain.records import FrameRecord, role_by_name
from t3a.store.reader import Reader


def add(results: Reader, labels: Iterable[str], role: str | None = None) -> None:
    """Those that are new get the role that their name tells, or else this one."""
    if new := [label for label in labels if label not in results.model.labels and label not in results.spellings]:
        rows = [(label, role_by_name(label) or role) for label in new]
        results.connection.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?)", rows)
        results.refresh()


def add_those_of(results: Reader, frames: Iterable[FrameRecord]) -> None:
    """Another tool may have named a species that no model has."""
    tops = (top for frame in frames if frame.subjects for top in (frame.top, *(one.top for one in frame.subjects)))
    add(results, dict.fromkeys(label for top in tops for label, _ in top), "animal")
