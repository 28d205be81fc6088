"""What is known of each camera right now, for the table, the metrics and the health check."""

from dataclasses import dataclass


@dataclass
class CameraStatus:
    name: str
    state: str = "connecting"  # or "live", "down", or "finished" for a file that is played once
    problem: str | None = None  # why it is down
    classified: int = 0
    dropped: int = 0  # due, but overtaken by a newer frame
    still: int = 0  # skipped by the motion gate
    failed: int = 0
    reconnects: int = 0
    drift: float = 0.0
    label: str | None = None
    confidence: float = 0.0
    lag: float | None = None  # of its last frame: seconds from decoded to classified
