"""Writes that leave either the old file or folder, or the whole new one.

A draft lies in a hidden folder beside its place, which its writer keeps locked. The system frees the lock when the
writer dies, so the next write beside it can clear it away. A process id would not do: containers reuse them.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_WORKPLACE = re.compile(r"\.t3a-[0-9a-f]{12}\.partial")
_LOCK, _OLD = ".t3a-lock", ".t3a-old"
_CROWDED = 1000  # a folder with more entries is searched only once, or filling it would take quadratic time
_searched: set[Path] = set()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends without an error."""
    with _workplace(path.parent) as workplace:
        yield (draft := workplace / path.name)
        _flush(draft)
        draft.replace(path)


@contextmanager
def replacing_folder(folder: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `folder` if the block ends without an error.

    Without `overwrite`, a `folder` that holds anything by then is left as it is, with an OSError.
    """
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _workplace(folder.parent) as workplace:
        (draft := workplace / folder.name).mkdir()
        yield draft
        for path in draft.rglob("*"):
            if path.is_file():
                _flush(path)
        if folder.exists() and folder.samefile(".") and not any(folder.iterdir()):
            for path in sorted(draft.iterdir(), key=Path.is_file):  # the user's shell would stay in the old folder
                path.rename(folder / path.name)
            return
        if folder.exists() and overwrite:
            (workplace / _OLD).mkdir()
            folder.rename(workplace / _OLD / folder.name)
        elif folder.exists():
            folder.rmdir()
        draft.rename(folder)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _workplace(parent: Path) -> Iterator[Path]:
    _clear_abandoned(parent)
    while True:  # until it is locked, another writer may take a new workplace for an abandoned one
        (workplace := parent / f".t3a-{os.urandom(6).hex()}.partial").mkdir()
        with _claim(workplace, own=True) as claimed:
            if claimed:
                yield workplace
                return


def _clear_abandoned(parent: Path) -> None:
    if parent in _searched:
        return
    with suppress(OSError):
        entries = list(os.scandir(parent))
        if len(entries) > _CROWDED:
            _searched.add(parent)
        for entry in entries:
            with suppress(OSError):  # perhaps another user's
                if _WORKPLACE.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
                    with _claim(Path(entry), own=False):
                        pass


@contextmanager
def _claim(workplace: Path, *, own: bool) -> Iterator[bool]:
    """Yield whether the lock was had. If so, the workplace is then removed."""
    try:
        lock = os.open(workplace / _LOCK, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
    except FileNotFoundError:
        yield False
        return
    claimed = False
    try:
        try:
            _lock(lock)
            claimed = (workplace / _LOCK).exists()
        except (BlockingIOError, PermissionError):
            pass
        except OSError:  # a disk without locks, where no draft can be known to be abandoned
            claimed = own
        yield claimed
    finally:
        try:
            if claimed:
                for old in workplace.glob(f"{_OLD}/*"):  # the writer may have ended between its two renames
                    if (workplace / old.name).exists() and not os.path.lexists(workplace.parent / old.name):
                        old.rename(workplace.parent / old.name)
                shutil.rmtree(workplace, ignore_errors=True)
        finally:
            os.close(lock)
        if claimed:  # Windows and NFS keep a file that is open
            with suppress(OSError):
                if sys.platform == "win32":
                    (workplace / _LOCK).unlink()
                workplace.rmdir()


def _lock(file: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
