"""Brings a camera's saved state to the model in use.

An upgrade changes only which model that is. Each camera follows when it is next loaded, so no kill can leave one
half-way, and one that has not been used in between is exactly as it was if its model is put back.
"""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace

from t3a.adjusters import Adjuster, Head, make_adjuster
from t3a.adjusters.carrying import carry
from t3a.domain.records import CameraRecord, FrameRecord, ModelRecord
from t3a.engine.cameras.camera import Camera
from t3a.store import Results
from t3a.store.adjuster_state import IN_USE, load_adjuster
from t3a.store.reviews import reviewed_since

log = logging.getLogger(__name__)

SUPPORT_BYTES = 32 << 20  # for one camera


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


def resumed(results: Results, record: CameraRecord) -> Camera:
    """Return the camera of this record, which is brought up to date. One that was carried has no `saved` state."""
    if record.model == results.model.id:
        return Camera(results.model, record, *load_adjuster(results, record))
    if record.model in results.compatible_models():
        return restored(results, record, IN_USE, {})
    camera = _beside(results.model, record, untaught(record.name, record.adjuster, results.model, results.head))
    return relearn(camera, results, reviewed_since(results, record.name))


def restored(results: Results, record: CameraRecord, snapshot: str, about: Mapping) -> Camera:
    """Return a camera with a state of the featurizer in use. `about` says where that differs from the record."""
    model = results.model
    saved = replace(record, **{key: about[key] for key in ("model", "adjuster", "max_supports") if key in about})
    old, _ = load_adjuster(results, saved, snapshot)
    if saved.model == model.id:
        return _beside(model, record, old)
    new, places = successor(record.name, old, model, results.head), results.model_of(saved.model).places_in(model)
    carry(old, new, places, lambda seqs: results.features_at(record.name, seqs))
    added = {name for place, name in enumerate(model.classes) if place not in places}
    waiting = [frame for frame in reviewed_since(results, record.name) if model.class_of(frame.correction) in added]
    return relearn(_beside(model, record, new), results, waiting)


def relearn(camera: Camera, results: Results, frames: Iterable[FrameRecord]) -> Camera:
    for frame in frames:
        taught = results.model.class_of(frame.taught_label)
        camera.teach(frame.seq, results.features(frame.id) if taught else None, taught)
    return camera


def _beside(model: ModelRecord, record: CameraRecord, adjuster: Adjuster) -> Camera:
    record.model, record.adjuster, record.max_supports = model.id, adjuster.name, adjuster.max_supports
    return Camera(model, record, adjuster)
