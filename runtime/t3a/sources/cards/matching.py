"""Which of a camera's scanned files are those of its stored rows. It reads neither disk nor store."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from t3a.media.digest import HEAD
from t3a.sources.cards.files import CardFile
from t3a.store.records import FileRecord

Key = Callable[[Any], Hashable]  # of a file or a row
# Among copies of one picture, the likest pair goes first.
LIKENESSES: tuple[Key, ...] = (
    lambda one: (one.time, one.path.rpartition("/")[2]),
    lambda one: one.time,
    lambda one: one.path.rpartition("/")[2],
    lambda one: None,
)


@dataclass
class Matches:
    """By the files' paths. No row is in it twice."""

    same: dict[str, FileRecord] = field(default_factory=dict)  # the row has that very picture
    damaged: dict[str, list[FileRecord]] = field(default_factory=dict)  # of worse copies, or of failed reads


def match(
    files: Sequence[CardFile],
    rows: Iterable[FileRecord],
    gone: Callable[[FileRecord], bool | None],
    continues: Callable[[CardFile, FileRecord], bool],
    imports: Iterable[int] = (),
) -> Matches:
    """Give each file the row with its picture: at its own path or else, if that row's file is `gone`, at any.

    `gone` is None for a card that is not mounted. Its files count as still there, unless others show this to be it.
    `imports` are those of the card's files that were passed over.
    """
    found = Matches({file.path: file.row for file in files if file.row})
    free = {row.id: row for row in rows}
    for row in found.same.values():
        free.pop(row.id, None)

    def pair(likeness: Key, allowed: Callable[[FileRecord], bool]) -> None:
        waiting: dict[Hashable, deque[FileRecord]] = defaultdict(deque)
        for row in free.values():
            if row.status == "ok" or (row.status == "partial" and row.digest):
                waiting[row.digest or row.fingerprint, likeness(row)].append(row)
        for file in files:
            for content in (file.digest, file.fingerprint):  # a row of format 1 has only the latter
                queue = waiting.get((content, likeness(file)))
                while queue and file.path not in found.same:
                    if allowed(row := queue.popleft()):
                        found.same[file.path] = free.pop(row.id)

    pair(lambda one: one.path, lambda row: True)
    same_card = {*imports, *(row.import_key for row in found.same.values())}
    left = cache(lambda row: row.import_key in same_card if (answer := gone(row)) is None else answer)
    for likeness in LIKENESSES:
        pair(likeness, left)

    damaged: dict[str | None, list[FileRecord]] = defaultdict(list)  # by path, by fingerprint and by head
    for row in sorted(free.values(), key=lambda row: row.status != "partial"):
        for key in (row.path, _fingerprint(row), _head(row)) if row.status != "ok" else ():
            damaged[key].append(row)

    def repairs(file: CardFile, row: FileRecord) -> bool:
        """The next card reuses the name, so that alone is enough only on this card."""
        if row.status == "unread" or not file.fingerprint:
            return row.status == "unread"
        alike = file.fingerprint == row.fingerprint or _head(row) == file.digest[:HEAD] or continues(file, row)
        return alike or (row.status == "error" and row.import_key in same_card)

    for file in files:
        if at_path := [row for row in damaged.get(file.path, ()) if row.id in free and repairs(file, row)]:
            found.damaged[file.path] = [free.pop(row.id) for row in at_path]
    for file in files:
        for key in (file.fingerprint, file.digest[:HEAD]):
            queue = damaged.get(key)
            while queue and file.path not in found.same and file.path not in found.damaged:
                if (row := queue.pop()).id in free and left(row):
                    found.damaged[file.path] = [free.pop(row.id)]
    return found


def _fingerprint(row: FileRecord) -> str | None:
    """Empty files, and those that could not be read, are all alike."""
    return row.fingerprint if row.fingerprint[:1] not in ("", "0") else None


def _head(row: FileRecord) -> str | None:
    """Clips may open alike, so for one that has frames, those decide."""
    return row.digest[:HEAD] if row.digest and row.status == "error" and _fingerprint(row) else None
