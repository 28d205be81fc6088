"""What one frame costs each adjuster on one core, early and late in a long stream.

    python -m benchmarks.adjuster_cost [--frames 1000000] [--classes 10 1000]

Frames are synthetic, shuffled and never repeat, which is the guarded adjuster's dearest case. Times are the process's
CPU time, for `step` on one frame. Memory is all that the adjuster holds, apart from the head that cameras share.
"""

import argparse
import os
import pickle
import time

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # read when NumPy is imported

import numpy as np

from t3a.adjusters import ADJUSTERS, Adjuster, Head, SourceStats, Tuning, make_adjuster

WIDTH = 2048
BLOCK = 1000  # frames made, and timed, at a time
EARLY = 10_000
MANY_CLASSES = 100  # from here on, only the early figures are measured


def footprint(adjuster: Adjuster) -> int:
    """Count the bytes of everything reachable from the adjuster, so that a leak outside its saved state shows too."""
    return len(pickle.dumps((adjuster.head, adjuster))) - len(pickle.dumps(adjuster.head))


def measure(classes: int, frames: int) -> None:
    rng = np.random.default_rng(0)
    means = 0.3 * rng.standard_normal((classes, WIDTH), np.float32)

    def draw(labels: np.ndarray) -> np.ndarray:
        return np.maximum(means[labels] + rng.standard_normal((len(labels), WIDTH), np.float32), 0)

    labels = np.arange(max(700, 2 * classes)) % classes
    head = Head(means / 20, np.zeros(classes), SourceStats.fit(draw(labels), labels))
    adjusters = {name: make_adjuster(name, head, Tuning()) for name in ADJUSTERS}
    spent: dict[str, list[float]] = {name: [] for name in adjusters}
    for done in range(BLOCK, frames + 1, BLOCK):
        block = draw(rng.integers(classes, size=BLOCK))[:, None]
        for name, adjuster in adjusters.items():
            started = time.process_time()
            for row in block:
                adjuster.step(row)
            spent[name].append((time.process_time() - started) / BLOCK)
            if done == EARLY or done + BLOCK > frames:
                cost = f"{1e3 * np.median(spent[name][-5:]):.3f} ms | {footprint(adjuster) / 1e6:.2f} MB"
                print(f"| {classes:,} x {WIDTH:,} | {name} | {done:,} | {cost} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--classes", type=int, nargs="+", default=[10, 1000])
    options = parser.parse_args()
    print("| Classes x features | Adjuster | After frames | A frame | Memory |\n|---|---|--:|--:|--:|")
    for classes in options.classes:
        measure(classes, options.frames if classes < MANY_CLASSES else min(options.frames, EARLY))


if __name__ == "__main__":
    main()
