"""Puts one camera's files in capture order."""

import logging
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import reduce
from typing import NamedTuple

from t3a.base.times import CAPTURE_TIMES
from t3a.sources.cards.files import CardFile
from t3a.store.records import FileRecord

log = logging.getLogger(__name__)

COUNTED = re.compile(r"(?P<card>(?:.*/)?)(?P<stem>[^/]*?)(?P<number>[0-9]+)[^/0-9]*\.\w+")
FOLDER = re.compile(r"(?P<card>(?:.*/)?)[1-9][0-9]{2}\w{5}/[^/]+")
MAX_STEP = 100  # between the numbers of files that follow one another; a counter that wrapped round jumps further


class Dated(NamedTuple):
    path: str
    time: datetime


class Stretch(NamedTuple):
    """Files that follow one another by name, as far as the order of others depends on them."""

    first: Dated | None = None  # of those that hold a capture time
    last: Dated | None = None
    before_reset: Dated | None = None  # the two between which the clock was first reset
    after_reset: Dated | None = None

    @classmethod
    def of(cls, file: CardFile | FileRecord) -> "Stretch":
        dated = Dated(file.path, file.time) if file.time and file.time_source in CAPTURE_TIMES else None
        return cls(dated, dated)

    def then(self, later: "Stretch") -> "Stretch":
        before, after = self.last, later.first
        if not (before and after):
            return self if before else later
        between = _is_reset(before.time, after.time) and _follows(before.path, after.path)
        reset = self[2:] if self.after_reset else (before, after) if between else later[2:]
        return Stretch(self.first, later.last, *reset)


def capture_order(camera: str, parts: Sequence[CardFile | Stretch]) -> list[CardFile]:
    """Sort the files by the camera's clock. `parts` come in the order of their names, which settles ties.

    A file's modification time changes when it is copied, so a file with no other time stays behind its predecessor by
    name. After a clock reset, names alone decide. A stretch counts as its files would, and is left out.
    """
    stretches = [Stretch.of(part) if isinstance(part, CardFile) else part for part in parts]
    whole = reduce(Stretch.then, stretches, Stretch())
    files, time = [], whole.first.time if whole.first else datetime.min
    for part, stretch in zip(parts, stretches, strict=True):
        time = stretch.last.time if stretch.last else time
        if isinstance(part, CardFile):
            files.append((time, part))
    if not (whole.before_reset and whole.after_reset):
        files.sort(key=lambda one: one[0])
    elif files:
        log.warning(
            "camera %s: the clock seems to have been reset, from %s to %s at %s. "
            "Folder and file numbers decide the order; the times are kept as recorded.",
            *(camera, whole.before_reset.time, whole.after_reset.time, whole.after_reset.path),
        )
    return [file for _, file in files]


def _is_reset(before: datetime, after: datetime) -> bool:
    """A clock that loses power starts again from its factory date: years ago, or a first of January."""
    return before - after > timedelta(days=1 if (after.month, after.day) == (1, 1) else 180)


def _follows(before: str, after: str) -> bool:
    """Whether the camera itself numbered one file after the other."""
    if before.rpartition("/")[0] != after.rpartition("/")[0]:
        one, other = FOLDER.fullmatch(before), FOLDER.fullmatch(after)
        return bool(one and other and one["card"] == other["card"])
    one, other = COUNTED.fullmatch(before), COUNTED.fullmatch(after)
    return bool(
        one and other and one["stem"] == other["stem"] and int(other["number"]) - int(one["number"]) <= MAX_STEP
    )
