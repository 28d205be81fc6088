"""Puts one camera's files in capture order."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from t3a.base.times import CAPTURE_TIMES
from t3a.media.paths import storable
from t3a.media.walk import in_order
from t3a.sources.cards.files import CardFile

log = logging.getLogger(__name__)

COUNTED = re.compile(r"(?P<card>(?:.*/)?)(?P<stem>[^/]*?)(?P<number>[0-9]+)[^/0-9]*\.\w+")
FOLDER = re.compile(r"(?P<card>(?:.*/)?)[1-9][0-9]{2}\w{5}/[^/]+")
MAX_STEP = 100  # between the numbers of files that follow one another; a counter that wrapped round jumps further


def capture_order(
    camera: str, names: Sequence[str], files: Iterable[CardFile], others: Mapping[str, datetime | None]
) -> list[CardFile]:
    """Sort `files` by the camera's clock, and then by name. `others` has the capture times of the rest of `names`.

    A file's modification time changes when it is copied, so a file with no other time stays behind its predecessor by
    name. After a clock reset, names alone decide.
    """
    by_path, paths = {file.path: file for file in files}, list(map(storable, in_order(names)))
    times = {**others, **{path: file.time for path, file in by_path.items() if file.time_source in CAPTURE_TIMES}}
    dated = [(path, time) for path in paths if (time := times.get(path))]
    for (path, before), (later, after) in pairwise(dated):
        if after < before and _is_reset(before, after) and _follows(path, later):
            log.warning(
                "camera %s: the clock seems to have been reset, from %s to %s at %s. "
                "Folder and file numbers decide the order; the times are kept as recorded.",
                *(camera, before, after, later),
            )
            return [by_path[path] for path in paths if path in by_path]
    timed, last = [], dated[0][1] if dated else datetime.min
    for path in paths:
        last = times.get(path) or last
        if path in by_path:
            timed.append((last, by_path[path]))
    return [file for _, file in sorted(timed, key=lambda one: one[0])]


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
