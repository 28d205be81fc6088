"""The thread that commits on time and applies other processes' commands, whether or not frames are arriving."""

import logging
import threading
import time

from t3a.command_queue import apply_queued
from t3a.errors import StoreError
from t3a.owner import Owner

log = logging.getLogger(__name__)

COMMIT_SECONDS = 2.0
POLL_SECONDS = 0.25


class Housekeeper:
    def __init__(self, owner: Owner) -> None:
        self.commit_seconds = COMMIT_SECONDS
        self._owner = owner
        self._stop = threading.Event()
        apply_queued(owner)
        self._thread = threading.Thread(target=self._run, name="t3a-housekeeper", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        committed, failing = time.monotonic(), False
        while not self._stop.wait(POLL_SECONDS):
            try:
                if time.monotonic() - committed >= self.commit_seconds:
                    committed = time.monotonic()
                    self._owner.commit()
                    if failing:
                        log.info("the results folder can be written again")
                    failing = False
                elif self._owner.outbox and self._owner.outbox.urgent:
                    self._owner.commit(early=True)
                if not failing:
                    apply_queued(self._owner)
            except StoreError as error:
                if not failing and self._owner.outlast_faults:  # otherwise the next frame's caller gets the error
                    cause = str(error).partition(" Free some space")[0]
                    log.warning("%s Classifying goes on, and the newest frames wait in memory for room.", cause)
                failing = True
