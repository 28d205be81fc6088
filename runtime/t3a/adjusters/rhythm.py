"""How one camera's frames follow one another: as repeats, in runs of one scene or class, or each unlike the last."""

import math
from dataclasses import dataclass

import numpy as np

from t3a.adjusters.space import ComparisonSpace, unit

NEAR, RECENT, LATELY, USUAL = 4, 10, 30, 200  # frames in the running means
REPEAT = 0.35  # a frame repeats the last when it differs by less than this share of the usual step
LEAST_STEP = 0.004  # nor does the usual step count as less, so that identical frames are repeats from the start
STUCK = 0.2  # with fewer new frames than this among the recent ones, the camera teaches nothing
BURST_GAP = 60.0  # seconds; after a longer pause a frame owes nothing to the last, however alike they look
INDEPENDENT, COHERENT = 0.04, 0.15  # the mean cosines between which `coherence` goes from 0 to 1
MIXED, ONE_CLASS = 0.2, 0.45  # the excess shares of one class between which `variety` goes from 1 to 0


@dataclass
class Rhythm:
    last: np.ndarray  # float32 (width,): the last frame's direction
    near: np.ndarray  # float32 (width,): the mean point of the last few new frames
    mean: np.ndarray  # float32 (width,): the same, over many
    recent: np.ndarray  # (classes,): the mean of the head's probabilities over recent new frames
    mix: np.ndarray  # the same, over more
    answer: np.ndarray  # (classes,): the last frame's log-probabilities
    time: float = math.nan  # the last frame's
    step: float = 0.5  # the usual cosine distance from a new frame to the one before it
    novelty: float = 1.0  # the share of recent frames that were no repeats
    likeness: float = 0.0  # the mean cosine between a new frame and `near`, both seen from `mean`
    frames: int = 0
    steps: int = 0  # new frames
    settled: int = 0  # new frames since the scene last changed

    @classmethod
    def start(cls, space: ComparisonSpace) -> "Rhythm":
        last, near, mean = np.zeros((3, space.width), np.float32)
        return cls(last, near, mean, space.shares.copy(), space.shares.copy(), np.zeros(len(space.shares)))

    @property
    def stuck(self) -> bool:
        """Whether the picture has stopped changing: a still scene, a frozen feed, or a black or fogged lens."""
        return self.novelty < STUCK

    @property
    def coherence(self) -> float:
        """Return 0 for frames in random order, and 1 where the last few say something about the next."""
        return min(1.0, max(0.0, (self.likeness - INDEPENDENT) / (COHERENT - INDEPENDENT)))

    def variety(self, shares: np.ndarray) -> float:
        """Return 1 for a class mix like `shares`, and 0 where one class fills the stream and would pass for a shift."""
        excess = max(((self.mix - shares) / (1.001 - shares)).tolist())
        return min(1.0, max(0.0, (ONE_CLASS - excess) / (ONE_CLASS - MIXED)))

    def distance(self, directions: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Return cosine distances in units of this camera's usual step."""
        return (1 - directions.dot(direction)) / max(self.step, LEAST_STEP)

    def closeness(self, direction: np.ndarray, time: float) -> float:
        """Return 1 for a copy of the last frame, falling to 0 for a frame that differs as much as usual."""
        if not self.frames or abs(time - self.time) > BURST_GAP:
            return 0.0
        nearness = min(1.0, max(0.0, 1 - float(self.distance(self.last, direction))))
        return nearness ** (2 - 1.5 * self.coherence)  # in random order, a slight resemblance is chance

    def follow(self, point: np.ndarray, direction: np.ndarray, logs: np.ndarray, time: float) -> bool:
        """Take in a frame with the head's log-probabilities, and say whether it is new enough to learn from."""
        change = direction - self.last
        step = float(change.dot(change)) / 2
        new = step > REPEAT * max(self.step if self.steps > 1 else 0, LEAST_STEP)
        self.last, self.time, self.frames = direction, time, self.frames + 1
        self.novelty += (new - self.novelty) / RECENT
        if self.stuck or not new:
            return False
        shares = np.exp(logs)
        self.recent += (shares - self.recent) / RECENT
        self.mix += (shares - self.mix) / LATELY
        if self.steps:
            self.step += (step - self.step) / min(self.steps, USUAL)
        offset = point - self.mean
        if self.settled > NEAR:
            cosine = float(unit(offset).dot(unit(self.near - self.mean)))
            self.likeness += (cosine - self.likeness) / min(self.steps, LATELY)
        self.steps += 1
        self.settled += 1
        self.near += (point - self.near) / min(self.settled, NEAR)
        self.mean += offset / min(self.settled, USUAL)
        return True
