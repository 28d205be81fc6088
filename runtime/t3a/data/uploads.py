"""Finds the pictures of a platform's export, which lists them by address and by the name that they were uploaded as."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from t3a.base.errors import InputError
from t3a.base.names import fold, listing
from t3a.data.listed_paths import forward, locate, start_of
from t3a.data.samples import Sample
from t3a.media.capture import capture_time
from t3a.media.walk import image_files

logger = logging.getLogger(__name__)


class Upload(NamedTuple):
    sample: Sample  # whose path is yet to be found
    address: str  # a URL, which is never fetched, or a path
    name: str
    deployment: str

    @property
    def is_path(self) -> bool:
        return bool(self.address) and "://" not in self.address


def placed(uploads: Sequence[Upload], source: Path, root: Path | None) -> list[Sample]:
    """The samples with their paths. Those whose picture cannot be told from others are skipped, with a warning."""
    listed = {at: upload.address for at, upload in enumerate(uploads) if upload.is_path}
    paths = dict(zip(listed, locate(list(listed.values()), source, root), strict=True))
    if len(paths) < len(uploads):
        base = start_of(source, root)
        pictures = _Pictures(base, uploads)
        paths |= {at: path for at, upload in enumerate(uploads) if at not in listed and (path := pictures.find(upload))}
        lost = [f"{one.deployment}/{one.name or one.address}" for at, one in enumerate(uploads) if at not in paths]
        if not paths:
            raise InputError(
                f"none of the images that {source} lists, such as {lost[0]}, was found beneath {base}. Give their "
                "folder with --image-root: as they were downloaded, or in a folder named after each deployment."
            )
        if lost:
            logger.warning(
                "%s: skipped images that are missing, or cannot be told from others of their name: %s",
                *(source.name, listing(lost, len(lost))),
            )
    return [replace(upload.sample, path=paths[at]) for at, upload in enumerate(uploads) if at in paths]


class _Pictures:
    """Every camera reuses the same names, so a name counts only with its deployment's folder or its time."""

    def __init__(self, base: Path, uploads: Sequence[Upload]) -> None:
        deployments = {fold(upload.deployment) for upload in uploads}
        self._files: dict[tuple[str, str], list[Path]] = defaultdict(list)  # by deployment, or "" outside any, and name
        for path in image_files(base):
            folders = [base.name, *path.parts[len(base.parts) : -1]]
            deployment = next((name for name in map(fold, reversed(folders)) if name in deployments), "")
            self._files[deployment, fold(path.name)].append(path)
        self._owners: dict[tuple[str, str], set[object]] = defaultdict(set)  # the listed pictures that may be there
        for upload in uploads:
            for key in _keys(upload):
                self._owners[key].add((upload.deployment, upload.address, upload.sample.time))
        self._timed: dict[tuple[str, str], dict[datetime, list[Path]]] = {}

    def find(self, upload: Upload) -> Path | None:
        for key in _keys(upload):
            found = self._files.get(key, [])
            if len(found) > 1 or len(self._owners[key]) > 1:
                found = self._by_time(key).get(upload.sample.time, []) if upload.sample.time else []
            if len(found) == 1:
                return found[0]
        return None

    def _by_time(self, key: tuple[str, str]) -> dict[datetime, list[Path]]:
        if key not in self._timed:
            self._timed[key] = defaultdict(list)
            for path in self._files.get(key, []):
                if taken := capture_time(path):
                    self._timed[key][taken[0].replace(microsecond=0)].append(path)
        return self._timed[key]


def _keys(upload: Upload) -> list[tuple[str, str]]:
    names = (PurePosixPath(forward(name)).name for name in (unquote(upload.address.partition("?")[0]), upload.name))
    return [(folder, fold(name)) for name in names if name for folder in (fold(upload.deployment), "")]
