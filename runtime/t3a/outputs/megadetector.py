"""MegaDetector batch JSON 1.6, which Timelapse and AddaxAI open. A label is one detection of the whole picture."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from t3a.outputs.sightings import by_file, role_of
from t3a.outputs.target import rounded, writing
from t3a.store import FrameRecord, ModelRecord, Results, summaries
from t3a.store.records import FileRecord
from t3a.text.names import fold

logger = logging.getLogger(__name__)

CATEGORIES = {"animal": "1", "person": "2", "vehicle": "3"}


def write_megadetector(
    results: Results, path: Path | None, *, name: Callable[[FileRecord], str], camera: str | None = None
) -> None:
    model = results.model
    labels = [*model.classes, *summaries.new_species(results)]
    # Timelapse calls a file incompatible if a detection category's name is a classification's too.
    species = [label for label in labels if role_of(label, model) == "animal" and fold(label) not in CATEGORIES]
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
    found = {"detections": [detection for frame in frames if (detection := _detection(frame, model, ids))]}
    if file.video:
        return {"frame_rate": file.frame_rate, "frames_processed": [frame.number for frame in frames], **found}
    return found


def _detection(frame: FrameRecord, model: ModelRecord, ids: Mapping[str, str]) -> dict[str, Any] | None:
    role = role_of(frame.label or "", model)
    if role == "empty":
        return None
    likeliest = ((frame.correction, 1.0),) if frame.correction else frame.top
    detection: dict[str, Any] = {
        "category": CATEGORIES[role],
        "conf": 1.0 if frame.correction else rounded(1.0 - (frame.empty_probability or 0.0)),
        "bbox": [0, 0, 1, 1],
    }
    if frame.label in ids:
        detection["classifications"] = [[ids[label], odds] for label, odds in likeliest if label in ids and odds > 0]
    if frame.number is not None:
        detection["frame_number"] = frame.number
    return detection
