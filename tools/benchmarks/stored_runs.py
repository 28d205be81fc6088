"""Reads back what `t3a run` stored of the cameras that `benchmarks.sites` left out."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.visits import folds, read_rows
from t3a.adjusters import Head
from t3a.base.times import seconds_of
from t3a.domain.records import FrameRecord
from t3a.model import Model
from t3a.store import Results


class Stream(NamedTuple):
    head: Head
    features: np.ndarray
    labels: np.ndarray  # -1 for a class that the head lacks
    times: np.ndarray | None = None


class Camera(NamedTuple):
    stream: Stream
    known: list[tuple[FrameRecord, str]]  # the frames of classes that the model has, with their true labels


def cameras_of(labels: Path, work: Path) -> Iterator[Camera]:
    for fold, _, rows in folds(read_rows(labels)):
        model, truths = Model.open(work / fold / "model"), [row["label"] for row in rows]
        with Results.open(work / fold / "results") as results:
            frames = sorted(results.frames(), key=lambda frame: frame.seq)
            for camera in results.cameras():
                own = [(frame, truths[number_of(frame)]) for frame in frames if frame.camera == camera.name]
                features = np.array([results.features(frame.id) for frame, _ in own], np.float32)
                indices = [model.classes.index(truth) if truth in model.classes else -1 for _, truth in own]
                times = np.array([seconds_of(frame.time) for frame, _ in own if frame.time])
                known = [(frame, truth) for frame, truth in own if truth in model.classes]
                yield Camera(Stream(model.head, features, np.array(indices), times), known)


def number_of(frame: FrameRecord) -> int:
    """Its place among the rows that its cards were made from."""
    assert frame.file
    return int(Path(frame.file.path).stem.removeprefix("IMG_"))
