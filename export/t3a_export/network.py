"""What export needs of a classifier, whichever kind of file it came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from t3a.base.errors import InputError
from t3a.base.names import match, unknown
from t3a.data.labelled import Sample
from t3a.media import Fit
from t3a.model import Preprocessing
from t3a.model.looking import graph_widths

OnArrays = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Original:
    """A classifier as it came, before it was split."""

    outputs: OnArrays  # uint8 (n, height, width, 3) to its logits or probabilities (n, all its classes)
    from_features: OnArrays  # the same from features (n, d), through the head that was cut off


@dataclass(frozen=True)
class Trial:
    """How DomainBed cut its dataset for a checkpoint."""

    seed: int
    domains: int
    targets: tuple[int, ...]


@dataclass(frozen=True)
class Turns:
    """What a frozen run knows of its source images, which it left out in turn."""

    features: np.ndarray  # float32 (images, d)
    of: np.ndarray  # (images,): each one's turn, or -1
    weights: np.ndarray  # (turns, classes, d): of the head that was fitted without a turn's images
    biases: np.ndarray  # (turns, classes)
    head_saw_all: bool  # the network's own head has learned from the validation images too

    def keeping(self, images: list[bool], classes: list[int]) -> "Turns":
        heads = self.weights[:, classes], self.biases[:, classes]
        return Turns(self.features[images], self.of[images], *heads, self.head_saw_all)


@dataclass(frozen=True)
class Network:
    classes: tuple[str, ...]
    weight: np.ndarray  # float32 (classes, d)
    bias: np.ndarray  # float32 (classes,)
    preprocessing: Preprocessing
    # Makes one size's ONNX backbone, from `graphs.NORMALISED` to features, with its shapes inferred. It takes a while.
    trace: Callable[[tuple[int, int]], onnx.ModelProto]
    provenance: dict[str, Any]
    # What every variant is held to: uint8 (n, height, width, 3) to float32 (n, outputs). None: the fp32 graph.
    reference: OnArrays | None = None
    original: Original | None = None
    samples: Sequence[Sample] = ()  # the source images, in their dataset's order
    held_out: Sequence[bool] = ()  # which of them are validation images
    trial: Trial | None = None
    turns: Turns | None = None
    cells: int = 0  # of its locator, if it looks twice
    second_size: tuple[int, int] | None = None  # of a second look that has a graph of its own
    detector: str | None = None  # the one whose boxes it was taught on. It looks at nothing else.
    beliefs: Mapping[Path, Mapping[str, float]] = field(default_factory=dict)  # in each label, where a model gave them

    @property
    def fit(self) -> Fit:
        return replace(self.preprocessing.fit, part_size=self.second_size)

    @property
    def widths(self) -> dict[tuple[int, int], int]:
        return graph_widths(self.fit, self.weight.shape[1], self.cells)

    def keeping(self, typed: Sequence[str]) -> "Network":
        """The same network with only the named classes, in their old order."""
        names = {}  # the new name, by the old
        for one in typed:
            if name := match(one, self.classes):
                names[name] = name
            elif name := _by_synonym(one, self.classes):
                names[name] = one
            else:
                raise InputError(f"--keep: {unknown('class', one, self.classes)}")
        if len(names) < 2:
            raise InputError(f"--keep names {len(names)} of the model's classes; a classifier needs at least two.")
        rows = [at for at, name in enumerate(self.classes) if name in names]
        kept = [(sample, out) for sample, out in zip(self.samples, self.held_out, strict=True) if sample.label in names]
        return replace(
            self,
            classes=tuple(names[self.classes[at]] for at in rows),
            weight=self.weight[rows],
            bias=self.bias[rows],
            samples=[replace(sample, label=names[sample.label]) for sample, _ in kept],
            held_out=[out for _, out in kept],
            turns=self.turns and self.turns.keeping([sample.label in names for sample in self.samples], rows),
        )


def _by_synonym(typed: str, classes: Sequence[str]) -> str | None:
    """ImageNet's names are lists, such as "red fox, Vulpes vulpes"."""
    found = [name for name in classes if match(typed, name.split(","))]
    return found[0] if len(found) == 1 else None
