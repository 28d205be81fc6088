"""Notices new and changed stills beneath a folder, at a cost that follows the changes and not the folder's size.

It asks for no notifications, because a network share gives none for what another machine writes.
"""

import heapq
import logging
import os
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from t3a.media.decode import IMAGE_SUFFIXES
from t3a.media.walk import is_system_name, natural, suffix

log = logging.getLogger(__name__)

# Writing over a file leaves its folder's time alone, so files are looked at too.
LATEST = 100  # those that changed last, at every look
IN_TURN = 500  # of all the others
STEADY_SECONDS = 1.0  # for which a file must be unchanged
REST = 10  # times as long as listing took, so that a huge folder cannot keep a core busy
COARSE_SECONDS = 2.0  # FAT's clock: for this long, a folder may change again and keep its time


@dataclass(slots=True)
class Upload:
    signature: tuple[int, int, int]  # the size, and when it was last written and changed
    since: float
    rewritten: bool  # since it was first seen
    done: bool = False


@dataclass(slots=True)
class _Folder:
    real: str  # its path without links
    times: tuple[int, int] | None = None  # when it was last written and changed
    since: float = 0.0  # when those were first seen
    trusted: bool = False  # whether any change after its listing must show in them
    entries: set[tuple[str, int]] = field(default_factory=set)  # names, with their inodes
    folders: dict[str, str | None] = field(default_factory=dict)  # by name; for a link, where it leads


class Uploads:
    """`files` has the stills that `media.walk` would find, by their relative paths."""

    def __init__(self, root: Path) -> None:
        self.files: dict[str, Upload] = {}
        self._next_listing = 0.0
        self._root = os.path.join(root, "")  # noqa: PTH118
        self._folders: dict[str, _Folder] = {}  # by relative path, with its closing slash
        self._unfinished: set[str] = set()
        self._latest: list[str] = []
        self._turn: deque[str] = deque()
        self._passed_over: set[str] = set()

    def look(self) -> list[str]:
        """Return, in the order of their names, those that are not `done` and have stayed as they are for a while.

        Raises OSError if the root cannot be listed.
        """
        if time.monotonic() >= self._next_listing:
            began, anew = time.thread_time(), not self._turn
            self._list_changed(anew)
            if anew:  # with each round all is listed, for file systems that keep no times for folders
                self._turn.extend(self.files)
            self._next_listing = time.monotonic() + REST * (time.thread_time() - began)
        turn = [self._turn.popleft() for _ in range(min(IN_TURN, len(self._turn)))]
        steady, changed = [], []
        for name in {*self._unfinished, *self._latest, *filter(self.files.__contains__, turn)}:
            try:
                status, before = os.stat(self._root + name), self.files.get(name)  # noqa: PTH116
            except OSError:  # renamed or removed since it was listed
                self._forget(name)
                continue
            signature = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if before is None or before.signature != signature:
                self.files[name] = Upload(signature, time.monotonic(), before is not None)
                changed.append(name)
            elif not before.done:
                steady.append(name)
        self._unfinished = {*steady, *changed}
        latest = {name for name in chain(self._latest, changed) if name in self.files}
        self._latest = heapq.nlargest(LATEST, latest, key=lambda name: self.files[name].signature[2])
        until = time.monotonic() - STEADY_SECONDS
        return sorted((name for name in steady if self.files[name].since <= until), key=_place)

    def _list_changed(self, anew: bool) -> None:
        waiting, entered, reached = deque([("", os.path.realpath(self._root))]), set(), set()
        while waiting:
            prefix, real = waiting.popleft()
            if real in entered:
                continue
            folder = self._folders.setdefault(prefix, _Folder(real))
            try:
                status = os.stat(self._root + prefix)  # noqa: PTH116
                if (times := (status.st_mtime_ns, status.st_ctime_ns)) != folder.times or real != folder.real:
                    folder.real, folder.times, folder.since, folder.trusted = real, times, time.monotonic(), False
                if anew or not folder.trusted:
                    self._list(prefix, folder, anew)
            except OSError as error:
                if not prefix:
                    raise
                if prefix not in self._passed_over:
                    log.warning("passed over the folder %s: %s", self._root + prefix, error.strerror)
                self._passed_over.add(prefix)
                continue
            entered.add(real)
            reached.add(prefix)
            for name, link in folder.folders.items():
                if link:  # last, so that a folder with several names goes by its own
                    waiting.append((f"{prefix}{name}/", link))
                else:
                    waiting.appendleft((f"{prefix}{name}/", real + os.sep + name))
        for prefix in self._folders.keys() - reached:
            for name, _ in self._folders.pop(prefix).entries:
                self._forget(prefix + name)

    def _list(self, prefix: str, folder: _Folder, anew: bool) -> None:
        """Only new entries are examined: and, when it is listed `anew`, those that were of no use before."""
        trusted = time.monotonic() - folder.since > COARSE_SECONDS
        with os.scandir(self._root + prefix) as listing:  # on Windows, an inode costs a call
            found = {(entry.name, os.name != "nt" and entry.inode()): entry for entry in listing}
        new = [
            entry
            for key, entry in found.items()
            if key not in folder.entries or (anew and prefix + key[0] not in self.files)
        ]
        gone = {name for name, _ in folder.entries.difference(found)}
        for name in gone:
            folder.folders.pop(name, None)
        for name in gone.difference(entry.name for entry in new):
            self._forget(prefix + name)
        for entry in (entry for entry in new if not is_system_name(entry.name)):
            target = Path(entry) if entry.is_symlink() else entry
            if not target.is_dir():
                if suffix(entry.name) in IMAGE_SUFFIXES and target.is_file():
                    self._unfinished.add(prefix + entry.name)
                continue
            self._forget(prefix + entry.name)
            if target is entry:
                folder.folders[entry.name] = None
            else:
                link = os.path.realpath(entry)
                if not any(Path(above).is_relative_to(link) for above in (folder.real, self._root)):
                    folder.folders[entry.name] = link
        folder.entries, folder.trusted = set(found), trusted

    def _forget(self, name: str) -> None:
        self.files.pop(name, None)
        self._unfinished.discard(name)


def _place(name: str) -> tuple[list[object], object]:
    *folders, own = map(natural, name.split("/"))
    return list(folders), own
