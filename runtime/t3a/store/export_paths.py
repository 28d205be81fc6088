"""Names for files beneath one root, as Timelapse wants them. No two files get the same name."""

import posixpath
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import fold
from t3a.data.listed_paths import forward
from t3a.domain.records import FileRecord
from t3a.media.paths import storable
from t3a.store.reader import Reader

# The latest card first: of the files that were ever at one path, its file is the one that may still be there.
FILES = """
    SELECT id, name, path, root FROM files JOIN imports ON imports.key = import JOIN cameras ON cameras.key = camera
    ORDER BY status = 'unread', import DESC, name, path
"""
ROOTS = "SELECT root FROM imports WHERE key IN (SELECT import FROM files)"
INDEX = """
    CREATE TABLE places (id TEXT PRIMARY KEY, camera, path, whole, name, backwards);
    CREATE INDEX by_name ON places (name);
"""


@dataclass(frozen=True)
class Place:
    id: str
    camera: str
    path: str  # relative to its own SOURCE
    whole: str  # absolute, with forward slashes
    name: str | None  # relative to the root; None outside it


def marked(path: str, id: str) -> str:
    """Tell a file from another of the same name, by the start of its id."""
    stem, suffix = posixpath.splitext(path)
    return f"{stem}~{id[1:9]}{suffix}"


class Places:
    """Made by `open_places`. The index is a temporary database, so memory does not grow with the files."""

    def __init__(self, results: Reader, root: Path | None, index: sqlite3.Connection) -> None:
        self._results, self._index = results, index
        self.displaced = 0  # files whose path a later card has reused
        roots = [_folder(root) for (root,) in results.rows(ROOTS)]
        self.root = _folder(storable(str(root.resolve()))) if root else _shared(roots)
        index.executescript(INDEX)
        for id, camera, path, folder in results.rows(FILES):
            whole = _folder(folder) + path
            name = whole.removeprefix(self.root) if whole.startswith(self.root) else None
            if name and not self.root:  # several drives
                name = name.replace(":", "", 1).lstrip("/")
            if index.execute("SELECT 1 FROM places WHERE name = ?", (name,)).fetchone():
                name = marked(name or "", id)
                self.displaced += 1
            index.execute("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?)", (id, camera, path, whole, name, _key(whole)))

    def find(self, file: FileRecord) -> str | None:
        return self._index.execute("SELECT name FROM places WHERE id = ?", (file.id,)).fetchone()[0]

    def name(self, file: FileRecord) -> str:
        if (name := self.find(file)) is None:
            (whole,) = self._index.execute("SELECT whole FROM places WHERE id = ?", (file.id,)).fetchone()
            raise InputError(
                f"{whole} is not beneath --relative-to {self.root}. Give a folder above it, or leave its camera out "
                "with --camera. If the files have moved, `t3a run` on their new folder records where they are."
            )
        return name

    def named(self, name: str) -> list[Place]:
        return self._select("name = ?", name)

    def ending(self, tail: str) -> list[Place]:
        """The files whose whole path ends with these folders and this name, whatever the letter case."""
        key = _key(tail)
        return self._select("backwards >= ? AND backwards < ?", key, key[:-1] + chr(ord("/") + 1))

    def _select(self, condition: str, *values: str) -> list[Place]:
        self._index.execute("CREATE INDEX IF NOT EXISTS by_ending ON places (backwards)")
        query = f"SELECT id, camera, path, whole, name FROM places WHERE {condition}"
        found = (Place(*row) for row in self._index.execute(query, values))
        return [place for place in found if self._results.row("SELECT 1 FROM frames WHERE file = ?", place.id)]


@contextmanager
def open_places(results: Reader, root: Path | None) -> Iterator[Places]:
    """Without `root`, names start at the deepest folder that holds every SOURCE."""
    with closing(sqlite3.connect("")) as index:
        yield Places(results, root, index)


def _folder(root: str) -> str:
    """As text, since the store may have been written on another system. On POSIX, a backslash spells out a byte."""
    return (root if root.startswith("/") else forward(root)).rstrip("/") + "/"


def _shared(roots: list[str]) -> str:
    shared = min(roots, default="")
    while not all(root.startswith(shared) for root in roots):
        shared = shared[: shared.rfind("/", 0, -1) + 1]
    return shared


def _key(path: str) -> str:
    return f"/{fold(path).lstrip('/')}"[::-1]
