"""What a camera says of one observation: the adjuster's word on each look, put together with a detector's."""

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from t3a.adjusters import Adjuster
from t3a.adjusters.familiarity import doubted
from t3a.domain.records import UNKNOWN, ModelRecord, Subject
from t3a.engine.observer import Observation
from t3a.media.box import Species

TOP = 5  # classes whose probabilities the store keeps
TRUST = 0.8  # in another tool's score for one of our classes, so that the model still decides where the tool wavers


class Verdict(NamedTuple):
    fields: dict[str, Any]  # of the frame's row
    probabilities: dict[str, float]  # by label, the model's classes first


def verdict(
    seen: Observation,
    logits: list[np.ndarray],
    plain: np.ndarray | None,
    adjuster: Adjuster,
    model: ModelRecord,
    unfamiliar: bool,
) -> Verdict:
    """`logits` has the adjuster's (classes,) for each look. The first labels the frame, and `plain` is the head's."""
    # A detector's animal stays one. Doubt of that shows as a low confidence in every species.
    barred = model.roles if seen.detections and model.animal_classes else {}
    told = [one.species for one in seen.detections or ()] or [()]
    claimed = doubted if unfamiliar else np.asarray
    odds = [_weighed(claimed(adjuster.probabilities(one)), its, model) for one, its in zip(logits, told, strict=False)]
    tops = [
        tuple((name, round(p[name], 4)) for name in _likeliest(p, one, barred))
        for p, one in zip(odds, logits, strict=True)
    ]
    subjects = None
    if seen.detections is not None:
        tops += [((model.label_of(one.role), one.score),) for one in seen.detections[len(tops) :]]
        subjects = tuple(Subject(*one[:3], top, one.species) for one, top in zip(seen.detections, tops, strict=True))

    if plain is not None:
        probabilities, label = odds[0], tops[0][0][0]
        raised = np.exp(np.subtract(plain, plain.max(), dtype=float) / model.tuning.temperatures.get("none", 1.0))
        plain_odds = _weighed(claimed(raised / raised.sum()), told[0], model)
        source_label = _likeliest(plain_odds, plain, barred)[0]
        confidence, source_confidence = probabilities[label], plain_odds[source_label]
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


def is_uncertain(label: str, confidence: float, given: float | None, adjuster: Adjuster, model: ModelRecord) -> bool:
    """A threshold that was `given` takes the place of the model's own."""
    if given is not None:
        return confidence < given
    return label == UNKNOWN or confidence < model.tuning.min_confidences.get(adjuster.name, 0.0)


def is_of_no_class(seen: Observation, model: ModelRecord) -> bool:
    """Whether another tool is sure enough of a species that the model lacks for that to be the frame's label."""
    told = seen.detections[0].species if seen.detections else ()
    return any(one.score > 0.5 and one.among(model.classes) not in model.classes for one in told)


def _weighed(own: np.ndarray, told: tuple[Species, ...], model: ModelRecord) -> dict[str, float]:
    """Another tool's species take their share, and the model's `own` (classes,) probabilities divide what is left.

    A species that the model lacks keeps its whole score, since the model can say nothing of it.
    """
    names = [one.among(model.classes) for one in told]
    shares = [one.score * (TRUST if name in model.classes else 1) for name, one in zip(names, told, strict=True)]
    odds = dict(zip(model.classes, (own * max(1 - sum(shares), 0)).tolist(), strict=True))
    for name, share in zip(names, shares, strict=True):
        odds[name] = odds.get(name, 0.0) + share
    return odds


def _likeliest(odds: dict[str, float], logits: np.ndarray, barred: Container[str]) -> list[str]:
    """The logits order the probabilities that are too small to differ."""
    ties = dict(zip(odds, logits.tolist(), strict=False))
    ranked = sorted(odds, key=lambda name: (odds[name], ties.get(name, 0.0)), reverse=True)
    return [name for name in ranked if name not in barred][:TOP]
