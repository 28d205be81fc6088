"""The thread that commits on time and applies other processes' commands, whether or not frames are arriving."""

import logging
import threading
import time
from collections.abc import Callable

from t3a.base.errors import StoreError
from t3a.store.writer import FolderGoneError

log = logging.getLogger(__name__)

COMMIT_SECONDS = 2.0
POLL_SECONDS = 0.25


class CommitThread:
    """No error ends it. One that a later commit cannot mend is kept as `failure`."""

    def __init__(self, commit: Callable[[], None], tend: Callable[[], None], commit_seconds: float) -> None:
        self.failure: Exception | None = None
        self._commit, self._tend, self._commit_seconds = commit, tend, commit_seconds
        self._hurried, self._stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="t3a-commit", daemon=True)
        self._thread.start()

    def hurry(self) -> None:
        """Commit now, without making the caller wait."""
        self._hurried.set()

    def stop(self) -> None:
        self._stopped = True
        self._hurried.set()
        self._thread.join()

    def _run(self) -> None:
        committed, failing = time.monotonic(), False
        while True:
            hurried = self._hurried.wait(POLL_SECONDS)
            if self._stopped:
                return
            try:
                if hurried or time.monotonic() - committed >= self._commit_seconds:
                    committed = time.monotonic()
                    self._commit()
                    if failing:
                        log.info("the results folder can be written again")
                    failing = False
                self._tend()
            except FolderGoneError as error:
                self.failure = error
            except StoreError as error:
                if not failing:
                    log.warning("%s The newest frames wait in memory.", error)
                failing = True
            except Exception as error:
                if self.failure is None:
                    log.exception("saving in the background failed")
                self.failure = error
            if hurried:
                self._hurried.clear()
