"""Cuts a domain into the part that trains ("in") and the part that validates ("out")."""

import hashlib
from collections.abc import Sequence

import numpy as np

from t3a.data.samples import Sample

HELD_OUT = 0.2


def paper_split(n: int, trial_seed: int, domain_index: int) -> tuple[np.ndarray, np.ndarray]:
    """DomainBed's split of `n` images: the "in" and the "out" indices (int64), each in shuffled order."""
    order = _shuffled(n, trial_seed, domain_index)
    cut = int(n * HELD_OUT)
    return order[cut:], order[:cut]


def split_domain(
    samples: Sequence[Sample], trial_seed: int, domain_index: int, *, bursts: bool
) -> tuple[np.ndarray, np.ndarray]:
    return paper_split(len(samples), trial_seed, domain_index)


def _shuffled(n: int, trial_seed: int, domain_index: int) -> np.ndarray:
    digest = hashlib.md5(str((int(trial_seed), int(domain_index))).encode(), usedforsecurity=False).hexdigest()
    return np.random.RandomState(int(digest, 16) % 2**31).permutation(n).astype(np.int64)
