"""Reads zip and tar archives without extracting them: the caller decides where each file's bytes go."""

import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from t3a.base.errors import InputError
from t3a.base.progress import Progress
from t3a.media.walk import is_system_name

MOST_MEMBERS = 300_000
LARGEST_MEMBER = 256 << 20
LARGEST_TOTAL = 40 << 30

Member = tuple[str, int, Callable[[], bytes]]  # its name, its size, and a way to read it


def members(path: Path, progress: Progress) -> Iterator[tuple[list[str], Callable[[], bytes]]]:
    """Yield each plain file's path, in parts that are safe to join, and a way to read it. Links are passed over."""
    size, total = path.stat().st_size, 0
    with path.open("rb") as file:
        listed = _zipped if file.read(2) == b"PK" else _tarred
        file.seek(0)
        try:
            for count, (name, length, read) in enumerate(listed(file), 1):
                total += length
                if count > MOST_MEMBERS or length > LARGEST_MEMBER or total > LARGEST_TOTAL:
                    raise InputError(
                        f"{path} is too large to be one of these datasets: the limits are {MOST_MEMBERS:,} files, "
                        f"{LARGEST_MEMBER >> 20} MiB in one, and {LARGEST_TOTAL >> 30} GiB in all"
                    )
                parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
                if name.startswith(("/", "\\")) or not all(map(is_plain_name, parts)):
                    raise InputError(f"{path} holds {name!r}, which points outside its folder; get another copy")
                if parts and not any(map(is_system_name, parts)):
                    yield parts, partial(_checked, path, read)
                progress(f"unpacking {path.name}, in kB", file.tell() // 1000, size // 1000)
        except _DAMAGE as error:
            raise _damaged(path, error) from None


def is_plain_name(name: str) -> bool:
    return name not in ("", ".", "..") and not set(name) & set("/\\:\0")


_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


def _damaged(path: Path, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0].rstrip(":")
    return InputError(f"{path} is not a whole zip or tar archive ({cause}). Delete it, and get it again.")


def _checked(path: Path, read: Callable[[], bytes]) -> bytes:
    try:
        return read()
    except _DAMAGE as error:
        raise _damaged(path, error) from None


def _zipped(file: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if not entry.is_dir() and not stat.S_ISLNK(entry.external_attr >> 16):
                yield entry.filename, entry.file_size, partial(archive.read, entry)


def _tarred(file: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=file) as archive:
        for entry in archive:
            if entry.isfile() and (content := archive.extractfile(entry)):
                yield entry.name, entry.size, content.read
        # tarfile stops at the last member, and only the end of a compressed stream holds its checksum.
        assert archive.fileobj is not None
        archive.fileobj.read(1 << 20)
