"""Paths as a results folder keeps them, and the way back from those to the disk."""

import os
import re
from contextlib import suppress
from pathlib import Path

SPELLED = re.compile(rb"\\x([89a-f][0-9a-f])")


def storable(name: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8, which neither SQLite nor a CSV can hold."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


def on_disk(root: str, path: str = "") -> Path:
    """Undo `storable`, except for a file or folder whose name really is spelled that way."""
    place = Path(root, path)
    if "\\x" not in str(place) and str(place).isascii():
        return place
    parts, place = place.parts, Path()
    for part in parts:
        with suppress(UnicodeError):
            if os.path.lexists(place / part):
                place /= part
                continue
        with suppress(UnicodeError):  # bytes from another system, which this one has no name for
            part = os.fsdecode(SPELLED.sub(lambda found: bytes.fromhex(found[1].decode()), part.encode()))
        place /= part
    return place


def volume_of(folder: Path) -> str:
    """Name the place at which the folder's card, share or disk is mounted."""
    return storable(str(next((place for place in (folder, *folder.parents) if os.path.ismount(place)), folder.anchor)))


def is_mounted(volume: str) -> bool:
    place = on_disk(volume)
    return os.path.ismount(place) and os.path.isdir(place)  # noqa: PTH112  # a dead share is a no, and not an error


def has_files(folder: Path) -> bool:
    """A mount point stays behind its card, empty."""
    with suppress(OSError), os.scandir(folder) as listing:
        return any(listing)
    return False
