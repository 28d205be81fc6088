"""Which camera a file belongs to, from its path."""

import re
from collections.abc import Callable
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import checked_name

NUMBERED = re.compile(r"[1-9][0-9]{2}[A-Z_][A-Z0-9_]{4}")  # 100RECNX, 101EK113, 100_BTCF
FIELD = re.compile(r"\{\w+\}")
TOP = ""  # stands for the camera of the files directly in the source, until it is named

Naming = Callable[[str], str | None]
"""From the relative path of a file, or of its folder with a last slash, to its camera's name, or TOP.

None where a pattern does not match it.
"""


def naming(camera: str | None, root: Path) -> Naming:
    """`camera` is one name for everything, a pattern such as `{site}/*/{camera}`, or None for one to a subfolder."""
    if camera is None:
        return (lambda path: TOP) if is_dcim(root.name) else _by_subfolder
    if "{" in camera or "}" in camera:
        return _by_pattern(camera)
    checked_name("camera", camera)
    return lambda path: camera


def top_name(root: Path) -> str:
    """Name the top camera after the source or, inside a card's own folders, after the card."""
    names = [name for name in root.parts[1:] if not is_dcim(name) and not NUMBERED.fullmatch(name)]
    return names[-1] if names else "camera"


def is_dcim(name: str) -> bool:
    return name.upper() == "DCIM"


def _by_subfolder(path: str) -> str:
    folder, nested, _ = path.partition("/")
    return folder if nested and not is_dcim(folder) and not NUMBERED.fullmatch(folder) else TOP


def _by_pattern(pattern: str) -> Naming:
    levels = pattern.replace("\\", "/").strip("/").split("/")
    if not FIELD.search(pattern) or re.search(r"[{}]", FIELD.sub("", pattern)) or "**" in pattern:
        raise InputError(
            f"the camera pattern is {pattern!r}; expected one part for each level of folders, with {{name}} for those "
            "that name the camera and * for any other, such as '{site}/*/{camera}'"
        )
    expression = "".join(
        "([^/]+?)" if FIELD.fullmatch(piece) else "[^/]*" if piece == "*" else re.escape(piece)
        for piece in re.split(r"(\{\w+\}|\*)", "/".join(levels) + "/")
    )
    compiled = re.compile(expression, re.IGNORECASE)
    return lambda path: "/".join(found.groups()) if (found := compiled.match(path)) else None
