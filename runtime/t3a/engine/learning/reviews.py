"""The reviewed frames that a model learns from: those that it remembers, brought up to date from results folders."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from t3a.base.errors import FrameError
from t3a.base.times import CAPTURE_TIMES, seconds_of
from t3a.domain.records import stable_id
from t3a.model import Model
from t3a.store import Results
from t3a.store.database import damaged
from t3a.store.reviews import reviewed_frames, unreviewed_ids

UNREVIEWED = 500  # frames that stand for all the others

OTHER_FEATURIZER = "their features are another featurizer's"
NO_FEATURES = "they have no stored features"
SEVERAL_SPECIES = "they may show either of several species"


class Review(NamedTuple):
    id: str  # its frame's
    label: str  # empty if it has been withdrawn, or teaches nothing
    made: float  # seconds since 1970
    camera: str  # a hash, since a model may be handed on
    seq: int
    visit: str
    time: float  # of capture, in seconds; NaN where unknown
    undated: bool  # a still whose visit is only a guess
    features: np.ndarray  # float16 (d,); empty where there are none to use


def to_arrays(reviews: Sequence[Review]) -> dict[str, np.ndarray]:
    columns = zip(Review._fields, zip(*reviews, strict=True), strict=True)
    return {f"review_{name}": np.array(column) for name, column in columns}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> list[Review]:
    *plain, features = (arrays[f"review_{name}"] for name in Review._fields)
    return [Review(*row) for row in zip(*(column.tolist() for column in plain), features, strict=True)]


@dataclass
class Gathered:
    reviews: list[Review] = field(default_factory=list)  # camera by camera, in capture order
    unusable: dict[str, int] = field(default_factory=dict)  # reviewed frames, by cause
    unreviewed: list[np.ndarray] = field(default_factory=list)  # the features of a sample


def gather(model: Model, remembered: Iterable[Review], folders: Sequence[Path]) -> Gathered:
    """A frame counts once, with the latest word on it, however many of the folders hold it."""
    found, causes = Gathered(), dict[str, str]()
    latest = {review.id: review for review in remembered}
    for folder in folders:
        with Results.open(folder) as results:
            kin = results.compatible_models(model)
            for frame, made, visit in reviewed_frames(results):
                features = _features(model, results, frame.id, kin)
                cause = "" if features is not None else NO_FEATURES if frame.model in kin else OTHER_FEATURIZER
                new = Review(
                    frame.id,
                    results.model.class_of(frame.taught_label) or frame.taught_label or "",
                    made,
                    stable_id(frame.camera),
                    frame.seq,
                    visit,
                    seconds_of(frame.time) if frame.time and frame.time_source in CAPTURE_TIMES else math.nan,
                    frame.time_source == "file" and frame.number is None,
                    np.array(() if features is None else features, np.float16),
                )
                old = latest.get(frame.id, new)
                later, earlier = (old, new) if old.made > new.made else (new, old)
                latest[frame.id] = later if len(later.features) else later._replace(features=earlier.features)
                if later is new:
                    causes[frame.id] = cause if new.label else SEVERAL_SPECIES * (len(frame.named) > 1)
            others = (_features(model, results, id, kin) for id in unreviewed_ids(results, kin, UNREVIEWED))
            found.unreviewed += [features for features in others if features is not None]
    teaching = {id: review for id, review in latest.items() if review.label and len(review.features)}
    found.unusable = dict(Counter(cause for id, cause in causes.items() if cause and id not in teaching))
    # A picture has another id under another camera's name or another path.
    by_age = sorted(teaching.values(), key=lambda review: (review.made, review.id))
    distinct = {(repr(review.time), review.features.tobytes()): review for review in by_age}
    found.reviews = sorted(distinct.values(), key=lambda one: (one.camera, np.nan_to_num(one.time), one.seq, one.id))
    found.unreviewed = found.unreviewed[:: len(found.unreviewed) // UNREVIEWED + 1]
    return found


def _features(model: Model, results: Results, id: str, kin: Sequence[str]) -> np.ndarray | None:
    features = results.features(id, kin)
    try:
        return None if features is None else model.head.rows(features[None])[0]
    except FrameError as error:
        raise damaged(results.folder, f"frame {id} cannot be read: {error}") from error
