"""Finds out, in a moment, whether fp32 is faster than int8 on this processor."""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from t3a.model import Model

Work = Callable[[], object]

CLEARLY = 1.05  # how much faster fp32 has to be
SMALLEST = 2 << 20  # bytes of fp32 graph. Below this, a network costs nothing beside decoding, at any precision.
TURNS = 5
SECONDS = 0.2  # after which no further turn begins
SIDE = 192  # of the matrices that show how fast floats can be here
HEADROOM = 1.3  # onnxruntime's convolutions may beat NumPy's product of them

# Neither other programs nor this one's other threads count. Windows counts a thread's time only in steps of 16 ms.
clock = time.perf_counter if sys.platform == "win32" else time.thread_time


def fp32_may_win(model: Model, int8: Work) -> bool:
    """Loading fp32 is most of a race's cost, so there is none if its arithmetic alone would take too long."""
    graph = [model.folder / name for name in model.manifest.variants["fp32"].files]
    if sum(path.stat().st_size for path in graph if path.is_file()) < SMALLEST:
        return False
    square = np.ones((SIDE, SIDE), np.float32)
    each = min(_seconds(partial(np.matmul, square, square)) for _ in range(TURNS)) / SIDE**3
    return CLEARLY * each * model.manifest.multiply_adds / HEADROOM < _seconds(int8)


def race(int8: Work, fp32: Work) -> float:
    """How many times as fast fp32 is. They take turns, and each one's best counts, since noise only ever slows."""
    turns: list[tuple[float, float]] = []
    while len(turns) < 2 or (len(turns) < TURNS and np.sum(turns) < SECONDS):
        turns.append((_seconds(int8), _seconds(fp32)))
    usual, other = np.min(turns, 0)
    return float(usual / max(other, 1e-9))


def _seconds(work: Work) -> float:
    start = clock()
    work()
    return clock() - start
