"""What a teacher made of each picture, kept on disk so that it looks at none twice."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from t3a.base.cores import ordered_map, usable_cores
from t3a.base.errors import FrameError
from t3a.base.progress import Progress
from t3a.media import Picture, prepare
from t3a_training.run_folder import read_tensors, write_tensors

log = logging.getLogger(__name__)

BATCH = 8
CHUNK = 64  # pictures that are saved together: the most that a kill loses


def cached(
    paths: Sequence[Path],
    size: tuple[int, int],
    work: Callable[[dict[Path, Picture]], torch.Tensor],
    folder: Path,
    stage: str,
    progress: Progress,
    *,
    about: Callable[[Path], object] = lambda path: None,
) -> dict[Path, torch.Tensor]:
    """Return the row that `work` gives each readable picture. A row is made anew if its file or `about` it changes."""
    folder.mkdir(parents=True, exist_ok=True)
    known = {key: row for chunk in folder.glob("*.safetensors") for key, row in read_tensors(chunk)[0].items()}
    keys = {path: _key(path, about(path)) for path in paths}
    due = [path for path, key in keys.items() if key not in known]

    def read(start: int) -> dict[Path, Picture]:
        pictures = {}
        for path in due[start : start + BATCH]:
            try:
                pictures[path] = prepare(path, size)
            except (FrameError, OSError) as error:
                log.warning("skipped %s: %s", path, error)
        return pictures

    fresh: dict[str, torch.Tensor] = {}
    for count, pictures in enumerate(ordered_map(read, range(0, len(due), BATCH), min(usable_cores(), 4)), 1):
        if pictures:
            fresh.update(zip(map(keys.__getitem__, pictures), work(pictures), strict=True))
        left = max(len(due) - count * BATCH, 0)
        if fresh and (len(fresh) >= CHUNK or not left):
            write_tensors(folder / f"{next(iter(fresh))}.safetensors", fresh)
            known, fresh = known | fresh, {}
        progress(stage, len(keys) - left, len(keys))
    return {path: known[key] for path, key in keys.items() if key in known}


def _key(path: Path, about: object) -> str:
    """Stays the same when the cards are copied elsewhere, although every camera has an IMG_0001.JPG."""
    try:
        with path.open("rb") as file:
            return digest((path.stat().st_size, file.read(1 << 17), about))
    except OSError:
        return ""


def digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
