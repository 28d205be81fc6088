"""What can be done to a results folder from outside its frames. Each command is applied wholly or not at all."""

import base64
import copy
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from t3a.base.errors import InputError, StoreError
from t3a.base.names import checked_name, unknown
from t3a.domain.records import CameraRecord, FrameRecord, ModelRecord
from t3a.domain.reviews import NewReview
from t3a.engine.cameras.cache import Cache
from t3a.engine.cameras.export_import import Learning
from t3a.engine.cameras.model_change import relearn, restored
from t3a.model import Model
from t3a.store import admin, labels, reviews
from t3a.store.adjuster_state import snapshots
from t3a.store.writer import Writer


@dataclass(frozen=True)
class Command:
    def apply(self, cache: Cache, writer: Writer) -> Any:
        """It runs inside a transaction, which then saves the cameras that it has changed. Returns plain data."""

    def to_json(self) -> str:
        return json.dumps([type(self).__name__, asdict(self)])

    @staticmethod
    def from_json(text: str | bytes) -> "Command":
        kind, values = json.loads(text)
        return TypeAdapter({one.__name__: one for one in Command.__subclasses__()}[kind]).validate_python(values)


@dataclass(frozen=True)
class AddReviews(Command):
    reviews: Sequence[NewReview]
    new_species: bool = False  # whether labels that the folder lacks are accepted
    camera: str | None = None  # that the frames must be from
    kind: Literal["animal", "person", "vehicle", "empty"] | None = None  # of the labels that have none

    def apply(self, cache: Cache, writer: Writer) -> list[int]:
        """Returns their revisions. One that says what has been said gets none."""
        for one in self.reviews if self.camera else ():
            if (frame := writer.results.frame(one.target)) and frame.camera != self.camera:
                raise InputError(
                    f"frame {frame.id} is from camera {frame.camera!r}; correct it on that camera's stream"
                )
        added = reviews.add(writer.results, self.reviews, new_species=self.new_species, kind=self.kind)
        for typed in {label for one in self.reviews for label in one.animals} if self.kind else ():
            if not writer.results.model.kind_of(writer.results.model.find(typed) or typed):
                DescribeLabel(typed, self.kind).apply(cache, writer)
        return _taught(cache, writer, *added)


@dataclass(frozen=True)
class DescribeLabel(Command):
    label: str
    kind: str | None = None
    scientific: str | None = None

    def apply(self, cache: Cache, writer: Writer) -> None:
        if labels.describe(writer.results, self.label, self.kind, self.scientific):
            writer.recount_visits()


@dataclass(frozen=True)
class RenameLabel(Command):
    """Or merge it into one that the folder has. That holds for later frames too."""

    old: str
    new: str

    def apply(self, cache: Cache, writer: Writer) -> None:
        labels.rename(writer.results, self.old, self.new)
        writer.recount_visits()


@dataclass(frozen=True)
class UndoReviews(Command):
    revisions: Sequence[int]
    by: str | None = None

    def apply(self, cache: Cache, writer: Writer) -> list[int]:
        return _taught(cache, writer, *reviews.undo(writer.results, self.revisions, self.by))


@dataclass(frozen=True)
class Relearn(Command):
    """Teach the reviews of frames that have only now been given features."""

    frames: Sequence[str]

    def apply(self, cache: Cache, writer: Writer) -> None:
        _taught(cache, writer, [], list(filter(None, map(writer.results.frame, self.frames))))


@dataclass(frozen=True)
class Freeze(Command):
    camera: str
    frozen: bool = True

    def apply(self, cache: Cache, writer: object) -> None:
        cache.change(self.camera).record.frozen = self.frozen


@dataclass(frozen=True)
class Reset(Command):
    camera: str
    adjuster: str | None = None

    def apply(self, cache: Cache, writer: object) -> None:
        record = cache.record(self.camera)
        cache.start_afresh(record.name, self.adjuster or record.adjuster)


@dataclass(frozen=True)
class Accept(Command):
    """End the faults of its view."""

    camera: str

    def apply(self, cache: Cache, writer: Writer) -> None:
        cache.change(self.camera).view_in(writer.results).accept(datetime.now().astimezone())


@dataclass(frozen=True)
class Save(Command):
    camera: str
    snapshot: str

    def apply(self, cache: Cache, writer: Writer) -> None:
        camera = cache.change(self.camera)
        if checked_name("snapshot", self.snapshot) in snapshots(writer.results, camera.record.name):
            raise InputError(f"camera {self.camera!r} already has a snapshot {self.snapshot!r}; choose another name")
        camera.take_snapshot(self.snapshot)


@dataclass(frozen=True)
class Restore(Command):
    camera: str
    snapshot: str

    def apply(self, cache: Cache, writer: Writer) -> None:
        results, record = writer.results, copy.copy(cache.record(self.camera))
        if not (about := (saved := snapshots(results, record.name)).get(self.snapshot)):
            raise InputError(f"for camera {self.camera!r}, {unknown('snapshot', self.snapshot, saved)}")
        if about["model"] not in results.compatible_models():
            raise InputError(
                f"the snapshot {self.snapshot!r} is from the model {about['model']}, which has another featurizer than "
                "the one in use. Put that model back with `t3a upgrade` first."
            )
        camera = restored(results, record, self.snapshot, about)
        camera.withdraw_outdated(results, about["revision"])
        cache.put(camera)


@dataclass(frozen=True)
class Import(Command):
    camera: str
    file: str  # in base 64
    snapshot: str  # that keeps what it replaces

    def apply(self, cache: Cache, writer: Writer) -> None:
        learning = Learning.from_bytes(base64.b64decode(self.file))
        learning.check_fits(writer.results)
        record = cache.record_or_new(checked_name("camera", self.camera))
        if record.next_seq:
            with suppress(StoreError):  # a damaged state is no loss
                cache.change(record.name).take_snapshot(self.snapshot)
        cache.put(learning.as_camera(record, writer.results))


@dataclass(frozen=True)
class ShiftClock(Command):
    camera: str
    seconds: int  # 0 returns to the recorded times
    files: Sequence[str] | None  # by id; or else
    kinds: Sequence[str]  # all "stills" and "clips", or one of those, with any that are added later

    def apply(self, cache: Cache, writer: Writer) -> None:
        record, files = cache.change(self.camera).record, self.files
        if self.kinds:
            clock = {kind: record.shift(kind == "clips") for kind in ("stills", "clips")}
            record.settings["clock"] = clock | {
                kind: self.seconds and clock[kind] + self.seconds for kind in self.kinds
            }
            files = admin.chosen_files(writer.results, record.name, admin.Choice(clips="stills" not in self.kinds))
        admin.shift(writer.results, record.name, files, self.seconds)


@dataclass(frozen=True)
class Upgrade(Command):
    """Each camera follows when it is next loaded."""

    folder: str  # of the model
    precision: str

    def apply(self, cache: Cache, writer: Writer) -> None:
        model = Model.open(Path(self.folder))
        writer.set_model(ModelRecord.of(model, self.precision), model.head, writer.results.compatible_models(model))


def check_adjuster(camera: CameraRecord, adjuster: str | None) -> None:
    if adjuster not in (None, camera.adjuster):
        raise InputError(
            f"camera {camera.name!r} has been using the adjuster {camera.adjuster!r}, not {adjuster!r}. Use another "
            f"results folder, or start it afresh with `t3a streams RESULTS reset CAMERA --adjuster {adjuster}`."
        )


def _taught(cache: Cache, writer: Writer, revisions: list[int], frames: Sequence[FrameRecord]) -> list[int]:
    for frame in frames:
        relearn(cache.change(frame.camera), writer.results, [frame])
    return revisions
