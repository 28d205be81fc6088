"""The head of a frozen backbone: a logistic regression, whose penalty is chosen on images that are left out."""

import math
from dataclasses import dataclass

import torch
from torch.nn import functional

from t3a.adjusters.tuning import fit_temperature
from t3a.base.progress import Progress, silent
from t3a_training.config import HEAD_ITERATIONS
from t3a_training.left_out import Turns

PENALTIES = (1e4, 3e3, 1e3, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1)  # against the loss summed over the rows
UNTUNED_PENALTY = 10.0
PATIENCE = 2  # weaker penalties that are tried after the best

Linear = tuple[torch.Tensor, torch.Tensor]  # a weight (classes, d) and a bias (classes,)


@dataclass(frozen=True)
class Examples:
    """Each image's own features in order, then any further rows, such as those of given boxes."""

    features: torch.Tensor  # (rows, d)
    images: torch.Tensor  # (rows,): each one's image
    labels: torch.Tensor  # (images,)
    say: torch.Tensor  # (rows,): each one's weight beside the others of its class
    gains: torch.Tensor | float = 1.0  # (d,): below 1, a feature's weights are held closer to zero


@dataclass(frozen=True)
class Choice:
    """A penalty, and how its heads did on the images that they had not seen."""

    penalty: float
    heads: list[Linear]  # one for each turn
    logits: torch.Tensor  # (scored images, classes)
    loss: float
    accuracy: float


class Regression:
    """Learns from the rows of some images. Each fit starts where the last one ended."""

    def __init__(self, examples: Examples, learning: torch.Tensor, balance: float) -> None:
        rows, classes = learning[examples.images], int(examples.labels.max()) + 1
        self._labels, say = examples.labels[examples.images[rows]], examples.say[rows]
        # A class's weight follows from its number of images, however many of them have a box.
        shares = examples.labels[learning].bincount(minlength=classes) ** (1.0 - balance)
        weights = say * (shares / self._labels.bincount(say, classes))[self._labels]
        self._weights, self._examples, self._rows = weights / weights.sum(), examples, rows
        # One scale for all features, so that the penalties suit any backbone and its geometry is kept.
        features = examples.features[rows]
        self._centre = features.mean(0)
        self._gains = examples.gains / (float(features.sub_(self._centre).mul_(examples.gains).std()) or 1.0)
        self._weight = torch.zeros(classes, features.shape[1], requires_grad=True)
        self._bias = torch.zeros(classes, requires_grad=True)

    def fit(self, penalty: float) -> Linear:
        rows = self._examples.features[self._rows].sub_(self._centre).mul_(self._gains)
        weight, bias = self._weight, self._bias
        optimizer = torch.optim.LBFGS(
            [weight, bias],
            max_iter=HEAD_ITERATIONS,
            tolerance_change=1e-7,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def objective() -> torch.Tensor:
            optimizer.zero_grad()
            losses = functional.cross_entropy(functional.linear(rows, weight, bias), self._labels, reduction="none")
            loss = losses @ self._weights + penalty / (2 * len(rows)) * weight.square().sum()
            loss.backward()
            return loss

        optimizer.step(objective)
        unscaled = weight.detach() * self._gains
        return unscaled, bias.detach() - unscaled @ self._centre


def choose_penalty(examples: Examples, turns: Turns, balance: float, progress: Progress = silent) -> Choice:
    """Take the lowest loss on left-out images at its best temperature, since export calibrates what is chosen."""
    turn_of, scored = torch.tensor(turns.of), torch.tensor(turns.scored)
    labels, features = examples.labels[scored], examples.features[: len(scored)]
    if not len(labels):
        return Choice(UNTUNED_PENALTY, [], torch.empty(0, int(examples.labels.max()) + 1), math.nan, math.nan)
    regressions = [Regression(examples, turn_of != turn, balance) for turn in range(turns.count)]
    weights = examples.labels.bincount() ** -float(balance)
    choices: list[Choice] = []
    for tried, penalty in enumerate(PENALTIES):
        progress("fitting the head", tried, len(PENALTIES))
        heads = [regression.fit(penalty) for regression in regressions]
        logits = torch.stack([functional.linear(features, *head)[scored] for head in heads])
        logits = logits[turn_of[scored], torch.arange(len(labels))]
        loss = functional.cross_entropy(logits / fit_temperature(logits.numpy(), labels.numpy()), labels, weights)
        choices.append(Choice(penalty, heads, logits, loss.item(), (logits.argmax(1) == labels).float().mean().item()))
        best = min(choices, key=lambda choice: choice.loss)
        if tried - PENALTIES.index(best.penalty) >= PATIENCE:
            break
    progress("fitting the head", len(PENALTIES), len(PENALTIES))
    return best
