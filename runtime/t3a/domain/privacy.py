"""The one rule for which pictures are withheld: from a report, from a page, and from a message."""

import re
from collections.abc import Iterable

from t3a.base.names import mentions_person
from t3a.domain.records import ModelRecord
from t3a.domain.tally import Visit

VEHICLE = re.compile(r"(?<![a-z])(vehicle|car|truck|atv|motorcycle|motorbike|bicycle)s?(?![a-z])", re.IGNORECASE)


def is_private_label(label: str, model: ModelRecord) -> bool:
    """A person, a vehicle, or a label whose kind nobody has said. The name counts too: a class may lack its role."""
    return model.kind_of(label) in ("person", "vehicle", None) or mentions_person(label) or bool(VEHICLE.search(label))


def is_private(visit: Visit, neighbours: Iterable[Visit], model: ModelRecord) -> bool:
    """Whether a model, its plain head, a detector or a reviewer gave any of its frames such a label.

    `neighbours` are the visits that adjoin it within the gap. A stay may go on unrecognised in the frames that were
    called empty beside it and, without capture times, in any that are near.
    """
    labels = set(visit.mentioned)
    if not visit.dated or model.role_of(visit.label) in ("empty", "unknown"):
        labels.update(label for other in neighbours for label in other.mentioned)
    return any(is_private_label(label, model) for label in labels)
