"""The ladder of formats, and all that knows of an old one. `formats/N.sql` takes a store from format N - 1 to N, and a
new store climbs from nothing."""

import json
import logging
import shutil
import sqlite3
import zlib
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from t3a.base.errors import StoreError
from t3a.base.names import fold
from t3a.domain.records import CameraRecord, role_by_name
from t3a.store import database, visit_table, visits
from t3a.store.adjuster_state import add_checksums, changes_of, load_adjuster, save_state
from t3a.store.reader import Reader

log = logging.getLogger(__name__)

PACKS = "packs"  # beside a store of format 2, the folder of its live cameras' features and pictures


def is_old(connection: sqlite3.Connection) -> bool:
    return database.version(connection) < database.FORMAT


def migrate(connection: sqlite3.Connection, folder: Path) -> None:
    """Climb to the current format in one transaction, so that a kill leaves the store as it was."""
    steps = range(database.version(connection) + 1, database.FORMAT + 1)
    script = "\n".join((Path(__file__).with_name("formats") / f"{n}.sql").read_text(encoding="utf-8") for n in steps)
    functions = {"fold": fold, "role_by_name": role_by_name, "with_label": _with_label}
    for name, function in (functions | {"unpacked": partial(_unpacked, folder)}).items():
        connection.create_function(name, -1, function)  # type: ignore[arg-type]
    try:
        triggers = connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall()
        connection.executescript(
            "BEGIN IMMEDIATE;" + "".join(f'DROP TRIGGER "{name}";' for (name,) in triggers) + script
        )
        reader = Reader(folder, connection)
        add_checksums(connection)
        for camera, behind in list(reader.rows("SELECT * FROM lagging")):
            with suppress(StoreError):  # a damaged state is named when the camera is used
                _catch_up(reader, reader.camera(camera), behind)
        for (camera,) in list(reader.rows("SELECT name FROM cameras")):
            visit_table.recut(reader, camera)
        for revision, id in list(reader.rows("SELECT revision, frame FROM reviews WHERE visit = ''")):
            connection.execute(
                "UPDATE reviews SET visit = ? WHERE revision = ?", (visits.id_around(reader, id), revision)
            )
        for key, text in list(reader.rows("SELECT key, command FROM commands")):
            with suppress(ValueError, LookupError, TypeError):  # the writer refuses one that it cannot read
                connection.execute("UPDATE commands SET command = ? WHERE key = ?", (_command(json.loads(text)), key))
        connection.execute(f"PRAGMA application_id = {database.APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {database.FORMAT}")
        connection.execute("COMMIT")
    finally:
        connection.rollback()


def copy_side_files(folder: Path, copy: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.copytree(folder / PACKS, copy / PACKS)


def remove_side_files(folder: Path) -> None:
    """They are in the store once it has been migrated."""
    with suppress(OSError):
        for path in (folder / PACKS).glob("*.pack"):
            path.unlink()
        (folder / PACKS).rmdir()


def _catch_up(reader: Reader, camera: CameraRecord, behind: int) -> None:
    """A live camera's saved state could lag its rows."""
    adjuster, key = load_adjuster(reader, camera)[0], reader.key(camera.name)
    unlearned = reader.features_at(camera.name, list(range(camera.next_seq - behind, camera.next_seq)))
    for seq, (row, seconds) in sorted(unlearned.items()):
        adjuster.step(row[None], [seconds], ids=[seq])
    save_state(reader.connection, key, changes_of(adjuster.state(), None))
    values = adjuster.drift(), json.dumps(adjuster.support_counts()), key
    reader.connection.execute("UPDATE cameras SET drift = ?, supports = ? WHERE key = ?", values)


def _unpacked(folder: Path, value: str | bytes) -> bytes:
    if isinstance(value, bytes):
        return value
    key, start, size, checksum = json.loads(value)
    path = folder / PACKS / f"{key:08}.pack"
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        file.seek(start)
        if zlib.crc32(data := file.read(size)) == checksum:
            return data
    _warn(path)
    return b""


@cache
def _warn(path: Path) -> None:
    log.warning("%s is missing or damaged, so some frames have lost their features and pictures", path)


def _with_label(label: str | None, animals: str | None) -> str:
    return json.dumps({label: None} | json.loads(animals or "{}") if label else {})


def _command(old: dict[str, Any]) -> str:
    """Reword one that was still waiting for a writer."""
    action, camera, name = old["action"], old.get("camera"), old.get("name")
    said = [(*one, None)[:3] for one in old.get("corrections") or ()]
    seconds, files, kinds = old.get("shift") or (0, None, ())
    reviews = [
        {"target": id, "animals": {label: None} | (animals or {}) if label else {}} for id, label, animals in said
    ]
    commands: dict[str, tuple[str, dict[str, Any]]] = {
        "correct": ("AddReviews", {"reviews": reviews, "new_species": True}),
        "relearn": ("Relearn", {"frames": [id for id, *_ in said]}),
        "clock": ("ShiftClock", {"seconds": seconds, "files": files, "kinds": kinds}),
        "import": ("Import", {"file": old.get("learning"), "snapshot": name}),
        "reset": ("Reset", {"adjuster": name}),
        "freeze": ("Freeze", {"frozen": True}),
        "unfreeze": ("Freeze", {"frozen": False}),
    }
    kind, values = commands.get(action, (action.title(), {"snapshot": name}))
    return json.dumps([kind, {"camera": camera, **values}])
