"""What a user can ask of an output, as the options of `t3a results` name it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from t3a.domain.records import FileRecord
from t3a.outputs.frames_csv import stored_path


@dataclass(frozen=True)
class Options:
    camera: str | None = None
    relative_to: Path | None = None
    gap: float | None = None
    deployments: Path | None = None
    species: str | None = None  # the one label that a table is of, or the path of Camtrap DP's table of names
    occasion: int | None = None  # days
    title: str | None = None
    contact: str | None = None
    sampling_design: str | None = None
    capture_method: str | None = None
    order: str = "time"  # of the visits
    unreviewed: str | None = None  # "keep", "drop" or "mark"; without it, a table that would rest on them is refused
    name: Callable[[FileRecord], str] = stored_path  # how files are named, which follows from `relative_to`
