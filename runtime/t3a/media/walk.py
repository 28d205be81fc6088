"""Finds the stills and clips beneath a folder, in the order of their folder and file numbers."""

import logging
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from t3a.data.walk import is_system_name
from t3a.media import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({".avi", ".mp4", ".m4v", ".mov", ".mkv", ".asf"})
SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key under which IMG_9 comes before IMG_10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def media_files(root: Path) -> Iterator[str]:
    """Yield paths relative to `root`, with forward slashes.

    Each real folder is entered once, so links cannot loop. Linked folders come last, so that a folder which is also
    there under its own name keeps that name.
    """
    waiting, entered = deque([""]), set()
    while waiting:
        prefix = waiting.popleft()
        try:
            if (real := (root / prefix).resolve()) in entered:
                continue
            entered.add(real)
            with os.scandir(root / prefix) as listing:
                entries = sorted((e for e in listing if not is_system_name(e.name)), key=lambda e: natural(e.name))
        except OSError as error:
            if not prefix:
                raise
            log.warning("passed over the folder %s: %s", root / prefix, error.strerror)
            continue
        folders = []
        for entry in entries:
            if entry.is_symlink():
                if Path(entry).is_dir():
                    if not root.resolve().is_relative_to(Path(entry).resolve()):  # a link up and out is a loop too
                        waiting.append(f"{prefix}{entry.name}/")
                elif suffix(entry.name) in SUFFIXES and (Path(entry).is_file() or not Path(entry).exists()):
                    yield prefix + entry.name  # a broken link too, to be reported
            elif entry.is_dir():
                folders.append(f"{prefix}{entry.name}/")
            elif suffix(entry.name) in SUFFIXES and entry.is_file():
                yield prefix + entry.name
        waiting.extendleft(reversed(folders))
