"""Finds the stills and clips beneath a folder, in the order of their folder and file numbers."""

import logging
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from t3a.media.decode import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

Found = TypeVar("Found")

VIDEO_SUFFIXES = frozenset({
    ".avi", ".tlv", ".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".asf", ".wmv", ".flv",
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


def media_files(root: Path) -> Iterator[str]:
    return (path for path in walk(root) if suffix(path) in SUFFIXES)


def image_files(folder: Path) -> list[Path]:
    """List a dataset as DomainBed does: each folder's stills by plain name, then its subfolders'."""
    paths = [path.split("/") for path in walk(folder, once=False) if suffix(path) in IMAGE_SUFFIXES]
    return [folder.joinpath(*parts) for parts in sorted(paths, key=lambda parts: (parts[:-1], parts[-1]))]


def walk(root: Path, *, once: bool = True) -> Iterator[str]:
    """Yield every file's path relative to `root`, with forward slashes."""

    def paths(folder: str, files: Iterator[os.DirEntry[str]]) -> list[str]:
        return [folder + name for name in sorted((e.name for e in files if not is_system_name(e.name)), key=natural)]

    return (path for found in folders(root, paths, once=once) for path in found)


def folders(
    root: Path, read: Callable[[str, Iterator[os.DirEntry[str]]], Found], *, once: bool = True
) -> Iterator[Found]:
    """Yield what `read` makes of each folder's relative path and all its files, which come in no order.

    Links are followed, but never up the tree. With `once`, a folder that has several names is entered under one.
    Linked folders come last, so that is its own.
    """
    waiting: deque[tuple[str, Path | None, tuple[Path, ...]]] = deque([("", None, ())])
    entered = set()
    while waiting:
        prefix, real, above = waiting.popleft()
        below: list[tuple[str, bool]] = []
        try:
            real = real or (root / prefix).resolve()
            if (once and real in entered) or any(folder.parts[: len(real.parts)] == real.parts for folder in above):
                continue
            entered.add(real)
            with _entries(real) as entries:
                found = read(prefix, _files(real, entries, below))
        except OSError as error:
            if not prefix:
                raise
            log.warning("passed over the folder %s: %s", root / prefix, error.strerror)
            continue
        yield found
        below.sort(key=lambda one: natural(one[0]))
        above = (*above, real)
        waiting.extend((f"{prefix}{name}/", None, above) for name, linked in below if linked)
        waiting.extendleft((f"{prefix}{name}/", real / name, above) for name, linked in reversed(below) if not linked)


@contextmanager
def _entries(folder: Path) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor, an entry's `stat` does not go down the whole path again."""
    place = os.open(folder, os.O_RDONLY | os.O_DIRECTORY) if os.scandir in os.supports_fd else None
    try:
        with os.scandir(folder if place is None else place) as entries:
            yield entries
    finally:
        if place is not None:
            os.close(place)


def _files(
    folder: Path, entries: Iterator[os.DirEntry[str]], below: list[tuple[str, bool]]
) -> Iterator[os.DirEntry[str]]:
    """Yield the files, and put each folder's name in `below`, with whether it is a link."""
    for entry in entries:
        try:
            if entry.is_file():
                yield entry
            elif entry.is_dir():
                if not is_system_name(entry.name):
                    below.append((entry.name, entry.is_symlink() or _is_junction(entry)))
            elif not (folder / entry.name).exists():  # a broken link too, to be reported
                yield entry
        except OSError:  # as is one that leads round in a circle
            yield entry


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """Windows' other kind of link."""
    return bool(getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0)) if os.name == "nt" else False
