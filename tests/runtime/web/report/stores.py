"""Results folders filled directly, so that each frame's labels, time and picture are exactly what a test needs."""

import base64
import io
import json
import re
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
from PIL import Image

from t3a.adjusters import Head, Tuning, make_adjuster
from t3a.domain.records import CameraRecord, FileRecord, FrameRecord, ModelRecord
from t3a.store import reviews
from t3a.store.adjuster_state import changes_of
from t3a.store.writer import NewFrame, Writer
from tests.reviews import reviews_of

CLASSES = ("empty", "deer", "fox", "person")
START = datetime(2024, 5, 1, 6, 30)


@dataclass
class Shot:
    label: str | None  # None for a file that failed
    time: datetime | float = 0  # or seconds after START
    plain: str | None = None
    confidence: float = 0.9
    correction: str | None = None
    source: str = "exif"
    pictured: bool = True
    file: str | None = None
    streamed: bool = False  # and so without a file
    uncertain: bool = False
    top: tuple = ()
    id: str = ""  # filled in with the store, as is the thumbnail
    thumbnail: bytes = b""

    def is_in(self, page):
        return base64.b64encode(self.thumbnail) in page.read_bytes()


def hourly(*labels):
    return [Shot(label, 3600 * hour) for hour, label in enumerate(labels)]


@cache
def noise(seed):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (30, 40, 3), np.uint8)).save(file, "JPEG")
    return file.getvalue()


def make_store(folder, cameras, classes=CLASSES, batch=1000):
    """Every classified frame becomes a support of its label."""
    roles = {name: name for name in classes if name in ("empty", "person")}
    model = ModelRecord("model", "fp32", tuple(classes), roles, Tuning())
    features = np.eye(len(classes), dtype=np.float32)
    head = Head(features, np.zeros(len(classes)))
    pictures = 0
    with closing(Writer(folder)) as writer:
        writer.bind(model, head)
        with writer.transaction():
            key = writer.files.add_import("cards")
            for camera, shots in cameras.items():
                adjuster, rows = make_adjuster("t3a", head, model.tuning), []
                for seq, shot in enumerate(shots):
                    time = shot.time if isinstance(shot.time, datetime) else START + timedelta(seconds=shot.time)
                    status = ("ok", None) if shot.label else ("error", "the <b>file</b> is empty")
                    file = FileRecord(camera, shot.file or f"IMG_{seq:04}.JPG", "1-0", key, time, shot.source, *status)
                    shot.id, shot.thumbnail = file.frame_id(None), noise(pictures := pictures + 1)
                    answers = (shot.label, shot.confidence, shot.plain or shot.label, 0.6) if shot.label else ()
                    frame = FrameRecord(shot.id, camera, seq, model.id, time, shot.source, *answers, file=file)
                    frame = replace(frame, model_uncertain=shot.uncertain, top=shot.top)
                    frame = replace(frame, file=None) if shot.streamed else frame
                    if shot.label == "empty":
                        frame = replace(frame, empty_probability=shot.confidence)
                    row = features[classes.index(shot.label)] if shot.label else None
                    rows.append(NewFrame(frame, row, shot.thumbnail) if shot.pictured else NewFrame(frame, None, b""))
                    if shot.label:
                        adjuster.step([row], ids=[seq])
                seen = sum(shot.label is not None for shot in shots)
                record = CameraRecord(camera, model.id, "t3a", adjuster.max_supports, next_seq=len(shots), seen=seen)
                writer.save_camera(record, changes_of(adjuster.state(), None))
                for start in range(0, len(rows), batch):
                    writer.add_frames(rows[start : start + batch])
                said = [(shot.id, shot.correction) for shot in shots if shot.correction]
                reviews.add(writer.results, reviews_of(said), new_species=True)
    return folder


def data_of(page, name="data"):
    return json.loads(re.search(f'id="{name}">(.*?)</script>', page.read_text(encoding="utf-8"))[1])
