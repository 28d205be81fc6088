"""DATA as `domain/class/image` or `class/image` folders, or as pictures with species keywords."""

import logging
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import listing, match
from t3a.data.samples import Sample
from t3a.media.walk import image_files
from t3a.media.xmp import keywords, species_keywords

logger = logging.getLogger(__name__)

PROBES = 200  # pictures whose keywords decide whether to read those of all


def read_folders(folder: Path, branch: str | None = None) -> list[Sample]:
    """Sorted by domain, class and name, as DomainBed does. Where most images lie decides between the two layouts.

    `branch` is that of the keywords which are species. None looks for the usual one, and "" reads no keywords.
    """
    top = len(folder.parts)
    found = [(path, path.parts[top:-1]) for path in image_files(folder)]
    if branch != "" and (tagged := _by_keywords(folder, found, branch or "species")):
        return tagged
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


def _by_keywords(folder: Path, found: list[tuple[Path, tuple[str, ...]]], branch: str) -> list[Sample]:
    """Keywords are the labels unless the folders say the same. Plain ones must look like labels: one to a picture."""
    probes = found[:: len(found) // PROBES + 1]
    tagged = [(path, names, trees) for path, names in probes if (trees := keywords(path))]
    agreeing = sum(any(match(word, names) for word in species_keywords(path, branch)) for path, names, _ in tagged)
    if 2 * agreeing >= len(tagged):
        return []
    plain = not any(species_keywords(path, branch, plain=False) for path, _, _ in tagged)
    single = [words[0] for path, _, _ in tagged if len(words := species_keywords(path, branch)) == 1]
    if plain and (2 * len(single) <= len(probes) or len(set(single)) < 2):
        logger.warning(
            "%s: the folders are the labels, and not keywords such as %r. To read a branch of keywords other than %r, "
            "name it with --label-column.",
            *(folder.name, "|".join(tagged[0][2][0]), branch),
        )
        return []
    samples = [
        Sample(path, word, names[0] if names else folder.name or "all")
        for path, names in found
        for word in species_keywords(path, branch, plain=plain)
    ]
    logger.warning(
        '%s: the labels are the keywords of %d of its %d pictures. To take the folders instead: --label-column=""',
        *(folder.name, len({sample.path for sample in samples}), len(found)),
    )
    return samples
