"""How often a camera's 90% interval covers its true accuracy, for simulated cameras and several kinds of reviewer.

    python -m benchmarks.intervals [--cameras 500]

A camera has 100 to 1,000 visits, and 60% to 95% of its labels are right. Wrong ones tend to be the doubtful ones.
"""

import argparse
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from t3a.outputs.accuracy import choose_sample, share_of
from t3a.outputs.review_priority import Candidate, review_order


class Camera(NamedTuple):
    lots: np.ndarray
    doubts: np.ndarray
    right: np.ndarray
    rng: np.random.Generator


def make_camera(seed: int) -> Camera:
    rng = np.random.default_rng(seed)
    visits, accuracy = rng.integers(100, 1001), rng.uniform(0.6, 0.95)
    doubts = rng.beta(1 - accuracy, accuracy, visits)
    return Camera(rng.random(visits), doubts, rng.random(visits) > doubts, rng)


def following(camera: Camera, order: str, reviews: int, done: np.ndarray | None = None) -> np.ndarray:
    """Return which visits are reviewed after so many more in that order."""
    done = np.zeros(len(camera.lots), bool) if done is None else done.copy()
    rows = enumerate(zip(done.tolist(), camera.lots.tolist(), camera.doubts.tolist(), strict=False))
    candidates = [Candidate(str(at), "", (), *row) for at, row in rows]
    done[[int(turn.candidate.visit) for turn in islice(review_order(candidates, order), reviews)]] = True
    return done


def doubtful(camera: Camera, share: float) -> np.ndarray:
    return camera.doubts > np.quantile(camera.doubts, 1 - share)


def before_a_new_card(camera: Camera) -> np.ndarray:
    earlier = following(camera, "random", 30, np.zeros(len(camera.lots) // 2, bool))
    return np.pad(earlier, (0, len(camera.lots) - len(earlier)))


REVIEWERS: dict[str, Callable[[Camera], np.ndarray]] = {
    "30 visits of the sample": lambda camera: following(camera, "random", 30),
    "Three tenths, by worth": lambda camera: following(camera, "worth", len(camera.lots) * 3 // 10),
    "The most doubtful third, then 20 of the sample": lambda one: following(one, "random", 20, doubtful(one, 1 / 3)),
    "60 of the sample, but skips one wrong label in five": lambda camera: (
        following(camera, "random", 60) & (camera.right | (camera.rng.random(len(camera.lots)) > 0.2))
    ),
    "30 of the sample, and then the visits double": before_a_new_card,
    "Only the most doubtful third": lambda camera: doubtful(camera, 1 / 3),
}


class Outcome(NamedTuple):
    shown: float  # the share of the cameras that get a figure; the next three are of those
    covered: float
    bias: float
    width: float
    naive_bias: float  # of the accuracy among all reviewed visits


def simulate(reviewer: str, cameras: int) -> Outcome:
    found, naive = [], []
    for camera in map(make_camera, range(cameras)):
        reviewed = REVIEWERS[reviewer](camera)
        naive.append(camera.right[reviewed].mean() - camera.right.mean())
        span, places = choose_sample(camera.lots, reviewed)
        if span:
            share = share_of(camera.right[places[reviewed[places]]], len(places), span)
            truth = round(camera.right[:span].mean(), 4)
            found.append((share.low <= truth <= share.high, share.estimate - truth, share.high - share.low))
    covered, bias, width = np.mean(found, 0) if found else [np.nan] * 3
    return Outcome(len(found) / cameras, covered, bias, width, float(np.mean(naive)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cameras", type=int, default=500)
    cameras = parser.parse_args().cameras
    print("| Reviewed | With a figure | Covered | Width | Bias | Bias of all reviews |\n|---|--:|--:|--:|--:|--:|")
    for name in REVIEWERS:
        shown, covered, bias, width, naive = simulate(name, cameras)
        figures = f"{covered:.1%} | {100 * width:.0f} | {100 * bias:+.1f}" if shown else "| |"
        print(f"| {name} | {shown:.0%} | {figures} | {100 * naive:+.1f} |")


if __name__ == "__main__":
    main()
