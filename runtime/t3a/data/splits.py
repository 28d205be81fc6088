"""Cuts a domain into the part that trains ("in") and the part that validates ("out")."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from t3a.data.samples import Sample

logger = logging.getLogger(__name__)

HELD_OUT = 0.2
BURST_GAP = timedelta(seconds=60)
LONGEST_BURST = timedelta(minutes=30)  # or a time-lapse camera's whole season would be one


def paper_split(n: int, trial_seed: int, domain_index: int) -> tuple[np.ndarray, np.ndarray]:
    """DomainBed's split of `n` images: the "in" and the "out" indices (int64), each in shuffled order."""
    order = _shuffled(n, trial_seed, domain_index)
    cut = int(n * HELD_OUT)
    return order[cut:], order[:cut]


def split_domain(
    samples: Sequence[Sample], trial_seed: int, domain_index: int, *, bursts: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Split one domain. With `bursts`, near-identical frames stay on one side, or validation would flatter.

    Without times or sequences this is `paper_split`. With them, "out" is as near to a fifth as whole bursts allow,
    and never takes the last images of a class.
    """
    groups = find_bursts(samples) if bursts else []
    if len(groups) in (0, len(samples)):
        return paper_split(len(samples), trial_seed, domain_index)
    groups = [groups[at] for at in _shuffled(len(groups), trial_seed, domain_index)]
    wanted = int(len(samples) * HELD_OUT)
    left = Counter(sample.label for sample in samples)
    held: list[int] = []
    too_long = []
    for group in groups:
        labels = Counter(samples[at].label for at in group)
        if any(count == left[label] for label, count in labels.items()):
            continue
        if len(group) < 2 * (wanted - len(held)):
            held += group
            left.subtract(labels)
        else:
            too_long.append(group)
    if wanted and not held:
        held = min(too_long, key=len, default=[])
        if not held:
            logger.warning("%r has too few bursts to hold one out, so none of it validates", samples[0].domain)
    order = _shuffled(len(samples), trial_seed, domain_index)
    out = np.isin(order, held)
    return order[~out], order[out]


def find_bursts(samples: Sequence[Sample]) -> list[list[int]]:
    """Group one domain's indices: by sequence, else by nearness in time, else each alone."""
    sequences = defaultdict(list)
    timed, groups = [], []
    for at, sample in enumerate(samples):
        if sample.sequence:
            sequences[sample.sequence].append(at)
        elif sample.time:
            timed.append((sample.time, at))
        else:
            groups.append([at])
    start = last = datetime.min
    for count, (time, at) in enumerate(sorted(timed)):
        gap = time - last
        # A long run is cut between triggers where it can be: frames of one trigger are a second or two apart.
        if not count or gap > BURST_GAP or (time - start > LONGEST_BURST and gap > timedelta(seconds=2)):
            groups.append([])
            start = time
        groups[-1].append(at)
        last = time
    return sorted([*groups, *sequences.values()])


def _shuffled(n: int, trial_seed: int, domain_index: int) -> np.ndarray:
    digest = hashlib.md5(str((int(trial_seed), int(domain_index))).encode(), usedforsecurity=False).hexdigest()
    return np.random.RandomState(int(digest, 16) % 2**31).permutation(n).astype(np.int64)
