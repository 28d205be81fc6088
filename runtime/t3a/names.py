"""Matching the names that users type, and suggesting the one that they meant."""

import difflib
import re
import unicodedata
from collections.abc import Collection

LISTED = 12  # names beyond which a message does not list them all


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def match(name: str, known: Collection[str]) -> str | None:
    """Return the one known name that differs from `name` only in letter case, spaces, hyphens or underscores."""
    if name in known:
        return name
    alike = [other for other in known if _folded(other) == _folded(name)]
    return alike[0] if len(alike) == 1 else None


def unknown(kind: str, name: str, known: Collection[str]) -> str:
    """Word the error for a name that is not among `known`."""
    folded = {_folded(other): other for other in known}
    message = f"there is no {kind} {name!r}."
    for nearest in difflib.get_close_matches(_folded(name), folded, 1, cutoff=0.4):
        message += f" Did you mean {folded[nearest]!r}?"
    if 0 < len(known) <= LISTED:
        message += f" Expected one of: {', '.join(known)}."
    return message
