"""Notices that a camera has been moved, blocked or fogged, or has gone dark.

It remembers one sight for each hour of the day, so night is judged by earlier nights. docs/condition.md has the rules,
and the data that chose these constants.
"""

import json
import struct
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime

import numpy as np

from t3a.base.times import seconds_of
from t3a.media.view_signature import PATTERN, Sight, resembles, sight_of
from t3a.store.faults import Change

PAUSE = 60.0  # seconds between the frames that are judged, so that a burst counts once
SIGHTS = 5  # that make a view known, and that make a fault
LASTING = 600.0  # seconds that a fault must have lasted
SUDDEN = 150.0  # seconds in which no dusk takes the light down to FAINT
ALIKE = 0.2  # the correlation at which two sights are of one view
SURE = 0.4  # that at which a view counts as steady, or as put back
BLACK = 16.0  # a level
FAINT = 0.4  # of the least detail, or level, that is usual at that time of day
NEAR = 2  # hours either way that count as the same time of day
LIKE_LIGHT = 1.5  # a ratio of levels
DAY = 86400.0

_PACKED = struct.Struct(f"<dd?{PATTERN[0] * PATTERN[1]}s")
_BANKS = ("usual", "strange", "home")


@dataclass
class _Suspicion:
    since: str  # the time of the first frame that showed it, and its seq
    seq: int
    abrupt: bool  # whether it came too quickly for nightfall or dawn
    count: int = 0
    hours: list[int] = field(default_factory=list)


class Condition:
    """One camera's. What it concludes depends only on the frames that it is shown, and on their times."""

    def __init__(self, saved: Mapping[str, bytes] | None = None) -> None:
        """`saved` is an earlier `state()`. If that is damaged, it raises ValueError, TypeError or struct.error."""
        parts = dict(saved or {})
        about = json.loads(parts.pop("about", b"{}"))
        self.crop: str | None = about.get("crop")
        self._time: float | None = about.get("time")  # of the last frame that was judged
        self._last: Sight | None = Sight._make([*about["last"], b""]) if about.get("last") else None  # if it was sound
        self._learned: int | None = about.get("learned")  # the hour, since 1970, that last taught it
        self._matched: int = about.get("matched", 0)
        self._hidden: str | None = about.get("hidden")  # the lasting fault, other than "moved"
        self._suspicions = {kind: _Suspicion(**one) for kind, one in about.get("suspicions", {}).items()}
        # By hour: the sights of the view; those since it was last seen; and, once moved, those from before.
        self._usual, self._strange, self._home = (
            {hour: Sight(*_PACKED.unpack(parts[name])) for hour in range(24) if (name := f"{bank} {hour}") in parts}
            for bank in _BANKS
        )

    def state(self) -> dict[str, bytes]:
        about = {
            "crop": self.crop,
            "time": self._time,
            "last": self._last and self._last[:3],
            "learned": self._learned,
            "matched": self._matched,
            "hidden": self._hidden,
            "suspicions": {kind: asdict(one) for kind, one in self._suspicions.items()},
        }
        banks = zip(_BANKS, (self._usual, self._strange, self._home), strict=True)
        parts = {f"{name} {hour}": _PACKED.pack(*sight) for name, bank in banks for hour, sight in bank.items()}
        return parts | {"about": json.dumps(about).encode()}

    def due(self, time: datetime) -> bool:
        return self._time is None or abs(seconds_of(time) - self._time) >= PAUSE

    def see(self, glance: np.ndarray | Sight, time: datetime, seq: int) -> list[Change]:
        """Judge a frame that is `due`, and return the faults that begin or end with it."""
        sight, now = glance if isinstance(glance, Sight) else sight_of(glance), seconds_of(time)
        before = self._last if self._time is not None and abs(now - self._time) < SUDDEN else None
        self._time, self._last, hour = now, None, int(now // 3600 % 24)
        if self._matched < SIGHTS:  # it is being set up, or is no fixed camera
            self._matched += sight.level >= BLACK and resembles(sight, self._usual.values(), SURE)
            self._usual[hour], self._last = sight, sight
            return []
        changes = []
        familiar = resembles(sight, self._usual.values(), ALIKE)
        if self._home and not familiar and resembles(sight, self._home.values(), SURE):
            self._usual, self._home, familiar = self._home, {}, True
            changes.append(Change("moved", time.isoformat()))
        near = [one for at, one in self._usual.items() if _is_near(at, hour)]
        kind = _symptom(sight, near or self._usual.values(), familiar)
        if kind is None:
            return changes + self._sound(sight, time, hour)

        if kind not in self._suspicions:
            abrupt = before is not None and _symptom(sight, [before], familiar) == kind and _no_dusk(before, sight)
            self._suspicions[kind] = _Suspicion(time.isoformat(), seq, abrupt)
        suspicion = self._suspicions[kind]
        suspicion.count += kind != "moved" or not suspicion.count or resembles(sight, self._strange.values(), SURE)
        suspicion.hours = sorted({*suspicion.hours, hour})
        self._strange[hour] = sight
        lasted = abs(now - seconds_of(datetime.fromisoformat(suspicion.since)))
        # Until the hours around this one are known, it may be the camera's first night, or its first day.
        known = all((hour + step) % 24 in self._usual for step in (-NEAR, NEAR))
        known |= lasted >= DAY and any(_is_near(at, seen) for at in self._usual for seen in suspicion.hours)
        if suspicion.count >= SIGHTS and lasted >= LASTING and (known or suspicion.abrupt):
            changes += self._flag(kind, suspicion)
        return changes

    def _sound(self, sight: Sight, time: datetime, hour: int) -> list[Change]:
        changes, dark = [], self._suspicions.get("dark")
        # A night that is black as usual clears nothing, and daylight does not clear a flash that has failed.
        if sight.level >= BLACK:
            unlit = dark is not None and not any(_is_near(at, hour) for at in dark.hours)
            self._suspicions = {"dark": dark} if dark and unlit else {}
            if not (unlit or self._hidden):
                self._usual, self._strange = self._strange | self._usual, {}  # they were the view in another light
            elif self._hidden and not (unlit and self._hidden == "dark"):
                changes.append(Change(self._hidden, time.isoformat()))
                self._hidden, self._strange = None, {}
        self._last = sight
        if self._learned != (this_hour := int(seconds_of(time) // 3600)):
            # Averaged over days, or a lens that fogs slowly would become the usual.
            old, self._learned = self._usual.get(hour, sight), this_hour
            level, detail = (3 * old.level + sight.level) / 4, (3 * old.detail + sight.detail) / 4
            self._usual[hour] = sight._replace(level=level, detail=detail)
        return changes

    def _flag(self, kind: str, suspicion: _Suspicion) -> list[Change]:
        changes = [Change(kind, suspicion.since, suspicion.seq)]
        if kind != "moved":
            if self._hidden:
                return []
            self._hidden = kind
            return changes
        if self._hidden:
            changes.insert(0, Change(self._hidden, suspicion.since))
        self._home, self._usual = self._home or self._usual, {hour: self._strange[hour] for hour in suspicion.hours}
        self._hidden, self._strange, self._suspicions = None, {}, {}
        return changes


def _symptom(sight: Sight, usual: Collection[Sight], familiar: bool) -> str | None:
    if sight.level < BLACK:
        return "dark" if sight.level < FAINT * min(one.level for one in usual) else None
    if sight.detail < FAINT * min(one.detail for one in usual):
        return "fogged" if familiar else "blocked"
    return None if familiar else "moved"


def _no_dusk(before: Sight, after: Sight) -> bool:
    """A lamp or an infrared filter may switch from one frame to the next, but that does not make the picture black."""
    levels = before.level, after.level
    return after.level < BLACK or (before.coloured == after.coloured and max(levels) < LIKE_LIGHT * min(levels))


def _is_near(hour: int, other: int) -> bool:
    return (hour - other + NEAR) % 24 <= 2 * NEAR
