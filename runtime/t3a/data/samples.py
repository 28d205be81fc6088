"""What every form of DATA is read into."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from t3a.media.box import Box

MACHINE_LABELS = "%s: %d labels are a model's, and nobody has confirmed them. Delete those rows unless you trust them."


@dataclass(frozen=True)
class Sample:
    """One labelled image. `path` is absolute, and `time` is the camera's own clock, without a zone."""

    path: Path
    label: str
    domain: str
    time: datetime | None = None
    sequence: str | None = None
    position: int = field(default=0, compare=False)  # within its sequence, whose frames often share one time
    boxes: tuple[Box, ...] = field(default=(), compare=False)  # around what the label names


@dataclass(frozen=True)
class Columns:
    """The headers of a user's CSV. None looks for the usual names, and "" does without an optional column."""

    file: str | None = None
    label: str | None = None
    domain: str | None = None
    time: str | None = None
    sequence: str | None = None
