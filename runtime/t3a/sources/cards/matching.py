"""Which of a camera's scanned files are those of its stored rows. It reads neither disk nor store."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from t3a.domain.records import FileRecord
from t3a.media.digest import HEAD
from t3a.media.identity import START, size_of
from t3a.sources.cards.files import CardFile

Key = Callable[[Any], Hashable]  # of a file or a row
# Among copies of one picture, the pair that has most in common goes first.
TIE_BREAKS: tuple[Key, ...] = (
    lambda one: (one.time, one.path.rpartition("/")[2]),
    lambda one: one.time,
    lambda one: one.path.rpartition("/")[2],
    lambda one: None,
)


@dataclass
class Matches:
    """By the files' paths. No row is in it twice."""

    same: dict[str, FileRecord] = field(default_factory=dict)  # the row has that very picture
    earlier: dict[str, FileRecord] = field(default_factory=dict)  # it failed, or is of a clip's other copy
    over: list[FileRecord] = field(default_factory=list)  # failures at the path of a file that has another row


def match(
    files: Sequence[CardFile],
    rows: Iterable[FileRecord],
    gone: Callable[[FileRecord], bool | None],
    starts_like: Callable[[CardFile, FileRecord], bool],
    imports: Iterable[int] = (),
) -> Matches:
    """Give each file the row with its picture: at its own path or else, if that row's file is `gone`, at any.

    `gone` is None for a card that is not mounted. Its files count as still there, unless others show this to be it.
    `imports` are those of the card's unchanged files.
    """
    found, free = Matches(), {row.id: row for row in rows}

    def pair(key: Key, allowed: Callable[[FileRecord], bool]) -> None:
        waiting: dict[Hashable, deque[FileRecord]] = defaultdict(deque)
        for row in free.values():
            if row.classified:
                waiting[row.digest, key(row)].append(row)
        for file in files:
            queue = waiting.get((file.digest, key(file)))
            while queue and file.path not in found.same:
                if allowed(row := queue.popleft()):
                    found.same[file.path] = free.pop(row.id)

    pair(lambda one: one.path, lambda row: True)
    same_card = {*imports, *(row.import_key for row in found.same.values())}
    left = cache(lambda row: row.import_key in same_card if (answer := gone(row)) is None else answer)
    for key in TIE_BREAKS:
        pair(key, left)

    def follows(file: CardFile, row: FileRecord) -> bool:
        """The next card reuses the name, so that alone is enough only on this card."""
        if row.status == "unread" or file.error:
            return row.status == "unread"
        if row.status == "error":
            alike = file.fingerprint == row.fingerprint or (size_of(row.fingerprint) > 0 and starts_like(file, row))
            return alike or row.import_key in same_card
        too_short_to_compare = size_of(file.fingerprint) < min(START, size_of(row.fingerprint))
        same_head = (row.digest or "")[:HEAD] == file.digest[:HEAD]
        if not row.video or too_short_to_compare:
            return row.video and same_head and row.path == file.path
        return (same_head or row.status != "ok" or size_of(row.fingerprint) <= START) and starts_like(file, row)

    near: dict[str, list[FileRecord]] = defaultdict(list)  # by path, and by how the file begins
    for row in sorted(free.values(), key=lambda row: not row.classified):
        if row.video or not row.classified:
            near[row.path].append(row)
            near[(row.digest or "")[:HEAD] if row.classified else row.fingerprint].append(row)
    for moved in (False, True):
        for file in files:
            for name in filter(None, (file.digest[:HEAD], file.fingerprint) if moved else (file.path,)):
                for row in near.get(name, ()):
                    taken = row.id not in free or file.path in found.same or file.path in found.earlier
                    if not taken and (not moved or left(row)) and follows(file, row):
                        found.earlier[file.path] = free.pop(row.id)
    for file in files:
        if file.path in found.same or file.path in found.earlier:
            found.over += [
                row for row in near.get(file.path, ()) if row.id in free and not row.classified and follows(file, row)
            ]
    return found
