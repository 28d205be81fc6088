"""The files that stored frames came from."""

from pathlib import Path

from t3a.domain.records import FrameRecord
from t3a.media.identity import holds


def original_of(frame: FrameRecord) -> Path | None:
    """Return a frame's file, if it is within reach and still holds that picture."""
    return frame.original if frame.file and frame.original and holds(frame.original, frame.file) else None
