"""What has been wrong with each camera's view, and since when."""

from datetime import datetime
from typing import Any, NamedTuple

from t3a.store.reader import Results
from t3a.text.times import shifted


class Fault(NamedTuple):
    camera: str
    kind: str  # "moved", "blocked", "fogged" or "dark"
    since: datetime  # the time of the first frame that showed it, with any shift of the camera's clock
    until: datetime | None  # that of the first that no longer did; None while it lasts
    frame: str | None  # the id of that first frame, if the store has it

    def __str__(self) -> str:
        return f"{self.kind} {'from' if self.until else 'since'} {self.since:%Y-%m-%d %H:%M}" + (
            f" to {self.until:%Y-%m-%d %H:%M}" if self.until else ""
        )

    def as_json(self) -> dict[str, Any]:
        since, until = (time and time.isoformat(timespec="seconds") for time in (self.since, self.until))
        return {"kind": self.kind, "since": since, "until": until, "frame": self.frame}


def faults_of(results: Results, camera: str | None = None, *, lasting: bool = False) -> list[Fault]:
    """Return one camera's faults, or every camera's, oldest first. With `lasting`, only those that have not ended."""
    query = """SELECT faults.camera, kind, since, until, id,
            coalesce(shift, (SELECT shift FROM frames WHERE camera = faults.camera AND seq <= faults.seq
                ORDER BY seq DESC LIMIT 1), 0)
        FROM faults LEFT JOIN frames ON frames.camera = faults.camera AND frames.seq = faults.seq
        WHERE coalesce(faults.camera = ?, 1) AND NOT (? AND until IS NOT NULL) ORDER BY faults.camera, faults.seq"""
    return list(results.records(_fault, query, camera, lasting))


def _fault(row: Any) -> Fault:
    camera, kind, *times, frame, shift = row
    since, until = (shifted(datetime.fromisoformat(time), shift) if time else None for time in times)
    assert since
    return Fault(camera, kind, since, until, frame)
