"""Puts one camera's files in capture order."""

import logging
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from t3a.cards.files import CardFile
from t3a.text.times import CAPTURE_TIMES

log = logging.getLogger(__name__)

COUNTED = re.compile(r"(?P<card>(?:.*/)?)(?P<stem>[^/]*?)(?P<number>[0-9]+)[^/0-9]*\.\w+")
FOLDER = re.compile(r"(?P<card>(?:.*/)?)[1-9][0-9]{2}\w{5}/[^/]+")
MAX_STEP = 100  # between the numbers of files that follow one another; a counter that wrapped round jumps further


def capture_order(camera: str, files: Sequence[CardFile]) -> list[CardFile]:
    """Sort by the camera's clock. `files` come in the order of their names, which settles ties.

    A file's modification time changes when it is copied, so a file with no other time stays behind its predecessor by
    name. After a clock reset, names alone decide.
    """
    dated = [(file.path, file.time) for file in files if file.time and file.time_source in CAPTURE_TIMES]
    for (path_before, before), (path, time) in pairwise(dated):
        if _is_reset(before, time) and _follows(path_before, path):
            log.warning(
                "camera %s: the clock seems to have been reset, from %s to %s at %s. "
                "Folder and file numbers decide the order; the times are kept as recorded.",
                *(camera, before, time, path),
            )
            return list(files)
    keys, time = [], dated[0][1] if dated else datetime.min
    for file in files:
        time = file.time if file.time and file.time_source in CAPTURE_TIMES else time
        keys.append(time)
    return [files[index] for index in sorted(range(len(files)), key=keys.__getitem__)]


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
