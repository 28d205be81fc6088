"""The statements that change a results folder. One writer at a time holds its lock."""

import io
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from t3a.adjusters import Head
from t3a.base.atomic import replacing
from t3a.base.errors import StoreError, StoreFullError
from t3a.base.names import fold
from t3a.domain.records import CameraRecord, FrameRecord, ModelRecord
from t3a.store import database, idempotency, labels, locks, migrations, reviews, visit_table
from t3a.store.adjuster_state import IN_USE, Arrays, Changes, changes_of, save_state, spare_snapshot
from t3a.store.files import Files
from t3a.store.results import Results
from t3a.store.rows import CAMERA, answer_values, now, respelled, text_of


@dataclass(frozen=True, slots=True)
class NewFrame:
    record: FrameRecord
    features: np.ndarray | None = None  # float16 (d,)
    thumbnail: bytes = b""
    receipt: idempotency.Receipt | None = None


class FolderGoneError(StoreError):
    """The results folder was deleted, moved or replaced while it was being written."""


def check_writable(folder: Path) -> None:
    """Raise what would keep a `Writer` from making, locking or writing this folder, and leave no trace."""
    database.check_local(folder)
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if _is_there(place))
        for name in folder.parts:
            _is_there(nearest / name)  # raises for a name that this file system refuses
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
            trial.write(bytes(4096))
    except OSError as error:
        raise StoreError(f"cannot make or write the results folder {folder}: {error.strerror}") from error
    if nearest == folder:
        for path in (folder / name for name in (*database.FILES, locks.LOCK)):
            if path.exists() and not os.access(path, os.W_OK):
                raise StoreError(f"cannot write {path}. Check its permissions.")
        with database.explained(folder):
            locks.write_lock(folder, create=False).close()


def _is_there(path: Path) -> bool:
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _create(folder: Path, page: int) -> None:
    """Make an empty store, whole or not at all."""
    with replacing(folder / database.DATABASE) as draft, closing(database.connection_to(draft)) as connection:
        connection.executescript(
            f"PRAGMA page_size = {page}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF"
        )
        migrations.migrate(connection, folder)
        connection.executescript("VACUUM; PRAGMA journal_mode = WAL")


class Writer:
    """Opening one migrates the store. Every change belongs inside `transaction`.

    A `brief` one, which others wait for, waits for nobody. Nor does it back SQLite's locks with its own, because to let
    go of those would cost its process's readers theirs. A `live` one makes a store for commits of a few frames.
    """

    def __init__(self, folder: Path, *, brief: bool = False, live: bool = False) -> None:
        self.folder = folder = folder.absolute()  # the program may change its working directory
        database.check_local(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot make the results folder {folder}: {error.strerror}") from error
        with ExitStack() as stack, database.explained(folder):
            stack.enter_context(locks.write_lock(folder) if brief else locks.awaited_write_lock(folder))
            if not database.exists(folder):
                _create(folder, database.LIVE_PAGE if live else database.PAGE)
            self.connection = stack.enter_context(closing(database.connect(folder, writing=True)))
            if not brief:
                stack.enter_context(locks.marked_in_use(folder / database.DATABASE))
            if migrations.is_old(self.connection):
                migrations.migrate(self.connection, folder)
            migrations.remove_side_files(folder)
            self.results = Results(folder, self.connection)
            self.files, self._visits = Files(self.results), visit_table.Appender(self.results)
            self._inodes = [status and status.st_ino for status in database.statuses(folder)]
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.check_files()
        try:
            with database.transaction(self.connection, self.folder):
                yield
        except BaseException:
            self._forget()
            raise
        self.check_files()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a transaction, which may fail alone."""
        self.connection.execute("SAVEPOINT part")
        try:
            with database.explained(self.folder):
                yield
        except database.RefusedRowError:
            self.connection.execute("ROLLBACK TO part")
            self._forget()
            raise

    def _forget(self) -> None:
        self.results.refresh()
        self._visits.forget()

    def check_files(self) -> None:
        """SQLite goes on writing to files that have been deleted, without a word."""
        for name, status, inode in zip(database.FILES, database.statuses(self.folder), self._inodes, strict=True):
            if (status and status.st_ino) != inode:
                raise FolderGoneError(
                    f"{self.folder / name} was deleted, moved or replaced while in use, so nothing more can be saved "
                    "there. Start again, with the folder in place or with a new one."
                )

    def bind(self, model: ModelRecord, head: Head) -> None:
        """Keep what the adjusters need of the model, so that the folder works without it."""
        stored = self.results.find_model()
        if stored is None or (stored.featurizer, stored.folder, stored.tuning) != (
            model.featurizer,
            model.folder,
            model.tuning,
        ):
            with suppress(*[StoreFullError] * bool(stored)), self.transaction():
                self.set_model(model, head)

    def set_model(self, model: ModelRecord, head: Head, compatible: Sequence[str] = ()) -> None:
        """Make a model the one in use. The `compatible` ones share its featurizer."""
        execute, results, file = self.connection.execute, self.results, io.BytesIO()
        spellings = results.spellings if results.find_model() else {}
        np.savez(file, **head.to_arrays())  # type: ignore[arg-type]
        about = {key: value for key, value in asdict(model).items() if key not in ("id", "precision", "listed")}
        for id in compatible:
            execute("UPDATE models SET about = json_set(about, '$.featurizer', ?) WHERE id = ?", (model.featurizer, id))
        execute(
            "REPLACE INTO models VALUES (?, ?, ?, ?)", (model.id, model.precision, json.dumps(about), file.getvalue())
        )
        # A class without a role is an animal only if nothing else is known of its label.
        query = """INSERT INTO labels (name, role) VALUES (?, ?)
            ON CONFLICT (name) DO UPDATE SET role = excluded.role WHERE excluded.role != 'animal' OR role = 'empty'"""
        self.connection.executemany(query, [(name, model.role_of(name)) for name in model.classes])
        self._forget()
        if results.spellings != spellings:
            self.recount_visits()

    def recount_visits(self) -> None:
        """For when labels have come to mean something else."""
        self._forget()
        for camera in self.results.cameras():
            visit_table.recut(self.results, camera.name)

    def add_frames(self, frames: Sequence[NewFrame]) -> None:
        """Their cameras have been saved."""
        ids = json.dumps([new.record.file.id for new in frames if new.record.file])
        query = "SELECT id FROM files WHERE id IN (SELECT value FROM json_each(?))"
        known, start, file = {id for (id,) in self.connection.execute(query, (ids,))}, 0, None
        files: list[tuple[object, ...]] = []
        moved, classified = set(), defaultdict(list)
        # Rows go in together, up to each file that has been stored before, or takes the place of one.
        for at, new in enumerate(frames):
            if new.record.status == "ok":
                classified[new.record.camera].append(new.record)
            if new.record.file is not None and new.record.file is not file:
                file = new.record.file
                if file.replaces or file.id in known:
                    self._insert(files, frames[start:at])
                    moved |= {file.camera} if self.files.save(file) else set()
                    start, files = at, []
                else:
                    files.append(self.files.values(file))
                known.add(file.id)
        self._insert(files, frames[start:])
        labels.add_those_of(self.results, (new.record for new in frames))
        for camera, records in classified.items():
            self._visits.add(camera, [respelled(record, self.results.spellings) for record in records])
        for camera in moved:
            visit_table.recut(self.results, camera)

    def _insert(self, files: Sequence[tuple[object, ...]], frames: Sequence[NewFrame]) -> None:
        rows, media, posted = [], [], []
        for key, new in enumerate(frames, self.results.row("SELECT coalesce(max(key), 0) + 1 FROM frames")[0]):
            frame = new.record
            rows.append((
                key, frame.id, self.results.key(frame.camera), frame.seq, frame.model, frame.file and frame.file.id,
                frame.number, text_of(frame.recorded_time), frame.time_source, *answer_values(frame), frame.shift,
                frame.position.moment, frame.weight, frame.joined,
            ))  # fmt: skip
            if new.receipt:
                posted.append((key, *new.receipt))
            if new.features is not None or new.thumbnail:
                media.append(
                    (key, b"" if new.features is None else new.features.astype("<f2").tobytes(), new.thumbnail)
                )
        for table, each in ("files", files), ("frames", rows), ("receipts", posted), ("media", media):
            database.insert(self.connection, table, each)

    def save_camera(self, camera: CameraRecord, changes: Changes | None) -> None:
        """Without `changes`, its saved state stays as it is."""
        results, execute = self.results, self.connection.execute
        query = "SELECT model, json_extract(settings, '$.visits') FROM cameras WHERE name = ?"
        if not (before := results.row(query, camera.name)):
            database.insert(self.connection, "cameras", [(None, *_values(camera))])
            execute("REPLACE INTO camera_names VALUES (?, ?)", (fold(camera.name), results.key(camera.name)))
        else:
            if before[0] != camera.model and before[0] not in results.compatible_models():
                self._set_aside(results.camera(camera.name))
            # To set its name too would rewrite a page of that index.
            columns, values = CAMERA.removeprefix("name, "), _values(camera)[1:]
            execute(
                f"UPDATE cameras SET ({columns}) = (?{', ?' * (len(values) - 1)}) WHERE name = ?",
                (*values, camera.name),
            )
            if json.loads(before[1] or "{}") != camera.settings.get("visits", {}):
                visit_table.recut(results, camera.name)
        if changes:
            save_state(self.connection, results.key(camera.name), changes)

    def save_snapshot(self, camera: CameraRecord, name: str, arrays: Arrays) -> None:
        save_state(self.connection, self.results.key(camera.name), changes_of(arrays, None), name)
        self._describe(camera, name, name)

    def _set_aside(self, camera: CameraRecord) -> None:
        """What was learned beside another featurizer becomes a snapshot, in case that one is put back."""
        self._describe(camera, IN_USE, spare_snapshot(self.results, camera.name, "before-upgrade"))

    def _describe(self, camera: CameraRecord, snapshot: str, name: str) -> None:
        about = {"model": camera.model, "adjuster": camera.adjuster, "max_supports": camera.max_supports}
        about |= {"revision": reviews.revision(self.results), "made": now()}
        query = "UPDATE states SET snapshot = ?, about = ? WHERE camera = ? AND snapshot = ?"
        self.connection.execute(query, (name, json.dumps(about), self.results.key(camera.name), snapshot))


def _values(camera: CameraRecord) -> tuple[object, ...]:
    return (
        camera.name, camera.model, camera.adjuster, camera.max_supports, camera.frozen, camera.next_seq, camera.seen,
        camera.changed, camera.drift, json.dumps(camera.supports), json.dumps(camera.settings),
    )  # fmt: skip
