"""Delivers the outbox's messages as lines of text, on a thread of its own, so that a slow reader holds up nothing."""

import logging
import threading
from collections.abc import Callable

from t3a.store.outbox import STDOUT, Outbox

log = logging.getLogger(__name__)


def deliver_lines(outbox: Outbox, write: Callable[[str], None], stop: threading.Event) -> None:
    failing = False
    while not stop.is_set():
        if message := outbox.next(STDOUT, 1.0):
            try:
                write(message.event)
            except OSError as error:
                if not failing:
                    log.warning(
                        "cannot write messages to stdout (%s). They wait in the results folder.", error.strerror
                    )
                failing = True
                stop.wait(1.0)
            else:
                failing = False
                outbox.delivered(STDOUT, message)
