"""Notices a camera's folder under a new name, which would otherwise count its whole survey twice."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from t3a.media.digest import file_digest
from t3a.media.identity import Glance
from t3a.store import Results
from t3a.store.admin import cameras_holding

SAMPLED = 40  # files, spread over the folder


def known_under(results: Results, root: Path, paths: Sequence[str]) -> str | None:
    """Return the camera that already has these pictures. One among many may be a black frame, which any can take."""
    sample, holders = paths[:: -(-len(paths) // SAMPLED)], Counter[str]()
    contents = set()
    for path in sample:
        with suppress(OSError):
            contents.add(Glance.at(root / path).fingerprint)
            if cameras_holding(results, file_digest(root / path, head=True), start=True):
                contents.add(file_digest(root / path))
    for content in contents:
        holders.update(cameras_holding(results, content))
    return next((name for name, count in holders.most_common(1) if count >= 2 or len(sample) <= 2), None)
