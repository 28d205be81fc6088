"""A camera's URL, with `${NAME}` filled in from the environment and its password kept out of sight."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")
# The credentials end at the last @, so that a password may hold any character.
URL = re.compile(r"(?P<scheme>\w+)://(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?(?P<rest>[^@]*|[^:]*)", re.DOTALL)
SCHEMES = ("rtsp", "rtsps", "http", "https")
MAX_CREDENTIALS = 127  # FFmpeg's RTSP client cuts off the rest


def expand(text: str, *, typed: Callable[[str], str] = str, value: Callable[[str, str], str] | None = None) -> str:
    """Replace each `${NAME}`; `$${NAME}` stays as `${NAME}`. Raises ValueError for one that is not set.

    `typed` changes the text between them, and `value` changes a variable's value, given the text before it.
    """
    expanded, position = "", 0
    for found in VARIABLE.finditer(text):
        expanded += typed(text[position : found.start()])
        position = found.end()
        if found[1]:
            expanded += found[0][1:]
        elif found[2] not in os.environ:
            raise ValueError(f"the environment variable {found[2]} is not set; set it where t3a watch is started")
        else:
            expanded += value(expanded, os.environ[found[2]]) if value else os.environ[found[2]]
    return expanded + typed(text[position:])


@dataclass(frozen=True)
class Address:
    """Only `shown` may be logged: cameras also take passwords in the path and in the query."""

    scheme: str
    shown: str  # the scheme, host and port
    url: str = field(repr=False)

    @property
    def encrypted(self) -> bool:
        return self.scheme in ("rtsps", "https")

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Raises ValueError, whose message never quotes the text."""
        text, fill = text.strip(), expand
        if VARIABLE.match(text):  # the variable holds a URL, or the start of one, and not a bare password
            text, fill = expand(text).strip(), _as_typed
        found = URL.fullmatch(text)
        if not found or found["scheme"].lower() not in SCHEMES:
            raise ValueError(
                f"expected a URL that starts with {', '.join(f'{scheme}://' for scheme in SCHEMES)}. For a video "
                "file, a drop folder or a local camera, use the key file, folder or webcam instead"
            )
        scheme, credentials = found["scheme"].lower(), ""
        if re.match(r"\d{1,5}/", found["password"] or "") and "." in found["user"]:  # a host and port, more likely
            raise ValueError("it is not clear where its password ends. If the @ is part of the path, write it as %40")
        if found["user"] is not None:
            user, password = (fill(part or "", typed=unquote) for part in found.group("user", "password"))
            credentials = quote(user if found["password"] is None else f"{user}:{password}", safe=":") + "@"
            if scheme.startswith("rtsp") and len(credentials) - 1 > MAX_CREDENTIALS:
                raise ValueError(f"the user and password are above {MAX_CREDENTIALS} characters; use shorter ones")
        rest = fill(found["rest"], value=lambda before, value: quote(value, safe="") if before[-1:] == "=" else value)
        try:
            parts = urlsplit(f"//{rest}")
            valid = parts.hostname and parts.port != 0 and "@" not in parts.netloc and rest.isprintable()
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(f"its host or port is not valid; expected {scheme}://USER:PASSWORD@HOST:PORT/PATH")
        return cls(scheme, f"{scheme}://{parts.netloc}", f"{scheme}://{credentials}{rest.replace('#', '%23')}")


def _as_typed(text: str, *, typed: Callable[[str], str] = str, value: Callable[[str, str], str] | None = None) -> str:
    return typed(text)
