"""A results folder: one SQLite file that holds predictions, corrections and each camera's adjuster state."""

from t3a.store.reader import Results
from t3a.store.records import CameraRecord, FrameRecord, ModelRecord

__all__ = ["CameraRecord", "FrameRecord", "ModelRecord", "Results"]
