"""Runs one function and prints its result: python -m benchmarks.speed.job MODULE.FUNCTION JSON-ARGUMENTS.

It imports next to nothing, because the process's whole life is timed.
"""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

SIZE = (224, 224)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def photos_in(folder: str) -> list[Path]:
    return sorted(Path(folder).iterdir())


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def typical_seconds(function: Callable[[], object], times: int) -> float:
    """The median, after one call to warm up."""
    function()
    return sorted(seconds(function) for _ in range(times))[times // 2]


if __name__ == "__main__":
    module, name = sys.argv[1].split(".")
    print(json.dumps(getattr(import_module(f"benchmarks.speed.{module}"), name)(**json.loads(sys.argv[2]))))
