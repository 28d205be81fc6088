"""Paths for copies, built from labels and names that may hold anything."""

import os
import re
import shutil
from pathlib import Path

from t3a.base.atomic import replacing
from t3a.base.errors import InputError
from t3a.domain.records import FileRecord, stable_id
from t3a.media.paths import on_disk
from t3a.store import Results

UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
LONGEST = 180  # bytes, which leaves room for the marks of a twin and of a draft


def safe_name(name: str) -> str:
    """One step of a path that every system takes. A name that had to change is marked, so two never become one."""
    safe = UNSAFE.sub("_", name)
    safe = f"_{safe}" if DEVICES.match(safe) else safe
    if safe == name and 0 < len(name.encode()) <= LONGEST:
        return name
    stem, suffix = os.path.splitext(safe) if re.search(r"\.\w{1,4}$", safe) else (safe, "")  # noqa: PTH122
    return f"{stem.encode()[: LONGEST - 30].decode(errors='ignore')}~{stable_id(name)[1:5]}{suffix}"


def beneath_camera(file: FileRecord) -> Path:
    """The file's path, beneath its camera's name unless it begins with that."""
    path = file.path if file.path.startswith(f"{file.camera}/") else f"{file.camera}/{file.path}"
    return Path(*map(safe_name, path.split("/")))


def check_folder(folder: Path, results: Results) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; expected a folder to write into")
    for root in results.roots().values():
        if folder.resolve().is_relative_to(on_disk(root)):
            raise InputError(f"{folder} is inside the source {root}, which is never written to. Choose another folder.")


def copy(original: Path, path: Path) -> None:
    """Keep the time of last change, which for some cameras is the only record of the capture."""
    status = original.stat()
    with replacing(path) as draft:
        shutil.copyfile(original, draft)
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
