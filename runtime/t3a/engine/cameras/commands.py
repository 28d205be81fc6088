"""Commands that change a camera from outside its frames: corrections, freezing, resets and snapshots."""

import base64
import copy
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

from t3a.base.errors import InputError, StoreBusyError, StoreError, StoreFullError, T3AError
from t3a.base.names import checked_name, unknown
from t3a.engine.cameras.cache import Roster
from t3a.engine.cameras.export_import import Learning
from t3a.engine.cameras.model_change import Target, relearn, restored
from t3a.store import CameraRecord, Results, admin, command_queue
from t3a.store.records import Correction
from t3a.store.reviews import checked_correction
from t3a.store.writer import FolderGoneError, Writer

Write = Callable[[Writer], object]
CANNOT_UPGRADE = "`t3a run` or another program is writing these results with its own model; wait for it to end"


@dataclass(frozen=True)
class Command:
    action: str  # a key of ACTIONS
    camera: str = ""  # for corrections it may be left out; if it is not, the frames must be this camera's
    name: str | None = None  # of the snapshot; for a reset, of the adjuster; for an upgrade, the model's folder
    corrections: Sequence[Correction | tuple[str, str | None]] = ()
    new_species: bool = False  # whether labels that the model lacks are accepted
    # For a clock: the seconds to add (0 undoes), and either the files, or which of "stills" and "clips" are meant
    shift: tuple[int, Sequence[str] | None, Sequence[str]] | None = None
    expected: Sequence[Correction] = ()  # what frames must still hold, or else nothing is changed
    learning: str | None = None  # for an import: the file, in base 64. What it replaces becomes the snapshot `name`

    def to_json(self) -> str:
        """Without what is not given, which a writer of an older release may not know."""
        return json.dumps({key: value for key, value in asdict(self).items() if value not in (None, ())})


def check_adjuster(camera: CameraRecord, adjuster: str | None) -> None:
    if adjuster not in (None, camera.adjuster):
        raise InputError(
            f"camera {camera.name!r} has been using the adjuster {camera.adjuster!r}, not {adjuster!r}. Use another "
            f"results folder, or start it afresh with `t3a streams RESULTS reset CAMERA --adjuster {adjuster}`."
        )


def check(command: Command, results: Results) -> None:
    """Raise InputError if the store cannot take this command."""
    if command.action == "upgrade":  # which only `Pipeline.upgrading` carries out
        raise InputError(CANNOT_UPGRADE)
    if command.action not in ACTIONS:
        raise InputError(f"this t3a does not know the command {command.action!r}; restart it with a newer one")
    for id, label, animals in (Correction(*one) for one in command.corrections):
        if (frame := results.frame(id)) is None:
            raise InputError(f"{results.folder} has no frame with the id {id!r}; the ids are in the frames CSV")
        if frame.status != "ok":
            raise InputError(f"{id} is the row of a file that could not be read, so it cannot take a label")
        if command.camera not in ("", frame.camera):
            raise InputError(f"frame {id} is from camera {frame.camera!r}; correct it on that camera's stream")
        if label is not None:
            checked_correction(Correction(id, label, animals), results.model, command.new_species)
    for one in (Correction(*one) for one in command.expected):
        if (frame := results.frame(one.frame)) is None or Correction.on(frame) != one:
            raise InputError(f"frame {one.frame} has been changed by someone else meanwhile")
    if command.action in ("correct", "relearn"):
        return
    if command.action == "import":
        checked_name("camera", command.camera)
        Learning.from_bytes(base64.b64decode(command.learning or "")).check_fits(results)
        return
    snapshots = results.snapshots(results.camera(command.camera).name)
    if command.action == "save" and checked_name("snapshot", command.name) in snapshots:
        raise InputError(f"camera {command.camera!r} already has a snapshot {command.name!r}; choose another name")
    if command.action == "restore" and command.name not in snapshots:
        raise InputError(f"for camera {command.camera!r}, {unknown('snapshot', command.name or '', snapshots)}")
    if command.action == "restore" and (model := snapshots[command.name or ""]["model"]) not in results.kin():
        raise InputError(
            f"the snapshot {command.name!r} is from the model {model}, which has another featurizer than the one in "
            "use. Put that model back with `t3a upgrade` first."
        )


def apply(command: Command, roster: Roster, results: Results | None) -> list[Write]:
    """Change the cameras in memory, wholly or not at all, and return what else must be committed with them."""
    if command.action == "reset":
        record = roster.record(command.camera) or roster.load(command.camera).record
        roster.start_afresh(command.camera, command.name or record.adjuster)
    elif command.action in ("freeze", "unfreeze"):
        roster.change(command.camera).record.frozen = command.action == "freeze"
    elif command.action != "accept":  # which is of the camera's view, and not of its adjuster
        assert results
        return STORED_ACTIONS[command.action](command, roster, results)
    return []


def apply_queued(results: Results, carry_out: Callable[[Command, int], None]) -> None:
    """Apply the waiting commands in order. One that is refused is marked with the reason, for its sender to read."""
    for key, text in command_queue.waiting(results):
        try:
            carry_out(Command(**json.loads(text)), key)
        except (StoreFullError, StoreBusyError, FolderGoneError):
            raise
        except T3AError as error:
            command_queue.refuse(results, key, str(error))
        except Exception as error:  # it comes from another process, perhaps of another release, and may hold anything
            reason = f"the t3a that writes these results cannot read the command ({error}); restart it with a newer one"
            command_queue.refuse(results, key, reason)


def _correct(command: Command, roster: Roster, results: Results) -> list[Write]:
    labels = results.model.labels
    frames = [frame for id, *_ in command.corrections if (frame := results.frame(id))]
    cameras = {name: roster.change(name) for name in {frame.camera for frame in frames}}  # first, as it may fail
    writes: list[Write] = []
    for frame, typed in zip(frames, command.corrections, strict=True):
        id, label, animals = checked_correction(Correction(*typed), results.model, command.new_species).upon(frame)
        cameras[frame.camera].teach(frame.seq, results.features(id), label if len(animals or ()) < 2 else None)
        new_species = label not in (None, *labels)
        writes.append(partial(Writer.set_correction, id=id, label=label, new_species=new_species, animals=animals))
    return writes


def _relearn(command: Command, roster: Roster, results: Results) -> list[Write]:
    """Teach the corrections on record of frames that have only now been given features."""
    frames = filter(None, (results.frame(id) for id, *_ in command.corrections))
    relearn(roster.change(command.camera), results, frames, results.kin())
    return []


def _clock(command: Command, roster: Roster, results: Results) -> list[Write]:
    assert command.shift
    (seconds, files, kinds), record = command.shift, roster.change(command.camera).record
    clock = {kind: record.shift(kind == "clips") for kind in ("stills", "clips")}
    record.settings["clock"] = clock | {kind: seconds and clock[kind] + seconds for kind in kinds}
    choice, before = admin.Choice(clips="stills" not in kinds), record.next_seq  # later frames follow `settings`

    def write(writer: Writer) -> None:
        chosen = admin.chosen_files(writer.results, command.camera, choice) if kinds else files
        admin.shift(writer.results, command.camera, chosen, seconds, before)

    return [write]


def _save(command: Command, roster: Roster, results: Results) -> list[Write]:
    camera = roster.load(command.camera)
    record, arrays = camera.summary(), camera.adjuster.state()
    return [lambda writer: writer.save_snapshot(record, command.name or "", arrays)]


def _restore(command: Command, roster: Roster, results: Results) -> list[Write]:
    name, now = command.name or "", roster.record(command.camera)
    assert now
    about = results.snapshots(command.camera)[name]
    camera = restored(results, copy.copy(now), name, about, Target.in_use(results))
    for seq in results.corrected_since(command.camera, about["revision"]):
        camera.adjuster.withdraw(seq)  # a snapshot must not bring back a label that was since changed or taken back
    roster.put(camera)
    return []


def _import(command: Command, roster: Roster, results: Results) -> list[Write]:
    learning, present = Learning.from_bytes(base64.b64decode(command.learning or "")), roster.record(command.camera)
    camera, writes = learning.as_camera(command.camera, present, results), []
    if present and present.next_seq:
        with suppress(StoreError):  # a damaged state is no loss
            writes = _save(command, roster, results)
    roster.put(camera)
    return writes


STORED_ACTIONS = {
    "correct": _correct, "relearn": _relearn, "clock": _clock, "save": _save, "restore": _restore, "import": _import,
}  # fmt: skip
ACTIONS = ("freeze", "unfreeze", "reset", "accept", *STORED_ACTIONS)
