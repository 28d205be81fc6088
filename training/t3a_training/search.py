"""Hyperparameters, each with its default beside its range in DomainBed's random search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from t3a.base.errors import InputError

Draw = Callable[[np.random.Generator], float]


def power(base: float, low: float, high: float) -> Draw:
    """`base` to a power that is uniform between `low` and `high`."""
    return lambda random: base ** random.uniform(low, high)


def uniform(low: float, high: float) -> Draw:
    return lambda random: random.uniform(low, high)


def choice(*values: float) -> Draw:
    return lambda random: values[random.integers(len(values))]


@dataclass(frozen=True)
class Setting:
    """One of an algorithm's own. It takes whole numbers if its default is an int."""

    default: float
    search: Draw
    least: float = 0
    most: float = float("inf")

    def checked(self, name: str, value: float) -> float:
        whole = isinstance(self.default, int)
        if not self.least <= value <= self.most or (whole and value != int(value)):
            kind = "a whole number" if whole else "a number"
            limit = "" if self.most == float("inf") else f" to {self.most:g}"
            raise InputError(f"the setting {name} is {value:g}; expected {kind} from {self.least:g}{limit}")
        return value

    def draw(self, random: np.random.Generator) -> float:
        value = self.search(random)
        return int(value) if isinstance(self.default, int) else value


def draw_recipe(random: np.random.Generator) -> dict[str, float]:
    """The options that every algorithm searches. Their defaults are the protocol's."""
    return {
        "learning_rate": power(10, -5, -3.5)(random),
        "batch_size": int(power(2, 3, 5.5)(random)),
        "weight_decay": power(10, -6, -2)(random),
        "dropout": choice(0, 0.1, 0.5)(random),
    }
