"""Which of a camera's frames may show a person."""

import logging

from t3a.store import Results, summaries, visits

log = logging.getLogger(__name__)


def private_frames(results: Results, camera: str) -> set[int]:
    """Return the `seq` of each."""
    private = (visit for visit in visits.after(results, camera) if visits.may_show_person(results, visit))
    return {frame.seq for visit in private for frame in visits.frames_of(results, visit)}


def warn_if_blind(results: Results) -> bool:
    """Return whether people may have gone unseen, for want of a class or a detector."""
    model = results.model
    blind = not any(map(model.may_be_person, model.classes)) and summaries.has_frames(results, detected=False)
    if blind:
        log.warning("the model has no class for people, so only those that a reviewer marked can be left out")
    return blind
