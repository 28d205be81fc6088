"""Finds the stills and clips beneath a folder, in the order of their folder and file numbers."""

import logging
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from t3a.media.decode import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({
    ".avi", ".tlv", ".tls", ".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".asf", ".wmv", ".flv",
    ".mts", ".m2ts", ".m2t", ".ts", ".mpg", ".mpeg", ".mod", ".tod", ".vob",
})  # fmt: skip
SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
HIDDEN = (".", "SYNOPHOTO_", "SYNOFILE_THUMB")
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
    return name.startswith(HIDDEN) or name.casefold() in SYSTEM_NAMES


def suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def is_video(name: str) -> bool:
    return suffix(name) in VIDEO_SUFFIXES


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key under which IMG_9 comes before IMG_10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def in_order(paths: Iterable[str]) -> list[str]:
    """Sort the files of each folder by their numbers. The folders keep their order."""
    by_folder = groupby(paths, lambda path: path[: path.rfind("/") + 1])
    return [
        folder + name for folder, some in by_folder for name in sorted((p[len(folder) :] for p in some), key=natural)
    ]


def media_files(root: Path) -> Iterator[str]:
    return (path for path in walk(root) if suffix(path) in SUFFIXES)


def image_files(folder: Path) -> list[Path]:
    """List a dataset as DomainBed does: each folder's stills by plain name, then its subfolders'."""
    paths = [path.split("/") for path in walk(folder, once=False) if suffix(path) in IMAGE_SUFFIXES]
    return [folder.joinpath(*parts) for parts in sorted(paths, key=lambda parts: (parts[:-1], parts[-1]))]


def walk(root: Path, *, once: bool = True) -> Iterator[str]:
    """Yield every file's path relative to `root`, with forward slashes."""
    return (folder + name for folder, names in folders(root, once=once) for name in sorted(names, key=natural))


def folders(root: Path, *, once: bool = True, unlisted: set[str] | None = None) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder's relative path, with its last slash, and the names of its files, which come in no order.

    A folder that cannot be listed is warned of, unless it is in `unlisted`, to which it is then added.
    Links are followed, but never up the tree. With `once`, a folder that has several names is entered under one.
    Linked folders come last, so that is its own.
    """
    waiting: deque[tuple[str, Path | None, tuple[Path, ...]]] = deque([("", None, ())])
    entered, unlisted = set(), set() if unlisted is None else unlisted
    while waiting:
        prefix, real, above = waiting.popleft()
        below: list[tuple[str, bool]] = []
        try:
            real = real or (root / prefix).resolve()
            if (once and real in entered) or any(folder.parts[: len(real.parts)] == real.parts for folder in above):
                continue
            entered.add(real)
            with os.scandir(real) as entries:
                names = list(_files(entries, below))
        except OSError as error:
            if not prefix:
                raise
            if prefix not in unlisted:
                log.warning("passed over the folder %s: %s", root / prefix, error.strerror)
            unlisted.add(prefix)
            continue
        yield prefix, names
        below.sort(key=lambda one: natural(one[0]))
        above = (*above, real)
        waiting.extend((f"{prefix}{name}/", None, above) for name, linked in below if linked)
        waiting.extendleft((f"{prefix}{name}/", real / name, above) for name, linked in reversed(below) if not linked)


def _files(entries: Iterator[os.DirEntry[str]], below: list[tuple[str, bool]]) -> Iterator[str]:
    """Yield the files' names, and put each folder's in `below`, with whether it is a link."""
    for entry in entries:
        if is_system_name(name := entry.name):
            continue
        try:
            if entry.is_file():
                yield name
            elif entry.is_dir():
                below.append((name, entry.is_symlink() or _is_junction(entry)))
            elif not Path(entry).exists():  # a broken link too, to be reported
                yield name
        except OSError:  # as is one that leads round in a circle
            yield name


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """Windows' other kind of link."""
    return bool(getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0)) if os.name == "nt" else False
