"""When a still or a clip was taken, and what says so."""

import re
from datetime import datetime
from pathlib import Path

from t3a.base.times import time_in_name
from t3a.media.clip_times import container_time
from t3a.media.exif import exif_time
from t3a.media.walk import is_video
from t3a.media.xmp import xmp_time

CLOCK_FIRST = re.compile(r"\d\d([-_.])\d\d\1\d\d(?!\d)")


def capture_time(path: Path, start: bytes = b"") -> tuple[datetime, str] | None:
    """The time and its `time_source`. `start` is the file's first bytes, where they are at hand.

    The header comes first, because a name may give the time of an upload.
    """
    video = is_video(path.name)
    if time := container_time(path) if video else exif_time(path, start) or xmp_time(path, start):
        return time, "container" if video else "exif"
    # Recorders also keep a folder for each day: 2026-03-14/06-15-02.jpg
    time = time_in_name(path.stem) or (CLOCK_FIRST.match(path.stem) and time_in_name(f"{path.parent.name} {path.stem}"))
    return (time, "name") if time else None
