"""Which of a camera's frames may show a person."""

import logging

from t3a.base.names import mentions_person
from t3a.store import Results, summaries, visits

log = logging.getLogger(__name__)


def private_frames(results: Results, camera: str) -> set[int]:
    """Return the `seq` of each."""
    private = (visit for visit in visits.after(results, camera) if visits.is_private(results, visit))
    return {frame.seq for visit in private for frame in visits.frames_of(results, visit)}


def warn_if_blind(results: Results) -> bool:
    """Return whether people may have gone unseen, for want of a class or a detector."""
    model = results.model
    sees = any(model.role_of(label) == "person" or mentions_person(label) for label in model.classes)
    blind = not sees and summaries.has_frames(results, detected=False)
    if blind:
        log.warning("the model has no class for people, so only those that a reviewer marked can be left out")
    return blind
