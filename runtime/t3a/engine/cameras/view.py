"""A camera's view monitor, with what the next commit must save of it."""

import logging
import struct
from datetime import datetime

import numpy as np

from t3a.domain.records import CameraRecord
from t3a.engine.cameras.view_monitor import Condition
from t3a.media.view_signature import Sight
from t3a.store import Results, faults
from t3a.store.faults import Change

log = logging.getLogger(__name__)


class View:
    def __init__(self, results: Results, camera: str) -> None:
        self.saved = faults.saved_condition(results, camera)  # the state that the store holds
        self.changes: list[Change] = []  # since then
        try:
            self.condition = Condition(self.saved)
        except (ValueError, TypeError, AttributeError, struct.error):
            log.warning("what was remembered of the view of camera %s is damaged, so it is learned anew", camera)
            self.accept(datetime.now().astimezone())

    def see(self, camera: CameraRecord, glance: np.ndarray | Sight, time: datetime, seq: int) -> list[Change]:
        """Return the faults that begin with this frame."""
        if self.condition.crop != (crop := camera.settings.get("crop")):  # which is another view
            self.accept(time)
            self.condition.crop = crop
        changes = self.condition.see(glance, time, seq) if self.condition.due(time) else []
        self.changes += changes
        for change in (begun := [change for change in changes if change.seq is not None]):
            since = datetime.fromisoformat(change.time)
            log.warning("camera %s seems %s, since %s", camera.name, change.kind, f"{since:%Y-%m-%d %H:%M}")
        return begun

    def accept(self, time: datetime) -> None:
        """End its faults, and learn the view anew."""
        self.condition = Condition()
        self.changes += [Change(kind, time.isoformat()) for kind in faults.KINDS]
