"""A `t3a` command that ends by printing each stage's processor seconds: python -m benchmarks.speed.stages run ...

A stage is a set of functions. Their time is their own thread's, less that of the stages that they call.
"""

import json
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pkgutil import resolve_name
from typing import Any

START = "Start-up"
STAGES = {
    "Scan": ["t3a.sources.cards.inventory:Inventory.scan", "t3a.sources.cards.ingest:Ingest.run"],
    "Reading and digest": ["t3a.sources.cards.ordered_pool:_Spool.fill"],
    "Decoding and resizing": ["t3a.engine.observer:Observer.prepare", "t3a.engine.observer:look"],
    "Featurizer": ["t3a.model.featurizer:Featurizer.__call__"],
    "Thumbnail and view": ["t3a.engine.observer:Observer.observe"],
    "Adjuster": ["t3a.engine.observer:head_output", "t3a.engine.cameras.camera:step_from_output"],
    "Store and predictions.csv": [
        "t3a.sources.cards.ingest:Ingest._classify",
        "t3a.outputs.predictions:write_predictions",
    ],
}


class Ledger(threading.local):
    inner = 0.0  # seconds that this thread has booked


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command does, before NumPy loads
    from t3a_cli.main import main as t3a

    entries: list[tuple[str, float]] = []
    ledger = Ledger()

    def booked(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def timed(*arguments: Any, **options: Any) -> Any:
            if function.__qualname__ == "Ingest.run":
                entries[:] = [(START, time.process_time())]
            start, before = time.thread_time(), ledger.inner
            try:
                return function(*arguments, **options)
            finally:
                own = time.thread_time() - start - (ledger.inner - before)
                ledger.inner += own
                entries.append((stage, own))

        return timed

    for stage, places in STAGES.items():
        for place in places:
            module, _, path = place.partition(":")
            holder, _, name = path.rpartition(".")
            owner = resolve_name(f"{module}:{holder}")
            setattr(owner, name, booked(stage, getattr(owner, name)))
    with suppress(SystemExit):  # the race counts the answers
        t3a()
    seconds: Counter[str] = Counter()
    for stage, own in entries:
        seconds.update({stage: own})
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
