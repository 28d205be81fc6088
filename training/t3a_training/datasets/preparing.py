"""From archives to `domain/class/image` folders, which appear whole or not at all; and the check of such folders."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from t3a.base.atomic import replacing_folder
from t3a.base.errors import InputError
from t3a.base.names import listing, match
from t3a.base.progress import Progress
from t3a.data.labelled import read_labelled
from t3a.media import IMAGE_SUFFIXES
from t3a_training.datasets import terra
from t3a_training.datasets.archives import members
from t3a_training.datasets.catalogue import TERRA, Dataset
from t3a_training.readable import find_unreadable

UNREADABLE_SHARE = 0.001  # published datasets hold a few truncated files


def prepare(dataset: Dataset, archives: Sequence[Path], root: Path, progress: Progress) -> None:
    """Copy the dataset's images, and nothing else, out of `archives`, whatever folders lie above its domains."""
    folder = root / dataset.folder
    if folder.exists():
        raise InputError(f"{folder} is there already, and is left as it is. Move it away to prepare it again.")
    for archive in archives:
        if not archive.is_file():
            raise InputError(f"{archive} is not a file; expected a zip or tar archive of {dataset.name}")
    captures = terra.read_annotations(archives, progress) if dataset is TERRA else {}
    annotated = defaultdict(list)
    for place in captures:
        annotated[place.rpartition("/")[2]].append(place)
    with replacing_folder(folder) as draft:
        for archive in archives:
            for parts, read in members(archive, progress):
                places = annotated.get(parts[-1], []) if dataset is TERRA else _in_folders(dataset, parts)
                content = read() if places else b""
                for place in places:
                    (draft / place).parent.mkdir(parents=True, exist_ok=True)
                    (draft / place).write_bytes(content)
        if missing := [domain for domain in dataset.domains if not (draft / domain).exists()]:
            raise InputError(
                f"{listing(archives, len(archives))}: no images of {dataset.name}'s {', '.join(missing)}; expected "
                f"what {' and '.join(dataset.archives)} hold"
            )
        if captures:
            terra.write_captures(draft, captures)


def _in_folders(dataset: Dataset, parts: list[str]) -> list[str]:
    domain = match(parts[-3], dataset.domains) if len(parts) > 2 else None
    return [f"{domain}/{parts[-2]}/{parts[-1]}"] if domain and Path(parts[-1]).suffix.lower() in IMAGE_SUFFIXES else []


@dataclass(frozen=True)
class Verdict:
    images: int
    unreadable: int
    problems: list[str]


def verify(dataset: Dataset, root: Path, progress: Progress) -> Verdict:
    """Hold a folder to the dataset's published counts, and decode every image."""
    folder = root / dataset.folder
    if not folder.is_dir():
        raise InputError(f"{folder} does not exist. Make it with: t3a datasets download {dataset.name}")
    samples, problems = read_labelled([folder]), []
    domains, classes = sorted({one.domain for one in samples}), {one.label for one in samples}
    unreadable = len(find_unreadable(samples, progress))
    if domains != sorted(dataset.domains):
        problems.append(f"its domains are {listing(domains, len(domains))}; expected {', '.join(dataset.domains)}")
    if len(classes) != dataset.classes:
        problems.append(f"it has {len(classes)} classes; expected {dataset.classes}")
    if len(samples) not in dataset.images:
        problems.append(f"it has {len(samples):,} images; expected {' or '.join(f'{n:,}' for n in dataset.images)}")
    if unreadable > UNREADABLE_SHARE * len(samples):
        problems.append(f"{unreadable:,} of its images cannot be read")
    if dataset is TERRA and 2 * sum(one.sequence is not None for one in samples) < len(samples):
        problems.append("it lacks its times and sequences; prepare it again from the archives")
    return Verdict(len(samples), unreadable, problems)
