"""What a camera's own frames say about the classes: the shift that they all share, and T3A's supports."""

from dataclasses import dataclass

import numpy as np

from t3a.adjusters.products import product
from t3a.adjusters.softmax import log_softmax
from t3a.adjusters.space import ComparisonSpace, unit
from t3a.adjusters.supports import Supports

# Evidence is in units of the head's margin, so it counts the same beside a timid head and a bold one.
TEMPLATE_WEIGHT = 2.5
VOTE_WEIGHT = 1.7
UNAIDED = 0.4  # without source statistics, the evidence counts for this much
SOURCE_WORTH = 40  # in supports: how long a template stays near its source class
VOTE_SHARPNESS, VOTE_REACH = 15, 0.3  # a support at this cosine casts one vote, and e times more for each 1/15 nearer
DUPLICATE = 0.95  # a frame at this cosine to a support is not admitted
CONTRAST = 0.9  # the part of its class's offset that a frame of typical margin is taken to show
WARM_UP = 10  # frames after which the evidence has half its weight
HORIZON = 300  # frames in the shift's average
MOVED, MOVED_FRAMES = 0.15, 20  # when so many frames miss the shift with this squared mean direction, it starts afresh


@dataclass
class Shift:
    point: np.ndarray  # float32 (width,): how far this camera's frames lie from the source's
    logits: np.ndarray  # (classes,): the same, in the head's logits
    miss: np.ndarray  # float32 (width,): the mean direction in which recent frames missed `point`
    offered: np.ndarray  # int64 (classes,): frames offered as supports, which is the clock that ages them
    frames: int = 0  # since the scene last changed


@dataclass
class Evidence:
    """A frame as the gallery sees it. `source`, `templates` and `detail` are terms for the head's logits."""

    direction: np.ndarray
    level: float  # the mean of the head's log-probabilities
    contrast: float  # how much of its class's usual offset the frame shows
    source: np.ndarray  # from the shift and the source's classes alone
    templates: np.ndarray  # from each class's supports together, as in T3A
    detail: np.ndarray  # from the nearest supports, and the shift of the head's logits
    duplicate: bool


class Gallery:
    def __init__(self, space: ComparisonSpace, limit: int) -> None:
        classes = len(space.shares)
        self._space, self._limit = space, limit
        self.supports = Supports(classes, space.width, limit)
        point, miss = np.zeros((2, space.width), np.float32)
        self.shift = Shift(point, np.zeros(classes), miss, np.zeros(classes, np.int64))
        self.refresh()

    def refresh(self) -> None:
        """Rebuild the templates from the supports."""
        self._templates = np.array([self._template(label) for label in range(len(self._space.shares))], np.float32)
        self._even_out()

    def _even_out(self) -> None:
        """Weigh votes against their class's size, or the largest class would swallow the rest."""
        self._evenness = (self.supports.counts.mean() + 5) / (self.supports.counts + 5)

    @property
    def weight(self) -> float:
        """How far the evidence can be trusted yet, from 0 to 1."""
        return self.shift.frames / (self.shift.frames + WARM_UP)

    def consult(self, point: np.ndarray, logs: np.ndarray) -> Evidence:
        """Weigh a frame, given its point in the space and the head's log-probabilities."""
        space, supports, classes = self._space, self.supports, len(logs)
        values = logs.tolist()
        level = sum(values) / classes
        lead = max(values) - level
        margin = UNAIDED * lead if space.margin is None else space.margin
        direction = unit(point - self.shift.point)
        cosines = product(supports.rows[: supports.used], direction)
        nearness = np.exp(VOTE_SHARPNESS * (cosines - VOTE_REACH))
        votes = self._evenness * np.bincount(supports.columns["labels"][: supports.used], nearness, classes)
        return Evidence(
            direction,
            level=level,
            # A shift draws frames towards the middle, and shrinks the head's margin with them.
            contrast=min(1.0, CONTRAST * lead / (space.margin or 1)),
            source=TEMPLATE_WEIGHT * margin * product(space.directions, direction) - self.shift.logits,
            templates=TEMPLATE_WEIGHT * margin * product(self._templates, direction),
            detail=VOTE_WEIGHT * margin / (sum(votes.tolist()) + 1) * votes - self.shift.logits,
            duplicate=supports.used > 0 and cosines.item(cosines.argmax()) > DUPLICATE,
        )

    def learn(self, point: np.ndarray, logs: np.ndarray, evidence: Evidence, frame: int) -> bool:
        """Take in a frame that `consult` has weighed, and say whether the scene has changed."""
        space, shift = self._space, self.shift
        # Supports have no say in the labels of new supports: that loop would lock early mistakes in.
        belief = log_softmax(logs + self.weight * evidence.source)
        shares, label = np.exp(belief), int(belief.argmax())
        shift.offered[label] += 1
        rank = -float(shares.dot(belief)) - int(shift.offered[label]) / self._limit
        used = self.supports.used
        if self.supports.offer(label, evidence.direction, rank, frame):
            self._templates[label] = self._template(label)
        if self.supports.used > used:
            self._even_out()
        shift.frames += 1
        explained = (evidence.contrast * shares).astype(np.float32)
        miss = point - product(space.points.T, explained) - shift.point
        if space.margin is None:  # the source's middle is unknown, so there is nothing to start from
            shift.point += miss / min(shift.frames, HORIZON)
        else:
            frames = min(shift.frames + WARM_UP, HORIZON)
            shift.point += miss / frames
            shift.logits += (logs - evidence.level - product(space.logits.T, explained) - shift.logits) / frames
        shift.miss += (unit(miss) - shift.miss) / MOVED_FRAMES
        if moved := bool(shift.miss.dot(shift.miss) > MOVED):
            shift.frames, shift.miss[:] = 0, 0
        return moved

    def _template(self, label: int) -> np.ndarray:
        return unit(self.supports.sums[label].astype(np.float32) + SOURCE_WORTH * self._space.directions[label])
