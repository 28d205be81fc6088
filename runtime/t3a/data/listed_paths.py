"""Finds the images that a CSV or JSON file lists, which may have been written on another machine."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from t3a.base.errors import InputError

ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
PROBES = 50


def forward(path: str) -> str:
    """The path with forward slashes."""
    return path.replace("\\", "/")


def start_of(source: Path, root: Path | None) -> Path:
    base = (root or source.parent).absolute()
    if not base.is_dir():
        raise InputError(f"--image-root {base} is not a folder. Give the folder where the paths in {source} start.")
    return base


def locate(names: Sequence[str], source: Path, root: Path | None) -> list[Path]:
    """Make each name an absolute path. That single files are missing is left to whoever opens them."""
    base = start_of(source, root)
    names = [forward(name) for name in names]
    moved = _old_root([name for name in names if ABSOLUTE.match(name)], base) if root else ""
    paths = [_as_stored(base, name.removeprefix(moved)) for name in names]
    if paths and not any(map(_is_file, paths)):
        raise InputError(
            f"none of the images that {source} lists exists: {names[0]!r} was looked for at {paths[0]}. "
            "Give the folder where its paths start with --image-root."
        )
    return paths


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  # unlike Path.is_file, it takes a name that is too long for a no


def _old_root(names: list[str], base: Path) -> str:
    """The folder that `base` stands for in absolute paths. It is one for all, since file names repeat across cards."""
    probes = names[:: len(names) // PROBES + 1]
    if not names or any(_is_file(base / name) for name in probes):
        return ""
    first, last = min(names), max(names)
    roots = [first[: at + 1] for at, letter in enumerate(first) if letter == "/" and last.startswith(first[: at + 1])]
    hits = {root: sum(_is_file(base / name.removeprefix(root)) for name in probes) for root in roots}
    return max(hits, key=hits.__getitem__) if any(hits.values()) else ""


def _as_stored(base: Path, name: str) -> Path:
    """macOS and spreadsheets disagree on whether an accent is a character of its own."""
    spellings = () if name.isascii() else (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return base / next((spelling for spelling in spellings if _is_file(base / spelling)), name)
