"""Renames, merges and removes cameras. A running program could not follow that, so these take the write lock."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import checked_name
from t3a.engine.cameras.camera import Camera
from t3a.engine.cameras.model_change import relearn, resumed
from t3a.engine.cameras.submitting import apply_waiting
from t3a.store import CameraRecord, Results, admin
from t3a.store.writer import Writer


@dataclass(frozen=True)
class Merge:
    learner: str  # the camera whose adjuster goes on
    doubles: int  # files that both had


def rename(folder: Path, old: str, new: str) -> Merge | None:
    """If there is a camera `new`, the two become one. `t3a run` still takes a folder `old` to be that camera's."""
    with _changing(folder, old) as writer:
        results, one = writer.results, writer.results.camera(old)
        if checked_name("camera", new) == old:
            raise InputError(f"the camera is already called {new!r}")
        other = results.find_camera(new)
        camera, merge = _merge(writer, other, one) if other else (resumed(results, one), None)
        former = {old, *one.former_names, *(other.former_names if other else ())} - {new}
        settings = camera.record.settings | (other.settings if other else {}) | {"former_names": sorted(former)}
        for record in results.cameras():  # a name leads to one camera only
            if record.name not in (old, new) and former & set(record.former_names):
                record.settings["former_names"] = sorted(set(record.former_names) - former)
                writer.save_record(record)
        admin.rename(results, camera.record.name, new)
        camera.record.name, camera.record.settings = new, settings
        writer.save_camera(*camera.to_save(), camera.saved)
        return merge


def remove(folder: Path, name: str, files: Sequence[str] | None) -> None:
    """Remove a camera whole or, given their ids, some of its files."""
    with _changing(folder, name) as writer:
        results = writer.results
        if files is None:
            admin.remove_camera(results, name)
            return
        camera = resumed(results, results.camera(name))
        for frame in filter(None, map(results.frame, admin.corrected(results, name, files))):
            camera.teach(frame.seq, None, None)
        camera.record.seen -= admin.extent(results, name, files).frames
        camera.record.changed -= min(admin.count_changed(results, name, files), camera.record.changed)
        admin.remove_frames(results, name, files)
        writer.save_camera(*camera.to_save(), camera.saved)


def _merge(writer: Writer, *both: CameraRecord) -> tuple[Camera, Merge]:
    """The camera that has seen more goes on, and is taught the other's corrections."""
    results = writer.results
    kept, other = sorted(both, key=lambda one: (not admin.has_thinned(results, one.name), -one.seen))
    if admin.has_thinned(results, other.name):
        raise InputError(
            f"retention has thinned the events of both {kept.name!r} and {other.name!r}, so they cannot merge"
        )
    camera = resumed(results, kept)
    doubles, taught = admin.drop_doubles(results, other.name, kept.name)
    taught += admin.corrected(results, other.name)
    kept.seen += admin.extent(results, other.name, None).frames
    kept.changed += admin.count_changed(results, other.name, None)
    admin.append(results, other.name, kept.name, kept.next_seq)
    kept.next_seq += other.next_seq
    relearn(camera, results, filter(None, map(results.frame, taught)), results.kin())
    return camera, Merge(kept.name, doubles)


@contextmanager
def _changing(folder: Path, name: str) -> Iterator[Writer]:
    with Results.open(folder) as results:  # first, so that a wrong folder is refused before anything is left in it
        _ = results.head, results.camera(name)
    with closing(Writer(folder)) as writer:
        apply_waiting(writer)  # while their names still hold
        with writer.transaction():
            yield writer
