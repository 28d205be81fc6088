"""Notices a camera's folder under a new name, which would otherwise count its whole survey twice."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from t3a.media.digest import file_digest
from t3a.media.identity import fingerprint, read_start
from t3a.media.paths import storable
from t3a.media.walk import in_order
from t3a.store import Results
from t3a.store.files import Files

SAMPLED = 40  # files, spread over the folder


def known_under(results: Results, camera: str, root: Path, paths: Sequence[str]) -> str | None:
    """Return the other camera that has these pictures. One among many may be a black frame, which any can take."""
    files, contents = Files(results), set()
    if results.key(camera) and not files.has_any(camera):  # a run that was stopped has let it in
        return None
    if any(files.at(camera, storable(path)) for path in paths[:: -(-len(paths) // SAMPLED)]):
        return None
    sample, holders = in_order(paths)[:: -(-len(paths) // SAMPLED)], Counter[str]()
    for path in sample:
        with suppress(OSError):
            status, start = read_start(root / path)
            contents.add(fingerprint(status.st_size, start))
            if files.cameras_holding(file_digest(root / path, head=True)):
                contents.add(file_digest(root / path))
    for content in contents:
        holders.update(files.cameras_holding(content))
    if camera in holders:
        return None
    return next((name for name, count in holders.most_common(1) if count >= 2 or len(sample) <= 2), None)
