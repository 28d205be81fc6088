"""Leaves a network's first blocks in float where int8 would move its features too far.

The loss is in those blocks' 8-bit activations, on dim pictures, and next to none of it in the weights.
"""

from typing import NamedTuple

import numpy as np

from t3a.base.progress import Progress, silent
from t3a.model import Preprocessing
from t3a.model.featurizer.likeness import cosines
from t3a.model.featurizer.session import OUTPUT
from t3a_export.graphs import Graph, to_fp32, watch
from t3a_export.int8.conditions import varied
from t3a_export.int8.plan import Plan
from t3a_export.int8.writer import Quantiser

ERROR = 0.003  # one less the mean cosine to fp32; quick decoding of a large photo adds about 0.002
SENSITIVE = 0.01  # the same, with no block in float
TRIAL_PICTURES = 32
MOST_FLOAT = 0.4  # of the layers; beyond that, int8 has little to offer


class Quantised(NamedTuple):
    graph: Graph
    float_layers: int = 0  # the first ones, which were spared for fidelity's sake
    sensitive: bool = False  # to faint detail, so that it also notices what quick decoding loses


def to_int8(
    backbone: Graph,
    preprocessing: Preprocessing,
    width: int,
    pixels: np.ndarray,
    trial: np.ndarray | None = None,
    progress: Progress = silent,
    *,
    locates: bool = False,
) -> Quantised:
    """Calibrate on `pixels`, and judge on `trial`; both uint8 (n, height, width, 3). `locates`: it looks twice."""
    quantiser = Quantiser(backbone, preprocessing, width, varied(pixels), progress, locates=locates)
    whole, cuts = quantiser.graph(), _block_ends(quantiser.plan)
    if trial is None or not cuts:
        return Quantised(whole)
    trial = varied(trial[:TRIAL_PICTURES])

    def features(graph: Graph) -> np.ndarray:
        return np.concatenate([tensors[OUTPUT] for tensors in watch(graph, [OUTPUT], trial)])

    reference = features(to_fp32(backbone, preprocessing, width))
    untouched = least = float(1 - cosines(features(whole), reference).mean())
    best = Quantised(whole, 0, untouched > SENSITIVE)
    for cut in cuts:
        if least <= ERROR:
            break
        error = 1 - cosines(features(graph := quantiser.graph(cut)), reference).mean()
        if error <= min(max(ERROR, least / 2), untouched / 2):  # a smaller gain is not worth the time that float takes
            best, least = Quantised(graph, cut, best.sensitive), error
    return best


def _block_ends(plan: Plan) -> list[int]:
    """The numbers of steps after which all paths have joined."""
    ends = [count for count, step in enumerate(plan.steps.values(), 1) if step.kind in ("Add", "MaxPool")]
    return [count for count in ends if count <= MOST_FLOAT * len(plan.steps)]
