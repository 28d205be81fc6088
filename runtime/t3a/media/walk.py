"""Finds the stills and clips beneath a folder, in the order of their folder and file numbers."""

import logging
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from t3a.media.decode import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({
    ".avi", ".tlv", ".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".asf", ".wmv", ".flv",
    ".mts", ".m2ts", ".m2t", ".ts", ".mpg", ".mpeg", ".mod", ".tod", ".vob",
})  # fmt: skip
SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
SYSTEM_NAMES = frozenset({
    "system volume information", "$recycle.bin", "recycler", "__macosx", "lost+found", "lost.dir",
    "thumbs.db", "ehthumbs.db", "desktop.ini", "network trash folder", "temporary items",
    "@eadir", "#recycle", "#snapshot", "@sharebin", "@sharesnap", "@tmp",  # Synology's
    "@recycle", "@recently-snapshot", "@__thumb", "@transcode", "network recycle bin",  # QNAP's
    "recycle bin", "trashbox", "~snapshot",  # other NAS's
    "thmbnl",  # the previews of a Sony's clips
})  # fmt: skip


def is_system_name(name: str) -> bool:
    """Whether an operating system, and no camera or user, left this file or folder."""
    return name.startswith((".", "SYNOPHOTO_", "SYNOFILE_THUMB")) or name.casefold() in SYSTEM_NAMES


def suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def is_video(name: str) -> bool:
    return suffix(name) in VIDEO_SUFFIXES


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key under which IMG_9 comes before IMG_10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def media_files(root: Path) -> Iterator[str]:
    return (path for path in walk(root) if suffix(path) in SUFFIXES)


def image_files(folder: Path) -> list[Path]:
    """List a dataset as DomainBed does: each folder's stills by plain name, then its subfolders'."""
    paths = [path.split("/") for path in walk(folder, once=False) if suffix(path) in IMAGE_SUFFIXES]
    return [folder.joinpath(*parts) for parts in sorted(paths, key=lambda parts: (parts[:-1], parts[-1]))]


def walk(root: Path, *, once: bool = True) -> Iterator[str]:
    """Yield every file's path relative to `root`, with forward slashes. Links are followed, but never up the tree.

    With `once`, a folder that has several names is entered under one. Linked folders come last, so that is its own.
    """
    waiting: deque[tuple[str, tuple[Path, ...]]] = deque([("", ())])
    entered = set()
    while waiting:
        prefix, above = waiting.popleft()
        try:
            real = (root / prefix).resolve()
            if (once and real in entered) or any(folder.is_relative_to(real) for folder in above):
                continue
            entered.add(real)
            with os.scandir(root / prefix) as listing:
                entries = sorted((e for e in listing if not is_system_name(e.name)), key=lambda e: natural(e.name))
        except OSError as error:
            if not prefix:
                raise
            log.warning("passed over the folder %s: %s", root / prefix, error.strerror)
            continue
        folders: list[tuple[str, tuple[Path, ...]]] = []
        for entry in entries:
            target = Path(entry) if entry.is_symlink() else entry
            if target.is_dir():
                (folders if target is entry else waiting).append((f"{prefix}{entry.name}/", (*above, real)))
            elif target.is_file() or not Path(entry).exists():  # a broken link too, to be reported
                yield prefix + entry.name
        waiting.extendleft(reversed(folders))
