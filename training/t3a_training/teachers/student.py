"""The head of a model that was taught by names: what the names say, plus what a student learned from them.

The student is a ridge regression on the teacher's beliefs, which it answers anew for each picture that is left out.
docs/start.md has the formula, and says which data chose the constants.
"""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from t3a_training.frozen_head import Linear

NAMES_SAY, STUDENT_SAY = 0.25, 7.5  # of the names' logits, and of the student's shares
RARE_SAY, RARE = 6.0, 2.0  # of a name that is beyond doubt; it is halved once this many pictures show the class
UNLISTED_LEAD = 3.0  # logits by which an animal that is not on the list must beat those that are
PENALTY = 3.0  # for 300 pictures; it grows as their root
ROUNDS = 3
DOUBT = 0.025  # that is left of any belief: an animal may be there and not be seen
BLIND = 0.3  # what is left of the names' logits on a box that the detector does not believe at all
BYSTANDER = 5.0  # logits off person and vehicle, whose names suit any blur: the detector has to speak for them
FAINT, FAINT_SAY = -1.8, 1.25  # the detector's log-odds that say nothing of emptiness, and the say of what is above
LOOKS_SAY = 0.5  # of the names' log-odds against the empty class
ALIKE, ALIKE_SAY, REPEATS = 0.85, 45.0, 3  # a box that this many other visits show at a higher cosine is background
LEAST_SHARE = 0.1  # that is expected of empty pictures, and of the others
SMALL = 0.1  # scales the added features, so that they do not decide which frames are alike


class Names(nn.Module):
    """Adds to features (n, d) what a linear head cannot make of them: the best unlisted animal, and sure names.

    `rows` and `offsets` have one for each class but the last, which is that of the unlisted animals, `others`.
    """

    def __init__(self, rows: torch.Tensor, offsets: torch.Tensor, others: torch.Tensor) -> None:
        super().__init__()
        self.rows, self.offsets, self.others = nn.Buffer(rows), nn.Buffer(offsets), nn.Buffer(others)
        self.scale = float(rows.norm(dim=1).max())

    def logits(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Of the classes, and of the unlisted animals. There is no matrix product, which int8 would round."""
        seen = features[:, None, : self.rows.shape[1]]
        others = (seen * self.others).sum(2)
        return torch.cat(
            [(seen * self.rows).sum(2) + self.offsets, others.amax(1, keepdim=True) - UNLISTED_LEAD], 1
        ), others

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        logits = self.logits(features)[0]
        return torch.cat([features, logits[:, -1:] / self.scale, SMALL * logits.softmax(1).square().square()], 1)


class Evidence(NamedTuple):
    """What is known of each picture besides its features."""

    scores: torch.Tensor  # (n,): the detector's, of its likeliest box
    visits: torch.Tensor  # (n,)
    found: torch.Tensor  # (n, classes): the shares that the detector gives person and vehicle, if anything is there
    told: torch.Tensor  # (n, classes): the shares that another tool has settled


class Student:
    def __init__(self, names: Names, features: torch.Tensor, evidence: Evidence, empty: int) -> None:
        self.names, self._empty, self._plain = names, empty, features
        self.features = torch.cat([names(some) for some in features.split(64)])
        offsets = functional.pad(names.offsets, (0, 1))
        logits = self.features @ self._of_names().T + offsets
        filled = self._filled(logits, evidence)
        trust = (BLIND + (1 - BLIND) * evidence.scores)[:, None]

        def believed(logits: torch.Tensor) -> torch.Tensor:
            named = (trust * logits).index_fill(1, torch.tensor(empty), -torch.inf).softmax(1)
            beliefs = filled[:, None] * _topped_up(evidence.found, named)
            beliefs[:, empty] = 1 - filled
            return _topped_up(evidence.told, beliefs)

        self._targets = self.beliefs = believed(logits)
        shown = (self.beliefs * (self.beliefs > 0.8)).sum(0)
        self._fixed, self._offsets = NAMES_SAY * self._of_names(), NAMES_SAY * offsets
        self._fixed[:, -len(shown) :] += torch.diag(RARE_SAY / SMALL * RARE / (RARE + shown))
        for _ in range(ROUNDS):
            self._targets = self.beliefs
            learned = STUDENT_SAY * _ridge(features, self._targets)[1]
            self.beliefs = believed(functional.linear(self.features, self._fixed, self._offsets) + learned)
        self.beliefs = (1 - DOUBT) * self.beliefs + DOUBT * self.beliefs.mean(0)

    def head(self, learning: torch.Tensor) -> Linear:
        """Fit to the pictures of a mask. It calls as many of them empty as are believed to be."""
        (weight, bias), _ = _ridge(self._plain[learning], self._targets[learning])
        weight = self._fixed + functional.pad(STUDENT_SAY * weight, (0, self._fixed.shape[1] - weight.shape[1]))
        bias = self._offsets + STUDENT_SAY * bias
        logits = functional.linear(self.features[learning], weight, bias)
        shifts, empty = torch.linspace(-4, 4, 81), self._empty
        odds = logits[:, empty] - logits.index_fill(1, torch.tensor(empty), -torch.inf).logsumexp(1)
        misses = ((odds[:, None] + shifts).sigmoid().mean(0) - self._targets[learning, empty].mean()).abs()
        return weight, bias + shifts[misses.argmin()] * (torch.arange(len(bias)) == empty)

    def _of_names(self) -> torch.Tensor:
        """The names' logits as a weight on `features`."""
        rows, weight = self.names.rows, torch.zeros(len(self.names.rows) + 1, self.features.shape[1])
        weight[:-1, : rows.shape[1]], weight[-1, self._plain.shape[1]] = rows, self.names.scale
        return weight

    def _filled(self, logits: torch.Tensor, evidence: Evidence) -> torch.Tensor:
        """The chance that something is in each picture, under a share of empty ones that is itself estimated by EM."""
        looks = (
            logits.index_fill(1, torch.tensor(self._empty), -torch.inf)[:, :-1].logsumexp(1) - logits[:, self._empty]
        )
        rows, visits = functional.normalize(self._plain), evidence.visits
        cosines = functional.pad((rows @ rows.T) * (visits[:, None] != visits), (0, REPEATS))
        repeated = (cosines.topk(REPEATS).values[:, -1] - ALIKE).clamp_min(0)
        odds = FAINT_SAY * (evidence.scores.logit(1e-4) - FAINT) + LOOKS_SAY * looks - ALIKE_SAY * repeated
        share = torch.tensor(0.5)
        for _ in range(30):
            share = (odds + share.logit()).sigmoid().mean().clamp(LEAST_SHARE, 1 - LEAST_SHARE)
        return (odds + share.logit()).sigmoid()


def _topped_up(settled: torch.Tensor, beliefs: torch.Tensor) -> torch.Tensor:
    return settled + (1 - settled.sum(1, keepdim=True)).clamp_min(0) * beliefs


def _ridge(features: torch.Tensor, targets: torch.Tensor) -> tuple[Linear, torch.Tensor]:
    """Also returns what it would answer for each row, had that been left out."""
    centre, mean = features.mean(0), targets.mean(0)
    rows, wanted = features - centre, targets - mean
    penalty = PENALTY * (len(rows) / 300) ** 0.5 * max(float(rows.square().sum(1).mean()), 0.1)
    solved = torch.linalg.solve(rows.T @ rows + penalty * torch.eye(rows.shape[1]), rows.T)
    weight, own = (solved @ wanted).T, (rows * solved.T).sum(1, keepdim=True)
    return (weight, mean - weight @ centre), (rows @ weight.T - own * wanted) / (1 - own) + mean
