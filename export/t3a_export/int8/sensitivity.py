"""Leaves a network's first stages in float where int8 would move its features too far.

The loss is in those stages' 8-bit activations, on dim pictures, and next to none of it in the weights.
"""

from itertools import pairwise

import numpy as np

from t3a.featurizer.likeness import cosines
from t3a.featurizer.session import OUTPUT
from t3a.model import Preprocessing
from t3a.progress import Progress, silent
from t3a_export.graphs import Graph, to_fp32, watch
from t3a_export.int8.conditions import varied
from t3a_export.int8.plan import Plan
from t3a_export.int8.writer import Quantiser

ERROR = 0.003  # one less the mean cosine to fp32; quick decoding of a large photo adds about 0.002
TRIAL_PICTURES = 32
MOST_FLOAT = 0.4  # of the layers; beyond that, int8 has little to offer


def to_int8(
    backbone: Graph,
    preprocessing: Preprocessing,
    width: int,
    pixels: np.ndarray,
    trial: np.ndarray | None = None,
    progress: Progress = silent,
) -> tuple[Graph, int]:
    """Calibrate on `pixels`, and judge on `trial`; both uint8 (n, height, width, 3).

    Returns the featurizer, and how many of its first layers were left in float.
    """
    quantiser = Quantiser(backbone, preprocessing, width, varied(pixels), progress)
    whole, cuts = quantiser.graph(), _stage_ends(quantiser.plan)
    if trial is None or not cuts:
        return whole, 0
    trial = varied(trial[:TRIAL_PICTURES])

    def features(graph: Graph) -> np.ndarray:
        return np.concatenate([tensors[OUTPUT] for tensors in watch(graph, [OUTPUT], trial)])

    reference = features(to_fp32(backbone, preprocessing, width))
    best, least = (whole, 0), 1 - cosines(features(whole), reference).mean()
    for cut in cuts:
        if least <= ERROR:
            break
        error = 1 - cosines(features(graph := quantiser.graph(cut)), reference).mean()
        if error <= max(ERROR, least / 2):  # a smaller gain is not worth the time that float takes
            best, least = (graph, cut), error
    return best


def _stage_ends(plan: Plan) -> list[int]:
    """The numbers of steps after which all paths have joined, and the next join has another shape."""
    joins = [
        (count, plan.shapes.get(step.node.output[0]))
        for count, step in enumerate(plan.steps.values(), 1)
        if step.node.op_type in ("Add", "MaxPool")
    ]
    ends = [count for (count, shape), (_, after) in pairwise(joins) if shape != after]
    return [count for count in ends if count <= MOST_FLOAT * len(plan.steps)]
