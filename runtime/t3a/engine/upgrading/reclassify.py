"""Gives earlier frames the answer of the model in use.

Each camera's frames pass in their order through a new adjuster, which knows the camera's corrections from the start
and is then thrown away. So the answers are those of a new run, and what the camera itself has learned is untouched.
"""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from t3a.base.errors import StoreError
from t3a.base.progress import Progress, silent
from t3a.domain.records import CameraRecord, FrameRecord
from t3a.engine.cameras.camera import Camera
from t3a.engine.cameras.model_change import relearn, untaught
from t3a.engine.observer import Observer
from t3a.engine.upgrading.originals import Originals
from t3a.model import Model
from t3a.store import Results, upgrades
from t3a.store.reviews import reviewed_since

BATCH, BATCH_SECONDS = 500, 2.0  # whichever comes first ends a transaction, and so is what a kill can cost


@dataclass
class Reclassified:
    answers: Counter[tuple[str, str]] = field(default_factory=Counter)  # frames, by their label before and after
    from_pictures: int = 0
    unreachable: Counter[str] = field(default_factory=Counter)  # by camera


def reclassify(folder: Path, model: Model, observer: Observer, progress: Progress = silent) -> Reclassified:
    """Reviewed frames keep the answer that was reviewed. Called again, it goes on with the frames that are left."""
    summary = Reclassified()
    with Results.latest(folder) as results:
        if results.model.id != model.id:
            raise StoreError(f"{folder} has been moved to another model meanwhile")
        due = [(camera, *upgrades.due(results, camera.name)) for camera in results.cameras()]
        total = sum(count for _, count, _ in due)
        done = 0
        for camera, count, last in due:
            for _ in _replay(results, model, observer, camera, last, summary) if count else ():
                progress("reclassifying frames", done := done + 1, total)
    return summary


def _replay(
    results: Results, model: Model, observer: Observer, record: CameraRecord, last: int, summary: Reclassified
) -> Iterator[None]:
    """Yield once for each frame that is due."""
    name, kin, in_use = record.name, results.compatible_models(), results.model
    camera = Camera(in_use, replace(record, frozen=False), untaught(name, record.adjuster, in_use, model.head))
    relearn(camera, results, reviewed_since(results, name))
    least = record.settings.get("min_confidence")
    features: dict[str, np.ndarray] = {}
    answers: list[FrameRecord] = []
    saved = time.monotonic()
    frames = upgrades.answered(results, name, last)
    for frame, seen, fresh in Originals(results, observer, kin).look(name, frames, done=model.id):
        row = None
        if seen:
            camera.record.next_seq = frame.seq
            row = replace(camera.answer([seen], least, None)[0].row, id=frame.id)
            features |= {frame.id: seen.looks[0].half} if fresh and seen.looks else {}
        if frame.first and frame.first.model == model.id:  # the store puts that whole answer back
            row = replace(frame, model_label=frame.first.label)
        if frame.model != model.id and not frame.correction:
            yield
            if row:
                answers.append(row)
                summary.answers[frame.model_label or "", row.model_label or ""] += 1
                summary.from_pictures += fresh
            else:
                summary.unreachable[name] += 1
        if (answers or features) and (len(answers) >= BATCH or time.monotonic() - saved > BATCH_SECONDS):
            upgrades.add(results, model.id, features, answers)
            features, answers, saved = {}, [], time.monotonic()
    upgrades.add(results, model.id, features, answers)
