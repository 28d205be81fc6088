"""Scores the plain head and each adjuster on one labelled domain, from features that are computed once."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from t3a.adjusters import ADJUSTERS, Adjuster, Head, Tuning, make_adjuster
from t3a.adjusters.tuning import PAPER_BATCH, class_by_class
from t3a.base.cores import ordered_map
from t3a.base.errors import FrameError, InputError
from t3a.base.names import listing, match, nearest
from t3a.base.progress import Progress, silent
from t3a.base.times import seconds_of
from t3a.data.labelled import Sample, in_capture_order
from t3a.data.splits import find_bursts, paper_split
from t3a.engine.observer import Observer
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.sources.evaluation.metrics import Scores, score

log = logging.getLogger(__name__)

BATCHES = {"stream": 1, "paper": PAPER_BATCH}  # by protocol
UNKNOWN = -1  # the label of a frame whose class the model lacks


@dataclass(frozen=True)
class Evaluation:
    domain: str
    protocol: str
    device: str
    precision: str
    classes: tuple[str, ...]
    counts: tuple[int, ...]  # frames scored, by class index
    unknown: dict[str, int]  # frames that were streamed but not scored, by their class, which the model lacks
    unreadable: tuple[Path, ...]
    scores: dict[str, Scores]  # by adjuster name


def evaluate(
    model: Model,
    samples: Sequence[Sample],
    domain: str | None = None,
    *,
    protocol: str = "stream",
    seed: int = 0,
    correct_every: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress = silent,
) -> Evaluation:
    """Evaluate on one domain. `samples` is all of DATA, since a domain's place in it seeds the paper's split."""
    frames = choose_frames(samples, domain, protocol=protocol, seed=seed)
    labels = class_indices(frames, model.classes)
    with Featurizer(model, device=device, precision=precision, threads=1) as featurizer:
        log.info("Using %s.", featurizer.description)
        features, readable = compute_features(model, featurizer, frames, progress)
    unreadable = tuple(frame.path for frame, read in zip(frames, readable, strict=True) if not read)
    frames, labels = [frame for frame, read in zip(frames, readable, strict=True) if read], labels[readable]
    if not (labels != UNKNOWN).any():
        raise InputError("no image of the model's classes could be read. Check the paths, or pass --image-root")
    scores = score_features(
        model.head,
        model.tuning,
        features[readable],
        labels,
        times=capture_times(frames) if protocol == "stream" else None,
        batch=BATCHES[protocol],
        correct_every=correct_every,
    )
    return Evaluation(
        domain=frames[0].domain,
        protocol=protocol,
        device=featurizer.device,
        precision=featurizer.precision,
        classes=model.classes,
        counts=tuple(np.bincount(labels[labels != UNKNOWN], minlength=len(model.classes)).tolist()),
        unknown=dict(Counter(frame.label for frame, label in zip(frames, labels, strict=True) if label == UNKNOWN)),
        unreadable=unreadable,
        scores=scores,
    )


def choose_frames(
    samples: Sequence[Sample], domain: str | None, *, protocol: str = "stream", seed: int = 0
) -> list[Sample]:
    """Return the frames that a protocol scores, in its order."""
    if protocol not in BATCHES:
        raise InputError(f"the protocol is {protocol!r}; expected one of {', '.join(BATCHES)}")
    domains = sorted({sample.domain for sample in samples})
    choices = listing(domains, len(domains), shown=20)
    if domain is None and len(domains) != 1:
        raise InputError(f"DATA has {len(domains)} domains. Choose one with --domain: {choices}")
    name = domains[0] if domain is None else match(domain, domains)
    if name is None:
        hint = f" Did you mean {close!r}?" if (close := nearest(domain or "", domains)) else ""
        raise InputError(f"DATA has no domain {domain!r}; expected one of {choices}.{hint}")
    frames = [sample for sample in samples if sample.domain == name]
    if protocol == "paper":
        return [frames[at] for at in paper_split(len(frames), seed, domains.index(name))[0]]
    frames = in_capture_order(frames)
    timed = 2 * sum(frame.time is not None for frame in frames) > len(frames)
    if timed or not class_by_class(np.array([frame.label for frame in frames])):
        return frames
    # Such an order gives the labels away to an adjuster that expects more of what it just saw.
    log.info("%s is listed class by class, without capture times, so its frames are shuffled.", name)
    bursts = find_bursts(frames)
    return [frames[at] for burst in np.random.RandomState(seed).permutation(len(bursts)) for at in bursts[burst]]


def class_indices(frames: Sequence[Sample], classes: Sequence[str]) -> np.ndarray:
    """Match labels to a model's classes by name. Returns int64 (n,), with UNKNOWN where the model lacks the class."""
    known = {label: match(label, classes) for label in sorted({frame.label for frame in frames})}
    if not any(known.values()):
        raise InputError(
            f"none of the labels ({listing(known, len(known))}) is a class of the model "
            f"({listing(classes, len(classes))}). Classes are matched by name"
        )
    indices = {label: UNKNOWN if name is None else classes.index(name) for label, name in known.items()}
    return np.array([indices[frame.label] for frame in frames], np.int64)


def capture_times(frames: Sequence[Sample]) -> np.ndarray:
    """Return seconds on the camera's own clock (n,), NaN where unknown."""
    return np.array([seconds_of(frame.time) if frame.time else math.nan for frame in frames])


def compute_features(
    model: Model, featurizer: Featurizer, frames: Sequence[Sample], progress: Progress = silent
) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 features (n, d), and which frames could be read, as booleans (n,). The others are named."""

    observer = Observer(model, featurizer)

    def one(frame: Sample) -> np.ndarray | Exception:
        try:
            return observer.features(frame.path)
        except (FrameError, OSError) as error:
            return error

    features = np.zeros((len(frames), model.head.weight.shape[1]), np.float32)
    readable = np.ones(len(frames), bool)
    for at, result in enumerate(ordered_map(one, frames, featurizer.workers)):
        if isinstance(result, Exception):
            log.warning("Skipped %s: %s", frames[at].path, getattr(result, "strerror", None) or result)
            readable[at] = False
        else:
            features[at] = result
        progress("Computing features", at + 1, len(frames))
    return features, readable


def score_features(
    head: Head,
    tuning: Tuning,
    features: np.ndarray,
    labels: np.ndarray,
    *,
    times: np.ndarray | None = None,
    batch: int = 1,
    correct_every: int | None = None,
    adjusters: Iterable[str] = tuple(ADJUSTERS),
) -> dict[str, Scores]:
    """Stream features (n, d) through a new adjuster of each kind, and score those whose label (n,) is not UNKNOWN."""
    scores, known = {}, labels != UNKNOWN
    for name in adjusters:
        adjuster = make_adjuster(name, head, tuning)
        logits = replay(adjuster, features, labels, times=times, batch=batch, correct_every=correct_every)[known]
        scores[name] = score(logits, adjuster.probabilities(logits), labels[known])
    return scores


def replay(
    adjuster: Adjuster,
    features: np.ndarray,
    labels: np.ndarray,
    *,
    times: np.ndarray | None = None,
    batch: int = 1,
    correct_every: int | None = None,
) -> np.ndarray:
    """Return the logits (n, classes) of a stream. Every `correct_every`th frame is corrected once it is scored."""
    if correct_every is not None and correct_every < 1:
        raise InputError(f"correct_every is {correct_every}; expected a whole number from 1")
    logits = np.empty((len(features), len(adjuster.head.bias)), np.float32)
    for start in range(0, len(features), batch):
        ids = np.arange(start, min(start + batch, len(features)))
        logits[ids] = adjuster.step(features[ids], None if times is None else times[ids], ids=ids)
        for at in ids.tolist():
            if correct_every and (at + 1) % correct_every == 0 and labels[at] != UNKNOWN:
                adjuster.correct(at, features[at], int(labels[at]))
    return logits
