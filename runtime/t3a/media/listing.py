"""A folder's stills and clips, with what the file system tells of each without its being opened."""

import hashlib
import os
import struct
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, compress
from pathlib import PurePosixPath
from typing import NamedTuple, Protocol

import numpy as np

from t3a.media.paths import storable
from t3a.media.walk import HIDDEN, SUFFIXES, is_system_name, natural, suffix

STATE = struct.Struct("2q")
UNKNOWN = STATE.pack(0, 0)
USUAL = (".JPG/", ".jpg/", ".MP4/", ".mp4/", ".AVI/", ".avi/")  # how most names end, among joined ones
COARSE = 10_000_000  # nanoseconds: the finest step of FAT and exFAT


class Entry(Protocol):
    @property
    def name(self) -> str: ...
    def stat(self) -> os.stat_result: ...


class Listed(NamedTuple):
    name: str  # relative to the source
    changed: int  # its ctime, in nanoseconds
    mark: int  # its size and its time of modification, in one number

    def has(self, size: int, modified: int, changed: int | None) -> bool:
        return self.changed == changed and self.mark == size ^ modified

    @property
    def telling(self) -> bool:
        """Whether no change to the file can leave its size and both its times as they are.

        On a card, a camera with a dead clock may have set the times. On Windows, ctime is when a file was created.
        """
        return sys.platform != "win32" and self.changed % COARSE != 0


@dataclass(frozen=True, slots=True)
class Listing:
    """In the file system's own order, and packed into about 30 bytes a file."""

    folder: str  # relative to the source, and ending in a slash unless it is empty
    names: str  # joined by slashes
    states: np.ndarray  # int64 (files, 2): as in `Listed`
    others: Counter[str]  # the files that are neither stills nor clips, by suffix

    @classmethod
    def of(cls, folder: str, entries: Iterable[Entry], hidden: tuple[str, ...] = HIDDEN) -> "Listing":
        """The loop is nearly all that a known file costs a run, so names are judged after it, together."""
        names, packed, others, pack = [], bytearray(), Counter[str](), STATE.pack
        for entry in entries:
            names.append(entry.name)
            try:
                status = entry.stat()
                packed += pack(status.st_ctime_ns, status.st_size ^ status.st_mtime_ns)
            except (OSError, struct.error):  # reading it will tell what is wrong, unless it is only a wild date
                packed += UNKNOWN
        text, states = "/".join(names), np.frombuffer(bytes(packed), np.int64).reshape(-1, 2)
        whole = f"/{text}/"
        if len(names) not in accumulate(map(whole.count, USUAL)) or any(f"/{start}" in whole for start in hidden):
            kept = [suffix(name) in SUFFIXES and not name.startswith(hidden) for name in names]
            left = (name for name, taken in zip(names, kept, strict=True) if not taken and not is_system_name(name))
            others.update(storable(PurePosixPath(name).suffix.lower()) for name in left)
            text, states = "/".join(compress(names, kept)), states[kept]
        return cls(folder, text, states, others)

    def __len__(self) -> int:
        return len(self.states)

    @property
    def changed(self) -> int:
        """The latest ctime."""
        return int(self.states[:, 0].max())

    def files(self, after: int | None = None) -> Iterator[Listed]:
        """Yield all, or those that have changed `after` that ctime, in the order of their names."""
        chosen = np.arange(len(self)) if after is None else np.flatnonzero(self.states[:, 0] > after)
        names = self.names.split("/")
        for at in sorted(chosen.tolist(), key=lambda at: natural(names[at])):
            yield Listed(self.folder + names[at], *self.states[at].tolist())

    def signature(self, until: int) -> str:
        """Sum up the names and states of the files that last changed no later than that ctime."""
        names, states = self.names, self.states
        if self.changed > until:
            older = states[:, 0] <= until
            names, states = "/".join(compress(names.split("/"), older.tolist())), states[older]
        return hashlib.sha256(os.fsencode(names) + states.tobytes()).hexdigest()[:32]


def paths_in(listings: Iterable[Listing]) -> list[str]:
    return [file.name for listing in listings for file in listing.files()]
