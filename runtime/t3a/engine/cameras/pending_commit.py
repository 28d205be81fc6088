"""What waits in memory for a commit, and the three steps of one: take it, write it, and note how that went."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from t3a.engine.cameras import view_monitors as conditions
from t3a.engine.cameras.best_frames import BestFrames
from t3a.engine.cameras.cache import Roster
from t3a.engine.cameras.camera import Camera
from t3a.engine.cameras.commands import Write
from t3a.media.visit_picture import Kept
from t3a.store import CameraRecord, outbox, pictures
from t3a.store.adjuster_state import Changes, changes_of
from t3a.store.writer import NewFrame, Writer


class Batch(NamedTuple):
    """One commit. It shares nothing that an answer changes, so it is written without a lock."""

    rows: list[NewFrame]
    cameras: list[tuple[Camera, CameraRecord, Changes | None]]  # None leaves the saved state behind
    writes: list[Write]
    best: dict[str, Kept]
    conditions: list[conditions.Unsaved]
    news: outbox.Unsaved | None

    def write(self, writer: Writer) -> None:
        if not any(self):
            return
        with writer.transaction():
            writer.add_frames(self.rows)
            pictures.save(writer.connection, self.best, writer.packs)
            for _, record, changes in self.cameras:
                writer.save_changes(record, changes) if changes else writer.save_record(record)
            for condition in self.conditions:
                condition.write(writer.connection)
            for write in self.writes:
                write(writer)
            if self.news:
                self.news.save(writer.connection)


class Backlog:
    """For one thread at a time."""

    def __init__(self, box: outbox.Outbox | None) -> None:
        self.rows: deque[NewFrame] = deque()
        self.writes: list[Write] = []
        self.best, self.conditions = BestFrames(), conditions.Conditions()
        self._outbox = box
        self._saving: list[NewFrame] = []  # the rows of the commit under way

    def uncommitted(self) -> Iterator[NewFrame]:
        return chain(self.rows, self._saving)

    def take(self, roster: Roster, *, early: bool, sparing: bool) -> Batch:
        """The options are those of `Cameras.commit`. Follow it with `saved` or `failed`."""
        news = self._outbox.unsaved(sparing=sparing) if self._outbox else None
        names = roster.due(sparing=sparing)
        if early and news and not self.writes:
            names &= news.progress.keys()
        cameras: list[tuple[Camera, CameraRecord, Changes | None]] = []
        for camera in map(roster.loaded.__getitem__, sorted(names)):
            if sparing and roster.may_lag(camera):
                cameras.append((camera, camera.summary(), None))
            else:
                record, arrays = camera.to_save()
                cameras.append((camera, record, changes_of(arrays, camera.saved)))
        for camera, record, _ in cameras:
            camera.record.behind, camera.altered = record.behind, False
        rows = self._saving = [new for new in self.rows if new.record.camera in names]
        self.rows = deque(new for new in self.rows if new.record.camera not in names)
        writes, self.writes = self.writes, []
        roster.unsaved -= names
        return Batch(
            rows, cameras, writes, self.best.due(roster.unsaved), self.conditions.unsaved(roster.unsaved), news
        )

    def failed(self, batch: Batch, roster: Roster) -> None:
        self.rows.extendleft(reversed(batch.rows))
        self._saving = []
        self.writes[:0] = batch.writes
        for _, record, _ in batch.cameras:
            roster.change(record.name)  # its state cannot lag now, because rows may be dropped
        if self._outbox:
            self._outbox.failed()

    def saved(self, batch: Batch, roster: Roster) -> None:
        self._saving = []
        self.best.saved(batch.best)
        for camera, _, changes in batch.cameras:
            camera.saved = changes.saved if changes else camera.saved
        if self._outbox:
            self._outbox.saved(batch.news)
        roster.unload()
        self.conditions.saved(batch.conditions, roster.loaded)
