"""MegaDetector batch JSON 1.6, which Timelapse and AddaxAI open."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from t3a.base.names import fold
from t3a.domain.records import UNKNOWN, FileRecord, FrameRecord, Subject
from t3a.media.box import WHOLE
from t3a.outputs.file_writer import rounded, writing
from t3a.outputs.sightings import blank_threshold, by_file
from t3a.store import Results
from t3a.store.visits import CameraVisits

logger = logging.getLogger(__name__)

CATEGORIES = {"animal": "1", "person": "2", "vehicle": "3"}
UNSEEN = 0.5  # the `conf` of a frame that nobody looked at, in a visit that held something


def write_megadetector(
    results: Results, path: Path | None, *, name: Callable[[FileRecord], str], camera: str | None = None
) -> None:
    model = results.model
    # Timelapse calls a file incompatible if a detection category's name is a classification's too.
    species = [label for label in model.labels if model.role_of(label) == "animal" and fold(label) not in CATEGORIES]
    ids = {label: str(at) for at, label in enumerate(species, 1)}
    start = {
        "info": {"format_version": "1.6", "detector": "t3a", "classifier": f"t3a model {model.id}"},
        "detection_categories": {id: role for role, id in CATEGORIES.items()},
        "classification_categories": {id: label for label, id in ids.items()},
    }
    count, visits = 0, cache(partial(CameraVisits, results))
    with writing(path) as out:
        out.write(f'{json.dumps(start, indent=1)[:-2]},\n "images": [')
        for count, (file, frames) in enumerate(by_file(results, camera), 1):
            found = ((one, frame) for frame in frames for one in _subjects(results, frame, visits(frame.camera)))
            entry = {"file": name(file), **_findings(file, frames, found, ids)}
            out.write(f"{',' if count > 1 else ''}\n  {json.dumps(entry)}")
        out.write("\n ]\n}\n")
    if not count:
        logger.warning("The JSON lists no images: it can hold only files, and not the frames of live cameras")


def _findings(
    file: FileRecord,
    frames: Sequence[FrameRecord],
    subjects: Iterable[tuple[Subject, FrameRecord]],
    ids: Mapping[str, str],
) -> dict[str, Any]:
    if frames[0].status == "error":
        failure = {"failure": file.error or "the file could not be read", "detections": None}
        return {**failure, "frame_rate": -1, "frames_processed": []} if file.video else failure
    found = {"detections": [_detection(one, frame, ids) for one, frame in subjects]}
    if file.video:
        return {"frame_rate": file.frame_rate, "frames_processed": [frame.number for frame in frames], **found}
    return found


def _subjects(results: Results, frame: FrameRecord, visits: CameraVisits) -> Sequence[Subject]:
    """Without a detector's boxes, the frame's label is one detection of the whole picture."""
    model = results.model
    if frame.subjects is not None:
        return [one._replace(role=model.role_of(one.label)) if one.label != UNKNOWN else one for one in frame.subjects]
    role, conf = model.role_of(frame.label or ""), 1.0 - (frame.empty_probability or 0.0)
    if frame.correction and role != "empty":
        conf = max(conf, UNSEEN) if role == "unknown" and frame.review and frame.review.whole else 1.0
        shown = frame.review and frame.review.frame == frame.id  # the others of a visit may show either species
        labels = frame.labels if shown else frame.labels[:1]
        return [Subject(WHOLE, model.role_of(label), conf, ((label, 1.0),)) for label in labels]
    if role != "empty":
        return [Subject(WHOLE, role, conf, frame.top)]
    # In an empty visit, each frame is as doubtful as any, as when files are sorted.
    visit = visits.of(frame)
    emptiness = visit.emptiness if visit and visit.label == frame.label else 1 - conf
    if frame.correction or (emptiness > blank_threshold(results, frame) and not frame.uncertain):
        return ()
    top = tuple(one for one in frame.top if model.role_of(one[0]) != "empty") or ((UNKNOWN, 1.0),)
    return [Subject(WHOLE, model.role_of(top[0][0]), max(conf, 0.001), top)]


def _detection(subject: Subject, frame: FrameRecord, ids: Mapping[str, str]) -> dict[str, Any]:
    detection: dict[str, Any] = {
        "category": CATEGORIES.get(subject.role, CATEGORIES["animal"]),  # what is unknown must not pass for a blank
        "conf": rounded(subject.score),
        "bbox": subject.box,
    }
    if subject.label in ids:
        top = sorted(subject.top, key=lambda one: -one[1])
        detection["classifications"] = [[ids[label], odds] for label, odds in top if label in ids and odds > 0]
    if frame.number is not None:
        detection["frame_number"] = frame.number
    return detection
