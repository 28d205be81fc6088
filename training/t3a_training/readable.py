"""Finds the labelled images that do not decode."""

import logging
from collections.abc import Sequence

from t3a.base.cores import ordered_map, usable_cores
from t3a.base.errors import FrameError
from t3a.base.progress import Progress
from t3a.data.samples import Sample
from t3a.media import prepare

log = logging.getLogger(__name__)


def find_unreadable(samples: Sequence[Sample], progress: Progress) -> list[int]:
    """Name each image that does not decode, and return their positions."""

    def fault(sample: Sample) -> str | None:
        try:
            prepare(sample.path, (8, 8))  # a JPEG is decoded at an eighth of its size
        except (FrameError, OSError) as error:
            return getattr(error, "strerror", None) or str(error)
        return None

    unreadable = []
    for position, reason in enumerate(ordered_map(fault, samples, usable_cores())):
        if reason:
            log.warning("skipped %s: %s", samples[position].path, reason)
            unreadable.append(position)
        progress("checking images", position + 1, len(samples))
    return unreadable
