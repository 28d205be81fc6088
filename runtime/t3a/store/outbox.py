"""Messages on their way out: committed with their frames, and removed only once they are delivered."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from t3a.store.reader import Reader
from t3a.store.results import Results

log = logging.getLogger(__name__)

STDOUT, MQTT = "stdout", "mqtt"
MAX_UNSAVED = 1000  # messages kept in memory while the store cannot be written


@dataclass(frozen=True, slots=True)
class Message:
    key: int
    event: str  # JSON
    camera: str = ""


@dataclass(frozen=True)
class Unsaved:
    """What one commit writes of the outbox."""

    messages: list[Message]
    delivered: dict[str, int]  # each sink's last key

    def save(self, results: Reader) -> None:
        connection = results.connection
        for sink, key in self.delivered.items():
            connection.execute("DELETE FROM outbox WHERE sink = ? AND key <= ?", (sink, key))
            rows = [(sink, m.key, m.event, results.key(m.camera)) for m in self.messages if m.key > key]
            connection.executemany("INSERT INTO outbox (sink, key, event, camera) VALUES (?, ?, ?, ?)", rows)


class Outbox:
    """Each sink has its own copy of a message, so one that is away holds up no other.

    While commits fail, messages are given out from memory.
    """

    def __init__(self, folder: Path, sinks: Sequence[str]) -> None:
        self._results = results = Results.latest(folder)
        self._changed = threading.Condition()
        self._last_key = self._saved_key = results.row("SELECT coalesce(max(key), 0) FROM outbox")[0]
        self._unsaved: deque[Message] = deque()
        self._delivered = dict.fromkeys(sinks, 0)  # each sink's last key
        self._removed = dict(self._delivered)  # the same, as the store has it
        self._failing = self._closed = False
        self.lost = 0

    @property
    def urgent(self) -> bool:
        """Whether a message waits for a commit."""
        return bool(self._unsaved) and not self._failing

    def add(self, camera: str, event: str) -> None:
        with self._changed:
            self._last_key += 1
            self._unsaved.append(Message(self._last_key, event, camera))
            if self._failing:
                self._shed()
                self._changed.notify_all()

    def next(self, sink: str, timeout: float) -> Message | None:
        """Wait for the sink's oldest message. It is given again until it is marked as delivered."""
        with self._changed:
            return self._changed.wait_for(lambda: self._oldest(sink), timeout)

    def delivered(self, sink: str, message: Message) -> None:
        with self._changed:
            self._delivered[sink] = message.key
            self._changed.notify_all()

    def wait_until_empty(self, sinks: Sequence[str], timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not any(self._oldest(sink) for sink in sinks), timeout)

    def waiting(self) -> dict[str, int]:
        """Count each sink's messages."""
        query = "SELECT count(*) FROM outbox WHERE sink = ? AND key > ? AND key <= ?"
        with self._changed:
            return {
                sink: self._results.row(query, sink, key, self._saved_key)[0] + sum(m.key > key for m in self._unsaved)
                for sink, key in self._delivered.items()
                if not self._closed
            }

    def unsaved(self) -> Unsaved | None:
        """Return what a commit should write, which then calls `saved` or `failed`."""
        with self._changed:
            if not self._unsaved and self._delivered == self._removed:
                return None
            return Unsaved(list(self._unsaved), dict(self._delivered))

    def saved(self, written: Unsaved | None) -> None:
        with self._changed:
            self._failing = False
            if written:
                self._removed = written.delivered
                self._saved_key = written.messages[-1].key if written.messages else self._saved_key
                self._unsaved = deque(message for message in self._unsaved if message.key > self._saved_key)
            self._changed.notify_all()

    def failed(self) -> None:
        with self._changed:
            self._failing = True
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._results.close()

    def _oldest(self, sink: str) -> Message | None:
        if self._closed:
            return None
        after = self._delivered[sink]
        query = "SELECT key, event FROM outbox WHERE sink = ? AND key > ? ORDER BY key LIMIT 1"
        if after < self._saved_key and (row := self._results.row(query, sink, after)):
            return Message(*row)
        return next((message for message in self._unsaved if message.key > after), None) if self._failing else None

    def _shed(self) -> None:
        everywhere = min(self._delivered.values())
        while self._unsaved and (self._unsaved[0].key <= everywhere or len(self._unsaved) > MAX_UNSAVED):
            if self._unsaved.popleft().key > everywhere:
                if not self.lost:
                    log.warning("more than %d messages wait in memory; dropping the oldest", MAX_UNSAVED)
                self.lost += 1
