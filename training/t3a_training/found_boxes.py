"""Boxes from the open-vocabulary detector, for a recipe whose DATA has too few of its own."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from t3a.base.atomic import replacing
from t3a.base.errors import InputError
from t3a.base.progress import Progress
from t3a.data.samples import Sample
from t3a.media.box import Box
from t3a.model.manifest import usual_role
from t3a_training.compute import Compute
from t3a_training.looking import TEACHERS
from t3a_training.sources import Sources, is_empty, useful_boxes
from t3a_training.teachers.finder import find_boxes

log = logging.getLogger(__name__)

SURE = 0.5  # below this score, most boxes on the night sites miss the animal
TRIAL, FEWEST_FOUND = 48, 5  # with fewer boxes in the first images, DATA is not of what the detector knows


def with_found_boxes(sources: Sources, cache: Path, compute: Compute, progress: Progress) -> Sources:
    """Give some images the detector's surest box. `cache` keeps the outcome, so a resumed run has the same boxes."""
    if not (stored := cache / "boxes.json").exists():
        try:
            found = _find(sources.samples, cache / "detector", compute, progress)
        except InputError as error:  # the recipe's own network may be all that an offline machine has
            log.warning("going on without the detector's boxes, which is less accurate on animals: %s", error)
            found = {}
        cache.mkdir(exist_ok=True)
        with replacing(stored) as draft:
            draft.write_text(json.dumps(list(found.items())))
    samples = list(sources.samples)
    for at, box in json.loads(stored.read_bytes()):
        samples[at] = replace(samples[at], boxes=(Box(*box),))
    return replace(sources, samples=tuple(samples))


def _find(samples: tuple[Sample, ...], cache: Path, compute: Compute, progress: Progress) -> dict[int, Box]:
    shuffled = np.random.default_rng(0).permutation(len(samples)).tolist()
    wanted = [at for at in shuffled if not is_empty(samples[at].label) and not useful_boxes(samples[at])]
    log.info("DATA has too few boxes, so a detector looks for its animals; --looks 1 does without")
    for count in (TRIAL, TEACHERS):
        detections = find_boxes([samples[at].path for at in wanted[:count]], cache, compute, progress)
        found = {
            at: one.box
            for at in wanted[:count]
            for one in reversed(detections.get(samples[at].path, ()))  # so that the surest stays
            if one.role == (usual_role(samples[at].label) or "animal") and one.score >= SURE
        }
        if len(found) < FEWEST_FOUND:
            return {}
    return found
