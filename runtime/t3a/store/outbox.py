"""Event messages on their way out: committed with their frames, and removed only once they are delivered."""

import json
import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from t3a.store.reader import Results

log = logging.getLogger(__name__)

STDOUT, MQTT = "stdout", "mqtt"
MAX_UNSAVED = 1000  # messages kept in memory while the store cannot be written

Progress = tuple[int, dict[str, Any] | None]


@dataclass(frozen=True, slots=True)
class Message:
    key: int
    event: str  # JSON
    snapshot: bytes | None  # JPEG


class Outbox:
    """Each sink has its own copy of a message, so one that is away holds up no other. `lock` is the owner's.

    While commits fail, messages are given out from memory.
    """

    def __init__(self, results: Results, lock: threading.RLock, sinks: Sequence[str]) -> None:
        self._results = results
        self._changed = threading.Condition(lock)
        self._last_key = results.row("SELECT coalesce(max(key), 0) FROM outbox")[0]
        self._unsaved: deque[Message] = deque()
        self._delivered = dict.fromkeys(sinks, 0)  # each sink's last key
        self._progress: dict[str, Progress] = {}
        self.cameras: set[str] = set()  # those whose messages or progress are unsaved
        self._to_remove = self._failing = self._closed = False
        counts = dict(results.rows("SELECT sink, count(*) FROM outbox GROUP BY sink"))
        self._stored = {sink: counts.get(sink, 0) > 0 for sink in sinks}  # whether the store may hold more for it
        self.lost = 0

    @property
    def urgent(self) -> bool:
        """Whether a message waits for a commit."""
        return bool(self._unsaved) and not self._failing

    @property
    def dirty(self) -> bool:
        return bool(self.cameras or self._to_remove)

    def add(self, camera: str, event: str, snapshot: bytes | None) -> None:
        with self._changed:
            self.cameras.add(camera)
            self._last_key += 1
            self._unsaved.append(Message(self._last_key, event, snapshot))
            if self._failing:
                self._shed()
                self._changed.notify_all()

    def progress(self, camera: str) -> Progress:
        """Return the `seq` at which a camera's latest event began, and its start message if its end is still owed."""
        row = self._results.row("SELECT first_seq, started FROM announced WHERE camera = ?", camera)
        self._progress[camera] = (row[0], json.loads(row[1])) if row else (0, None)
        return self._progress[camera]

    def set_progress(self, camera: str, first_seq: int, started: dict[str, Any] | None) -> None:
        if self._progress.get(camera) != (first_seq, started):
            self._progress[camera] = first_seq, started
            self.cameras.add(camera)

    def next(self, sink: str, timeout: float) -> Message | None:
        """Wait for the sink's oldest message. It is given again until it is marked as delivered."""
        with self._changed:
            return self._changed.wait_for(lambda: self._oldest(sink), timeout)

    def delivered(self, sink: str, message: Message) -> None:
        with self._changed:
            self._delivered[sink], self._to_remove = message.key, True
            self._changed.notify_all()

    def wait_until_empty(self, sinks: Sequence[str], timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not any(self._oldest(sink) for sink in sinks), timeout)

    def waiting(self) -> dict[str, int]:
        """Count each sink's messages."""
        query = "SELECT count(*) FROM outbox WHERE sink = ? AND key > ?"
        with self._changed:
            return {
                sink: self._results.row(query, sink, key)[0] + sum(message.key > key for message in self._unsaved)
                for sink, key in self._delivered.items()
                if not self._closed
            }

    def save(self, connection: sqlite3.Connection) -> None:
        """Write what has changed, inside the owner's transaction."""
        for sink, key in self._delivered.items():
            connection.execute("DELETE FROM outbox WHERE sink = ? AND key <= ?", (sink, key))
            connection.executemany(
                "INSERT INTO outbox VALUES (?, ?, ?, ?)",
                [(sink, m.key, m.event, m.snapshot if sink == MQTT else None) for m in self._unsaved if m.key > key],
            )
        for camera in self.cameras:
            first_seq, started = self._progress[camera]
            connection.execute(
                "INSERT OR REPLACE INTO announced VALUES (?, ?, ?)", (camera, first_seq, json.dumps(started))
            )

    def settle(self, *, saved: bool) -> None:
        """Learn how the transaction went."""
        with self._changed:
            self._failing = not saved
            if saved:
                self._stored = {sink: stored or bool(self._unsaved) for sink, stored in self._stored.items()}
                self._to_remove = False
                self.forget()
            self._changed.notify_all()

    def forget(self) -> None:
        """Drop what is unsaved, because its frames were dropped."""
        self._unsaved.clear()
        self.cameras.clear()

    def close(self) -> None:
        with self._changed:
            self._closed = True

    def _oldest(self, sink: str) -> Message | None:
        if self._closed:
            return None
        after = self._delivered[sink]
        if self._stored[sink]:
            query = "SELECT key, event, snapshot FROM outbox WHERE sink = ? AND key > ? ORDER BY key LIMIT 1"
            if row := self._results.row(query, sink, after):
                return Message(*row)
            self._stored[sink] = False
        return next((message for message in self._unsaved if message.key > after), None) if self._failing else None

    def _shed(self) -> None:
        everywhere = min(self._delivered.values())
        while self._unsaved and (self._unsaved[0].key <= everywhere or len(self._unsaved) > MAX_UNSAVED):
            if self._unsaved.popleft().key > everywhere:
                if not self.lost:
                    log.warning("more than %d event messages wait in memory; dropping the oldest", MAX_UNSAVED)
                self.lost += 1
