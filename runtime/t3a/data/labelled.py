"""Reads DATA: folders of images, a table, COCO Camera Traps JSON, or a Camtrap DP package."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import commonest_spellings, likely_slips, listing, tidy
from t3a.data.camtrap_dp import package_of, read_camtrap_dp
from t3a.data.coco import read_coco
from t3a.data.detections import Detections
from t3a.data.folders import read_folders
from t3a.data.samples import Columns, Sample
from t3a.data.spreadsheet import read_spreadsheet
from t3a.data.wildlife_insights import is_wildlife_insights, read_wildlife_insights
from t3a.media.box import Box
from t3a.media.capture import capture_time

__all__ = ["Columns", "Sample", "in_capture_order", "read_labelled", "with_detections"]

logger = logging.getLogger(__name__)

USUAL_COLUMNS = Columns()
TIME_PROBES = 16
SLIPS_SHOWN = 20
CAPTURES = "t3a-captures.json"  # COCO Camera Traps JSON at the top of DATA's folder, for times and sequences


def read_labelled(
    sources: Sequence[Path], *, columns: Columns = USUAL_COLUMNS, root: Path | None = None
) -> list[Sample]:
    """Read every DATA into one list. Domains of one name are one, and an image in several takes its last label."""
    samples: list[Sample] = []
    for source in sources:
        # Not resolved: a link's own name is the domain's, and its own folder is where a CSV's paths start.
        path = Path(os.path.abspath(source))  # noqa: PTH100
        found = _read(path, columns, root, alone=len(sources) == 1)
        if not found:
            raise InputError(f"{source} has no labelled images; expected at least one file with a label")
        if samples:
            listed = {os.path.realpath(sample.path) for sample in found}
            kept = [sample for sample in samples if os.path.realpath(sample.path) not in listed]
            if len(kept) < len(samples):
                logger.info("%s replaces the labels of %d images in earlier DATA", path.name, len(samples) - len(kept))
            samples = kept
        samples += found
    for field in ("label", "domain"):
        samples = _one_spelling(samples, field)
    return _with_own_times(_one_label_each(samples))


def with_detections(samples: Sequence[Sample], path: Path) -> list[Sample]:
    """Give the images that have no box those that MegaDetector found in them."""
    found = Detections.read(path).match([sample.path for sample in samples])
    boxes = {file: tuple(one.box for one in its.frames.get(None, ())) for file, its in found.items()}
    if not any(boxes.values()):
        raise InputError(
            f"{path} has no box for any of DATA's images, such as {samples[0].path}; "
            "expected MegaDetector's output for those images"
        )
    logger.info(
        "%s names %d of %d images, and has boxes for %d",
        path.name,
        len(found),
        len(samples),
        sum(map(bool, boxes.values())),
    )
    return [replace(sample, boxes=sample.boxes or boxes.get(sample.path, ())) for sample in samples]


def in_capture_order(samples: Sequence[Sample]) -> list[Sample]:
    """Order each domain by time, then by place in a sequence. Where most have no time, the listed order stays."""
    ordered = []
    for domain in by_domain(samples):
        times = [sample.time for sample in domain if sample.time]
        timed = 2 * len(times) > len(domain)
        time = times[0] if timed else datetime.min
        starts: dict[str, int] = {}
        keys = []
        for at, sample in enumerate(domain):
            if timed and sample.time:  # an image without one stays behind the image listed before it
                time = sample.time
            keys.append((time, starts.setdefault(sample.sequence, at) if sample.sequence else at, sample.position, at))
        ordered += [domain[key[-1]] for key in sorted(keys)]
    return ordered


def _read(path: Path, columns: Columns, root: Path | None, *, alone: bool) -> list[Sample]:
    if package := package_of(path):
        return read_camtrap_dp(package, columns, root, alone=alone)
    if path.is_dir():
        return _with_captures(read_folders(path, columns.label), path / CAPTURES)
    if not path.exists():
        raise InputError(f"{path} does not exist; expected a folder of labelled images, a CSV or a JSON file")
    if path.suffix.lower() == ".json":
        return read_coco(path, root)
    read = read_wildlife_insights if is_wildlife_insights(path) else read_spreadsheet
    return read(path, columns, root, alone=alone)


def _with_captures(samples: list[Sample], path: Path) -> list[Sample]:
    captures = {one.path: one for one in read_coco(path, None)} if path.is_file() else {}
    return [replace(captures.get(one.path, one), label=one.label, domain=one.domain) for one in samples]


def by_domain(samples: Sequence[Sample]) -> list[list[Sample]]:
    domains = defaultdict(list)
    for sample in samples:
        domains[sample.domain].append(sample)
    return list(domains.values())


def _one_spelling(samples: list[Sample], field: str) -> list[Sample]:
    """Merge names that differ in letter case or spacing alone. Other near twins may be real, so they are reported."""
    names = [getattr(sample, field) for sample in samples]
    spelling = commonest_spellings(names)
    for name, chosen in spelling.items():
        if tidy(name) != chosen:
            logger.warning(
                "The %s %r is read as %r, which differs only in its letter case or form", field, name, chosen
            )
    counts = Counter(spelling[name] for name in names)
    for rare, common in likely_slips(counts, letters=field == "label")[:SLIPS_SHOWN]:
        logger.warning(
            "The %s %r (%d) looks like a misspelling of %r (%d). They are kept apart; if they are one, rename it.",
            *(field, rare, counts[rare], common, counts[common]),
        )
    return [
        sample if name == spelling[name] else replace(sample, **{field: spelling[name]})  # type: ignore[arg-type]
        for sample, name in zip(samples, names, strict=True)
    ]


def _one_label_each(samples: list[Sample]) -> list[Sample]:
    """Spreadsheets repeat an image for each animal in it. A classifier can learn only from those of one species."""
    first: dict[tuple[Path, str], Sample] = {}
    mixed = {}
    boxes: dict[tuple[Path, str], dict[Box, None]] = defaultdict(dict)
    for sample in samples:
        key = sample.path, sample.domain
        if first.setdefault(key, sample).label != sample.label:
            mixed[key] = sample.path
        boxes[key].update(dict.fromkeys(sample.boxes))
    if len(mixed) == len(first) > 0:
        raise InputError(f"every image, such as {samples[0].path}, has several labels; expected one for each image")
    if mixed:
        logger.warning("Skipped images that have several labels: %s", listing(mixed.values(), len(mixed)))
    return [replace(sample, boxes=tuple(boxes[key])) for key, sample in first.items() if key not in mixed]


def _with_own_times(samples: list[Sample]) -> list[Sample]:
    """Give images the time in their EXIF or name, in domains where DATA has none and most of a few probes have one."""
    wanted = set()
    for domain in by_domain(samples):
        if not any(sample.time for sample in domain):
            probes = domain[:: len(domain) // TIME_PROBES + 1]
            if 2 * sum(capture_time(sample.path) is not None for sample in probes) > len(probes):
                wanted.add(domain[0].domain)
    return [
        replace(sample, time=taken[0]) if sample.domain in wanted and (taken := capture_time(sample.path)) else sample
        for sample in samples
    ]
