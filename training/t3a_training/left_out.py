"""Source domains left out in turn: the nearest thing to a new camera that training has."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from t3a_training.sources import Sources

TURNS = 4  # more domains than this are left out in groups


@dataclass(frozen=True)
class Turns:
    of: np.ndarray  # int64 (images,): the turn in which each is left out, or -1 for none
    scored: np.ndarray  # bool (images,): left out, and of a class that its turn's head has learned
    by_domain: bool  # else the one turn is the validation images

    @property
    def count(self) -> int:
        return int(self.of.max()) + 1


def plan_turns(sources: Sources, *, by_domain: bool) -> Turns:
    """Deal the domains into turns of about equal size, unless most images would then be of a class left untaught."""
    sizes, dealt = [0] * TURNS, {}
    for domain, size in Counter(sample.domain for sample in sources.samples).most_common():
        dealt[domain] = sizes.index(min(sizes))
        sizes[dealt[domain]] += size
    turns = np.array([dealt[sample.domain] for sample in sources.samples])
    labels = np.array(sources.labels(sources.samples))
    counts = np.zeros((TURNS, len(sources.classes)), np.int64)
    np.add.at(counts, (turns, labels), 1)
    taught = counts.sum(0) > counts
    scored = taught[turns, labels] & (taught.sum(1) > 1)[turns]
    if by_domain and scored.mean() > 0.5:
        return Turns(turns, scored, by_domain=True)
    held_out = np.array(sources.held_out)
    return Turns(held_out.astype(np.int64) - 1, held_out, by_domain=False)
