"""What a camera says of one observation: the adjuster's word on each look, put together with a detector's."""

from typing import Any, NamedTuple

import numpy as np

from t3a.adjusters import Adjuster
from t3a.engine.observer import Observation
from t3a.store.records import ModelRecord, Subject

TOP = 5  # classes whose probabilities the store keeps


class Verdict(NamedTuple):
    fields: dict[str, Any]  # of the frame's row
    probabilities: dict[str, float]  # by label, the model's classes first


def verdict(
    seen: Observation, logits: list[np.ndarray], plain: np.ndarray | None, adjuster: Adjuster, model: ModelRecord
) -> Verdict:
    """`logits` has the adjuster's (classes,) for each look. The first labels the frame, and `plain` is the head's."""
    # A detector's animal stays one. Doubt of that shows as a low confidence in every species.
    allowed = model.animal_classes if seen.detections and model.animal_classes else range(len(model.classes))
    odds = [adjuster.probabilities(one).tolist() for one in logits]
    ranks = [sorted(allowed, key=one.tolist().__getitem__, reverse=True)[:TOP] for one in logits]
    tops = [tuple((model.classes[k], round(p[k], 4)) for k in rank) for p, rank in zip(odds, ranks, strict=True)]
    subjects = None
    if seen.detections is not None:
        tops += [((model.label_of(one.role), one.score),) for one in seen.detections[len(tops) :]]
        subjects = tuple(Subject(*one, top) for one, top in zip(seen.detections, tops, strict=True))

    if plain is not None:
        probabilities = dict(zip(model.classes, odds[0], strict=True))
        label, confidence = model.classes[ranks[0][0]], odds[0][ranks[0][0]]
        scores = plain.tolist()
        plain_odds = np.exp(np.subtract(plain, max(scores), dtype=float) / model.tuning.temperatures.get("none", 1.0))
        best = max(allowed, key=scores.__getitem__)
        source_label, source_confidence = model.classes[best], float(plain_odds[best] / plain_odds.sum())
    else:
        label, confidence = source_label, source_confidence = tops[0][0] if tops else (model.label_of("empty"), 1.0)
        probabilities = dict.fromkeys(model.classes, 0.0) | {model.label_of("empty"): 1 - confidence, label: confidence}
    if subjects is None:
        empty = min(sum(probabilities[name] for name, role in model.roles.items() if role == "empty"), 1.0)
    else:
        empty = 1 - max((one.score for one in subjects), default=0.0)
    fields = {
        "model_label": label,
        "model_confidence": confidence,
        "source_label": source_label,
        "source_confidence": source_confidence,
        "top": tops[0] if tops else ((label, confidence),),
        "empty_probability": float(empty),
        "box": seen.looks[0].box if seen.looks else None,
        "subjects": subjects,
    }
    return Verdict(fields, probabilities)
