"""Which visits may show a person."""

from collections.abc import Iterable

from t3a.domain.records import ModelRecord
from t3a.domain.tally import Visit


def may_show_person(visit: Visit, neighbours: Iterable[Visit], model: ModelRecord) -> bool:
    """Whether a model, its plain head, a detector or a reviewer saw one there.

    `neighbours` are the visits that adjoin it within the gap. A stay may go on unrecognised in the frames that were
    called empty beside it and, without capture times, in any that are near.
    """
    labels = set(visit.mentioned)
    if not visit.dated or model.role_of(visit.label) in ("empty", "unknown"):
        labels.update(label for other in neighbours for label in other.mentioned)
    return any(map(model.may_be_person, labels))
