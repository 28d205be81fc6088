"""What has been wrong with each camera's view, and since when."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from t3a.base.times import shifted
from t3a.store.reader import Reader

KINDS = ("moved", "blocked", "fogged", "dark")


class Change(NamedTuple):
    """A fault begins or, without a `seq`, all of its kind end."""

    kind: str
    time: str  # ISO 8601, as the camera's clock read
    seq: int | None = None


class Fault(NamedTuple):
    camera: str
    kind: str  # one of KINDS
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


def faults_of(results: Reader, camera: str | None = None, *, lasting: bool = False) -> list[Fault]:
    """Return one camera's faults, or every camera's, oldest first. With `lasting`, only those that have not ended."""
    query = """SELECT name, kind, since, until, id,
            coalesce(shift, (SELECT shift FROM frames WHERE camera = faults.camera AND seq <= faults.seq
                ORDER BY seq DESC LIMIT 1), 0)
        FROM faults JOIN cameras ON cameras.key = faults.camera
        LEFT JOIN frames ON frames.camera = faults.camera AND frames.seq = faults.seq
        WHERE coalesce(name = ?, 1) AND NOT (? AND until IS NOT NULL) ORDER BY name, faults.seq"""
    return list(results.records(_fault, query, camera, lasting))


def lasting_faults(results: Reader) -> dict[str, list[Fault]]:
    """Return, for every camera, the faults that have not ended."""
    found: dict[str, list[Fault]] = {name: [] for (name,) in results.rows("SELECT name FROM cameras ORDER BY name")}
    for fault in faults_of(results, lasting=True):
        found.setdefault(fault.camera, []).append(fault)
    return found


def saved_condition(results: Reader, camera: str) -> dict[str, bytes]:
    return dict(results.rows("SELECT part, data FROM conditions WHERE camera = ?", results.key(camera)))


def save(
    results: Reader, name: str, condition: Mapping[str, bytes], saved: Mapping[str, bytes], changes: Iterable[Change]
) -> None:
    """Write the parts of `condition` that differ from those `saved`, and the faults that it has found since."""
    connection, camera = results.connection, results.key(name)
    gone = [(camera, part) for part in saved.keys() - condition.keys()]
    connection.executemany("DELETE FROM conditions WHERE camera = ? AND part = ?", gone)
    new = [(camera, part, data) for part, data in condition.items() if saved.get(part) != data]
    connection.executemany(
        "INSERT INTO conditions VALUES (?, ?, ?) ON CONFLICT (camera, part) DO UPDATE SET data = excluded.data", new
    )
    for kind, time, seq in changes:
        if seq is None:
            query = "UPDATE faults SET until = ? WHERE camera = ? AND kind = ? AND until IS NULL"
            connection.execute(query, (time, camera, kind))
        else:
            connection.execute("REPLACE INTO faults VALUES (?, ?, ?, ?, NULL)", (camera, kind, time, seq))


def _fault(row: Any) -> Fault:
    camera, kind, *times, frame, shift = row
    since, until = (shifted(datetime.fromisoformat(time), shift) if time else None for time in times)
    assert since
    return Fault(camera, kind, since, until, frame)
