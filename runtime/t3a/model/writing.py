"""Writes a model folder whole or not at all, and replaces nothing but another model folder."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from t3a.base.atomic import replacing_folder
from t3a.base.errors import InputError
from t3a.model.folder import checksum
from t3a.model.manifest import FORMAT, MANIFEST, Manifest

_FILE_BROWSER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def check_replaceable(folder: Path) -> None:
    """Raise unless `folder` is new, empty, or a model folder with nothing else in it."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new folder for the model.")
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        own = {MANIFEST, *content["checksums"]} if content["format"] == FORMAT else set()
    except (OSError, ValueError, TypeError, KeyError):
        own = set()
    others = sorted({path.name for path in folder.iterdir()} - own - _FILE_BROWSER_LITTER)
    if others:
        raise InputError(
            f"{folder} holds files that are not part of a model, such as {others[0]}, so it is left as it is. "
            "Name a new or empty folder."
        )


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `folder` if the block ends without an error."""
    check_replaceable(folder)
    folder = folder.resolve()
    if folder == Path.cwd().resolve():
        raise InputError(f"{folder} is the current folder, which cannot be replaced. Name a new folder inside it.")
    with replacing_folder(folder, overwrite=True) as draft:
        yield draft
        check_replaceable(folder)  # minutes may have passed


def seal(draft: Path, manifest: Manifest, archives: Mapping[str, Mapping[str, Any]]) -> None:
    """Add the `.npz` archives to a draft that holds the graphs, then the manifest with every file's checksum."""
    for name, arrays in archives.items():
        np.savez(draft / name, **arrays)
    checksums = {path.name: checksum(path) for path in sorted(draft.iterdir())}
    (draft / MANIFEST).write_text(replace(manifest, checksums=checksums).to_json(), encoding="utf-8")
