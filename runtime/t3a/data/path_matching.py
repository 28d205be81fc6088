"""Pairs files with the paths that another program wrote for them, perhaps on another system and from another root.

Every card repeats the same file names, so whole folders are paired, and only where neither has an equal rival.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from t3a.base.names import fold
from t3a.data.listed_paths import forward

Folder = tuple[str, ...]  # its folded parts, the innermost first
Item = TypeVar("Item", str, Path)


def match_paths(written: Iterable[str], paths: Sequence[Path], root: Path | None, beside: Path) -> dict[Path, str]:
    """Return the written name of each path that has one. The paths are absolute, and lie beneath `root`.

    A written folder fits one of ours if either ends with the other, ours counted from `root`. The more of their names
    agree, the better; best of all is the folder that it names from `beside`, where the list itself lies.
    """
    if not paths:
        return {}
    theirs, ours = _by_folder(written), _by_folder(paths)
    above, home = len(_parts(root or Path(os.path.commonpath([path.parent for path in paths])))), _parts(beside)
    ending_with = defaultdict(list)
    for folder in theirs:
        for depth in range(len(folder) + 1):
            ending_with[folder[:depth]].append(folder)

    fits: dict[tuple[Folder, Folder], int] = {}
    for own, names in ours.items():
        tails = (own[:depth] for depth in range(len(own) + 1))
        for other in {*ending_with[own[: len(own) - above]], *(tail for tail in tails if tail in theirs)}:
            if not names.keys().isdisjoint(theirs[other]):
                agreeing = takewhile(lambda pair: pair[0] == pair[1], zip(own, other, strict=False))
                fits[own, other] = len(own) if own == other + home else len(list(agreeing))
    mutual = _unrivalled(fits, side=0) & _unrivalled(fits, side=1)
    return {
        path: theirs[other][name] for own, other in mutual for name, path in ours[own].items() if name in theirs[other]
    }


def _parts(path: str | Path) -> Folder:
    return tuple(part for part in fold(forward(str(path))).split("/")[::-1] if part not in ("", ".", ".."))


def _by_folder(paths: Iterable[Item]) -> dict[Folder, dict[str, Item]]:
    folders: dict[Folder, dict[str, Item]] = defaultdict(dict)
    for path in paths:
        if parts := _parts(path):
            folders[parts[1:]][parts[0]] = path
    return dict(folders)


def _unrivalled(fits: dict[tuple[Folder, Folder], int], side: int) -> set[tuple[Folder, Folder]]:
    """Return the pairs that fit better than any other with the same folder on this side."""
    ranked = defaultdict(list)
    for pair in sorted(fits, key=fits.__getitem__, reverse=True):
        ranked[pair[side]].append(pair)
    return {best for best, *others in ranked.values() if not others or fits[best] > fits[others[0]]}
