"""Commands that change a camera from outside its frames: corrections, freezing, resets and snapshots."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from t3a.camera import Camera
from t3a.errors import InputError
from t3a.owner import Owner
from t3a.store import CameraRecord, FrameRecord, Results
from t3a.store.writer import Writer
from t3a.text.names import match, unknown

MAX_NAME = 200  # characters in the name of a camera, a snapshot or a new species
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Command:
    action: str  # "correct", "freeze", "unfreeze", "reset", "save" or "restore"
    camera: str = ""
    name: str | None = None  # of the snapshot or, for a reset, of the adjuster to change to
    corrections: Sequence[tuple[str, str | None]] = ()  # a frame's id and its label; None withdraws
    new_species: bool = False  # whether labels that the model lacks are accepted

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Command":
        return cls(**json.loads(text))


def checked_name(kind: str, name: object) -> str:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME or UNPRINTABLE.search(name):
        raise InputError(f"the {kind} is named {str(name)[:MAX_NAME]!r}; expected 1 to {MAX_NAME} printable characters")
    return name


def checked_label(label: str, classes: Sequence[str], new_species: bool) -> str:
    """Return the class that a typed label means or, if it may be a new species, the label itself."""
    if found := match(checked_name("label", label), classes):
        return found
    if not new_species:
        raise InputError(f"{unknown('class', label, classes)} To record a new species, use the new-species option.")
    return label.strip()


def check(command: Command, results: Results) -> None:
    """Raise InputError if the store cannot take this command."""
    for id, label in command.corrections:
        _corrected_frame(results, id)
        if label is not None:
            checked_label(label, results.model.classes, command.new_species)
    if command.action == "correct":
        return
    snapshots = results.snapshots(results.camera(command.camera).name)
    if command.action == "save" and checked_name("snapshot", command.name) in snapshots:
        raise InputError(f"camera {command.camera!r} already has a snapshot {command.name!r}; choose another name")
    if command.action == "restore" and command.name not in snapshots:
        raise InputError(f"for camera {command.camera!r}, {unknown('snapshot', command.name or '', snapshots)}")


def carry_out(owner: Owner, command: Command, queued: int | None = None) -> None:
    """Apply a command and commit it. `queued` is its key in the store's queue, from which it is then removed."""
    if owner.writer is None:
        with owner.changing():
            _switch(owner, command, owner.camera(command.camera).record)
        return
    with owner.at_once() as writer:
        check(command, writer.results)
        if command.action == "correct":
            _correct(owner, writer, command)
        elif command.action == "save":
            camera = owner.camera(command.camera)
            writer.save_snapshot(camera.record, command.name or "", camera.adjuster.state())
        elif command.action == "restore":
            _restore(owner, writer, command)
        else:
            _switch(owner, command, writer.results.camera(command.camera))
        writer.connection.execute("DELETE FROM commands WHERE key = ?", (queued,))


def teach(camera: Camera, seq: int, features: np.ndarray | None, label: str | None, classes: Sequence[str]) -> None:
    """A new species, or a frame whose features are gone, cannot teach, but still replaces an earlier correction."""
    if features is not None and label in classes:
        camera.adjuster.correct(seq, features.astype(np.float32), classes.index(label))
    else:
        camera.adjuster.withdraw(seq)


def _corrected_frame(results: Results, id: str) -> FrameRecord:
    frame = results.frame(id)
    if frame is None:
        raise InputError(f"{results.folder} has no frame with the id {id!r}; the ids are in the frames CSV")
    if frame.status != "ok":
        raise InputError(f"{id} is the row of a file that could not be read, so it cannot take a label")
    return frame


def _correct(owner: Owner, writer: Writer, command: Command) -> None:
    classes = owner.model.classes
    for id, typed in command.corrections:
        frame = _corrected_frame(writer.results, id)
        label = None if typed is None else checked_label(typed, classes, command.new_species)
        writer.set_correction(id, label, label is not None and label not in classes)
        teach(owner.camera(frame.camera), frame.seq, writer.results.features(id), label, classes)


def _switch(owner: Owner, command: Command, record: CameraRecord) -> None:
    if command.action == "reset":  # without loading the old state, so that a damaged one can be reset
        fresh = owner.new_adjuster(command.camera, command.name or record.adjuster)
        owner.replace(Camera(replace(record, adjuster=fresh.name, max_supports=fresh.max_supports), fresh))
    elif command.action in ("freeze", "unfreeze"):
        owner.camera(command.camera).record.frozen = command.action == "freeze"
    else:
        raise InputError(f"this t3a does not know the command {command.action!r}; restart it with a newer one")


def _restore(owner: Owner, writer: Writer, command: Command) -> None:
    name = command.name or ""
    about = writer.results.snapshots(command.camera)[name]
    record = replace(
        writer.results.camera(command.camera), adjuster=about["adjuster"], max_supports=about["max_supports"]
    )
    adjuster, _ = writer.results.adjuster(record, name)
    for seq in writer.corrected_since(command.camera, about["revision"]):
        adjuster.withdraw(seq)  # a snapshot must not bring back a label that was since changed or taken back
    owner.replace(Camera(record, adjuster))
