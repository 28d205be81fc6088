"""Renames, merges and removes cameras. A running program could not follow that, so these are for `submit_alone`."""

from collections.abc import Sequence
from dataclasses import dataclass

from t3a.base.errors import InputError
from t3a.base.names import checked_name, fold
from t3a.domain.records import CameraRecord
from t3a.engine.cameras.cache import Cache
from t3a.engine.cameras.commands import Command
from t3a.engine.cameras.model_change import relearn
from t3a.store import Results, admin
from t3a.store.writer import Writer


@dataclass(frozen=True)
class Merge:
    learner: str  # the camera whose adjuster goes on
    doubles: int  # files that both had


@dataclass(frozen=True)
class Rename(Command):
    """If a camera is called so now, the two become one."""

    camera: str
    name: str

    def apply(self, cache: Cache, writer: Writer) -> Merge | None:
        results, name, merge = writer.results, checked_name("camera", self.name), None
        record, other = results.camera(self.camera), results.find_camera(name)
        if record.name == name:
            raise InputError(f"the camera is already called {name!r}")
        if other and other.name != record.name and fold(other.name) == fold(name):
            name, merge = other.name, _merge(cache, results, other, record)
        camera = cache.load(merge.learner if merge else record.name)
        if merge and other:  # whichever adjuster goes on, the settings are those of the camera that keeps its name
            seed = camera.record.settings.get("seed", camera.record.name)
            camera.record.settings = other.settings | {"seed": seed}
        camera.record.settings.setdefault("seed", camera.record.name)
        admin.rename(results, camera.record.name, name)
        cache.drop(camera.record.name)
        camera.record.name = name
        cache.put(camera)
        return merge


@dataclass(frozen=True)
class Remove(Command):
    camera: str
    files: Sequence[str] | None = None  # by id; without any, the whole camera

    def apply(self, cache: Cache, writer: Writer) -> None:
        results, name = writer.results, writer.results.camera(self.camera).name
        if self.files is None:
            cache.drop(name)
            admin.remove_camera(results, name)
            return
        camera = cache.change(name)
        for frame in filter(None, map(results.frame, admin.corrected(results, name, self.files))):
            camera.teach(frame.seq, None, None)
        camera.record.seen -= admin.extent(results, name, self.files).frames
        camera.record.changed -= min(admin.count_changed(results, name, self.files), camera.record.changed)
        admin.remove_frames(results, name, self.files)


def _merge(cache: Cache, results: Results, *both: CameraRecord) -> Merge:
    """The camera that has seen more goes on, and is taught the other's reviews."""
    kept, other = sorted(both, key=lambda one: -one.seen)
    camera = cache.load(kept.name)
    cache.drop(other.name)
    doubles, taught = admin.drop_doubles(results, other.name, kept.name)
    taught += admin.corrected(results, other.name)
    camera.record.seen += admin.extent(results, other.name, None).frames
    camera.record.changed += admin.count_changed(results, other.name, None)
    admin.append(results, other.name, kept.name, kept.next_seq)
    camera.record.next_seq += other.next_seq
    relearn(camera, results, filter(None, map(results.frame, taught)))
    return Merge(kept.name, doubles)
