"""Finds the images beneath a folder."""

import logging
from collections.abc import Iterator
from pathlib import Path

from t3a.media import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)

SYSTEM_NAMES = frozenset(
    {"system volume information", "$recycle.bin", "recycler", "__macosx", "@eadir", "lost+found", "lost.dir"}
)


def is_system_name(name: str) -> bool:
    """Whether an operating system, and no camera or user, left this file or folder."""
    return name.startswith(".") or name.casefold() in SYSTEM_NAMES


def image_files(folder: Path) -> Iterator[Path]:
    """Yield each folder's images by name, then its subfolders'. Links are followed, except back up the tree."""
    waiting: list[tuple[Path, frozenset[Path]]] = [(folder, frozenset())]
    while waiting:
        here, above = waiting.pop()
        real = here.resolve()
        if real in above:
            continue
        try:
            entries = sorted((path for path in here.iterdir() if not is_system_name(path.name)), key=lambda p: p.name)
        except OSError as error:
            logger.warning("Skipped the folder %s: %s", here, error.strerror)
            continue
        below = []
        for path in entries:
            if path.is_dir():
                below.append((path, above | {real}))
            elif path.suffix.lower() in IMAGE_SUFFIXES:
                yield path
        waiting += reversed(below)
