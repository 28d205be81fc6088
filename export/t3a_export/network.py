"""What export needs of a classifier, whichever kind of file it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from t3a.data.labelled import Sample
from t3a.model import Preprocessing


@dataclass(frozen=True)
class Network:
    classes: tuple[str, ...]
    weight: np.ndarray  # float32 (classes, d)
    bias: np.ndarray  # float32 (classes,)
    preprocessing: Preprocessing
    # The original, which every variant is held to: uint8 (n, height, width, 3) to float32 (n, d).
    reference: Callable[[np.ndarray], np.ndarray]
    # Makes the ONNX backbone, from `graphs.NORMALISED` to features, with its shapes inferred. It takes a while.
    trace: Callable[[], onnx.ModelProto]
    samples: Sequence[Sample]  # the source images, in their dataset's order
    held_out: Sequence[bool]  # which of them are validation images
    provenance: dict[str, Any]
