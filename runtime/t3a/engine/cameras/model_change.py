"""Brings a camera's saved state to the model in use.

An upgrade changes only which model that is. Each camera follows when it is next loaded, so no kill can leave one
half-way, and one that has not been used in between is exactly as it was if its model is put back.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from t3a.adjusters import Adjuster, Head, make_adjuster
from t3a.adjusters.carrying import carry
from t3a.engine.cameras.camera import Camera
from t3a.store import CameraRecord, FrameRecord, ModelRecord, Results, revisions, upgrades
from t3a.store.adjuster_state import IN_USE

log = logging.getLogger(__name__)

SUPPORT_BYTES = 32 << 20  # for one camera


class Target(NamedTuple):
    """A model that is in use, or about to be."""

    model: ModelRecord
    head: Head
    kin: Sequence[str]  # the ids of the models with its featurizer

    @classmethod
    def in_use(cls, results: Results) -> "Target":
        return cls(results.model, results.head, results.kin())


def untaught(camera: str, kind: str, model: ModelRecord, head: Head) -> Adjuster:
    adjuster = make_adjuster(kind, head, model.tuning, budget=SUPPORT_BYTES)
    if adjuster.max_supports != (usual := make_adjuster(kind, head, model.tuning).max_supports):
        log.warning(
            "camera %r keeps %s supports a class instead of %s, to stay within %d MB",
            *(camera, adjuster.max_supports, usual, SUPPORT_BYTES >> 20),
        )
    return adjuster


def successor(camera: str, old: Adjuster, model: ModelRecord, head: Head) -> Adjuster:
    """Return an untaught adjuster to which `old` can be carried."""
    new = untaught(camera, old.name, model, head)
    if None in (old.max_supports, new.max_supports):  # sums cannot be taken apart
        return make_adjuster(old.name, head, model.tuning, max_supports=old.max_supports)
    return new


def resumed(results: Results, record: CameraRecord, target: Target | None = None) -> Camera:
    """Return the camera of this record, which is brought up to date. One that was carried has no `saved` state."""
    model, head, kin = target = target or Target.in_use(results)
    if record.model == model.id:
        adjuster, state = results.adjuster(record)
        return Camera(model, record, adjuster, state.saved)
    if record.model in kin:
        return restored(results, record, IN_USE, {}, target)
    for name, about in results.snapshots(record.name, parked=True).items():
        if about["model"] in kin and about["adjuster"] == record.adjuster:
            camera = restored(results, record, name, about, target)
            return relearn(camera, results, upgrades.corrected(results, record.name, about["revision"]), kin)
    camera = _beside(model, record, untaught(record.name, record.adjuster, model, head))
    return relearn(camera, results, upgrades.corrected(results, record.name), kin)


def restored(results: Results, record: CameraRecord, snapshot: str, about: Mapping, target: Target) -> Camera:
    """Return a camera with a state of the target's featurizer. `about` says where that differs from the record."""
    model, head, kin = target
    saved = replace(record, **{key: about[key] for key in ("model", "adjuster", "max_supports") if key in about})
    old, _ = results.adjuster(saved, snapshot)
    if saved.model == model.id:
        return _beside(model, record, old)
    new, former = successor(record.name, old, model, head), results.model_of(saved.model)
    carry(old, new, former.places_in(model), lambda seqs: results.features_at(record.name, seqs, kin))
    added = set(model.classes) - set(former.classes)
    waiting = [frame for frame in upgrades.corrected(results, record.name) if frame.correction in added]
    return relearn(_beside(model, record, new), results, waiting, kin)


def relearn(camera: Camera, results: Results, frames: Iterable[FrameRecord], kin: Sequence[str]) -> Camera:
    for frame in frames:
        camera.teach(frame.seq, results.features(frame.id, kin), frame.correction if len(frame.named) < 2 else None)
    return camera


def _beside(model: ModelRecord, record: CameraRecord, adjuster: Adjuster) -> Camera:
    record.model, record.adjuster, record.max_supports = model.id, adjuster.name, adjuster.max_supports
    return Camera(model, record, adjuster)


class Handover:
    """Carries running cameras ahead of an upgrade, from a view of one moment, so that they need not wait for that."""

    def __init__(self, target: Target, view: Results, running: Mapping[str, Camera | None]) -> None:
        self.target, self._view, self._running = target, view, running
        self._revision = revisions.newest(view).revision
        self._carried: list[Camera] = []

    def prepare(self) -> None:
        records = filter(None, map(self._view.find_camera, self._running))
        self._carried = [resumed(self._view, record, self.target) for record in records]

    def finish(self, results: Results, running: Mapping[str, Camera]) -> list[Camera]:
        """Add what has been committed since. A camera that was reset or restored meanwhile is left out."""
        cameras, kin = [], self.target.kin
        for camera in self._carried:
            name, adjuster = camera.record.name, camera.adjuster
            if running.get(name) is not self._running[name]:
                continue
            record = results.camera(name)
            if not record.frozen:
                results.replay(adjuster, name, range(camera.record.next_seq, record.next_seq), kin)
            corrected = upgrades.corrected(results, name, self._revision)
            cameras.append(relearn(_beside(self.target.model, record, adjuster), results, corrected, kin))
        return cameras
