"""MegaDetector batch JSON 1.6, which Timelapse and AddaxAI open."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from t3a.base.names import fold
from t3a.domain.records import FileRecord, FrameRecord, ModelRecord, Subject
from t3a.media.box import WHOLE
from t3a.outputs.file_writer import rounded, writing
from t3a.outputs.sightings import by_file
from t3a.store import Results

logger = logging.getLogger(__name__)

CATEGORIES = {"animal": "1", "person": "2", "vehicle": "3"}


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
    count = 0
    with writing(path) as out:
        out.write(f'{json.dumps(start, indent=1)[:-2]},\n "images": [')
        for count, (file, frames) in enumerate(by_file(results, camera), 1):
            entry = {"file": name(file), **_findings(file, frames, model, ids)}
            out.write(f"{',' if count > 1 else ''}\n  {json.dumps(entry)}")
        out.write("\n ]\n}\n")
    if not count:
        logger.warning("The JSON lists no images: it can hold only files, and not the frames of live cameras")


def _findings(
    file: FileRecord, frames: Sequence[FrameRecord], model: ModelRecord, ids: Mapping[str, str]
) -> dict[str, Any]:
    if frames[0].status == "error":
        failure = {"failure": file.error or "the file could not be read", "detections": None}
        return {**failure, "frame_rate": -1, "frames_processed": []} if file.video else failure
    found = {"detections": [_detection(one, frame, ids) for frame in frames for one in _subjects(frame, model)]}
    if file.video:
        return {"frame_rate": file.frame_rate, "frames_processed": [frame.number for frame in frames], **found}
    return found


def _subjects(frame: FrameRecord, model: ModelRecord) -> Sequence[Subject]:
    """Without a detector's boxes, the frame's label is one detection of the whole picture."""
    if frame.subjects is not None:
        return frame.subjects
    if (role := model.role_of(frame.label or "")) == "empty":
        return ()
    if role == "unknown":  # which must not pass for a blank
        return [Subject(WHOLE, "animal", 1.0, ((role, 1.0),))]
    if frame.correction:
        return [Subject(WHOLE, role, 1.0, ((frame.correction, 1.0),))]
    return [Subject(WHOLE, role, 1.0 - (frame.empty_probability or 0.0), frame.top)]


def _detection(subject: Subject, frame: FrameRecord, ids: Mapping[str, str]) -> dict[str, Any]:
    detection: dict[str, Any] = {
        "category": CATEGORIES[subject.role],
        "conf": rounded(subject.score),
        "bbox": subject.box,
    }
    if subject.label in ids:
        detection["classifications"] = [[ids[label], odds] for label, odds in subject.top if label in ids and odds > 0]
    if frame.number is not None:
        detection["frame_number"] = frame.number
    return detection
