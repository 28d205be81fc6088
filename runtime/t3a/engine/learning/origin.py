"""What learning starts from each time: the head and the source sample that export wrote."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from t3a.model import Model
from t3a.model.manifest import SOURCE


@dataclass(frozen=True, eq=False)
class Source:
    """The source sample, in capture order. It may have no rows."""

    features: np.ndarray  # float32 (n, d)
    labels: np.ndarray  # (n,)
    domains: np.ndarray  # (n,)
    times: np.ndarray  # (n,)
    validation: np.ndarray  # bool (n,)
    turns: np.ndarray  # (n,): the turn whose head never saw the row, or -1
    turn_weights: np.ndarray  # (turns, classes, d)
    turn_biases: np.ndarray  # (turns, classes)


@dataclass(frozen=True, eq=False)
class Origin:
    """Its logits are calibrated, and its classes are the first of every model that is learned from it."""

    classes: tuple[str, ...]
    weight: np.ndarray  # float32 (classes, d)
    bias: np.ndarray  # float32 (classes,)
    source: Source

    @classmethod
    def of(cls, model: Model, learned: Mapping[str, np.ndarray]) -> "Origin":
        """`learned` is empty unless the model has been learned itself."""
        source = _source(model)
        if learned:
            bias = learned["origin_bias"]
            return cls(model.classes[: len(bias)], learned["origin_weight"], bias, source)
        scale = 1 / model.tuning.temperatures.get("none", 1.0)
        source = replace(source, turn_weights=scale * source.turn_weights, turn_biases=scale * source.turn_biases)
        return cls(model.classes, scale * model.head.weight, scale * model.head.bias, source)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"origin_weight": self.weight, "origin_bias": self.bias}

    def linear(self, turn: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The weight and bias that never saw a turn's source rows."""
        if turn is None or turn >= len(self.source.turn_biases):
            return self.weight, self.bias
        return self.source.turn_weights[turn], self.source.turn_biases[turn]

    def left_out_answers(self) -> np.ndarray:
        """Each source row's answer from the head that did not see it, or -1 if all did."""
        source, answers = self.source, np.full(len(self.source.labels), -1)
        for turn, (weight, bias) in enumerate(zip(source.turn_weights, source.turn_biases, strict=True)):
            answers[source.turns == turn] = (source.features[source.turns == turn] @ weight.T + bias).argmax(1)
        return answers

    def keeping(self, names: Collection[str]) -> tuple["Origin", np.ndarray]:
        """Return it with only those of its classes that are named, and a mask of the source rows that remain."""
        kept, source = np.array([name in names for name in self.classes], bool), self.source
        rows = kept[source.labels]
        source = Source(
            source.features[rows],
            (kept.cumsum() - 1)[source.labels[rows]],
            source.domains[rows],
            source.times[rows],
            source.validation[rows],
            source.turns[rows],
            source.turn_weights[:, kept],
            source.turn_biases[:, kept],
        )
        classes = tuple(name for name in self.classes if name in names)
        return Origin(classes, self.weight[kept], self.bias[kept], source), rows


def _source(model: Model) -> Source:
    weight, bias, none = model.head.weight, model.head.bias, np.zeros(0, np.int64)
    if SOURCE not in model.manifest.checksums:
        return Source(weight[:0], none, none, none * 0.0, none > 0, none, weight[None][:0], bias[None][:0])
    arrays = model.arrays(SOURCE)
    # Without turns, the one head has not seen the validation rows. A sample may have no times.
    usual = {"turns": arrays["validation"] - 1, "turn_weights": weight[None], "turn_biases": bias[None]}
    arrays = usual | {"times": np.full(len(arrays["labels"]), np.nan)} | arrays
    return Source(**{name: arrays[name] for name in Source.__dataclass_fields__})
