"""What is known of each camera right now, for the table, the metrics and the health check."""

from bisect import bisect_left
from dataclasses import dataclass, field

from t3a.store.faults import Fault

BOUNDS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.5, 1.0, 2.5, 10.0)  # seconds


class Timings:
    """A histogram, written by one thread at a time."""

    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS) + 1)
        self.total = 0.0
        self.last: float | None = None

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.total += seconds
        self.last = seconds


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
    faults: list[Fault] | None = None  # of its view, once they have been read
    label: str | None = None
    confidence: float = 0.0
    lag: Timings = field(default_factory=Timings)  # from decoded to classified
    inference: Timings = field(default_factory=Timings)
