"""DATA as `domain/class/image` or `class/image` folders."""

import logging
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import listing
from t3a.data.samples import Sample
from t3a.media.walk import image_files

logger = logging.getLogger(__name__)


def read_folders(folder: Path) -> list[Sample]:
    """Sorted by domain, class and name, as DomainBed does. Where most images lie decides between the two layouts."""
    top = len(folder.parts)
    found = [(path, path.parts[top:-1]) for path in image_files(folder)]
    shallow = sum(len(names) == 1 for _, names in found)
    deep = sum(len(names) > 1 for _, names in found)
    if not shallow and not deep:
        holds = "has images, but no folder for each class" if found else "holds no images"
        tables = sorted(path.name for path in folder.iterdir() if path.suffix.lower() in (".csv", ".json"))
        fix = f" If {tables[0]} holds the labels, give that file." if tables else ""
        raise InputError(f"{folder} {holds}; expected domain/class/image or class/image folders.{fix}")
    depth = 1 if shallow > deep else 2
    strays = [path for path, names in found if len(names) < depth]
    if strays:
        logger.warning("Skipped images that are in no class's folder: %s", listing(strays, len(strays)))
    if depth == 1:
        return [Sample(path, names[0], folder.name or "all") for path, names in found if names]
    return [Sample(path, names[1], names[0]) for path, names in found if len(names) > 1]
