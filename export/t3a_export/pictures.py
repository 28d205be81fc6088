"""Chooses and loads the real images that export works on. Their number is capped, so a large dataset costs no more."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from t3a.base.cores import ordered_map, usable_cores
from t3a.base.errors import FrameError, InputError
from t3a.base.progress import Progress
from t3a.data.labelled import Sample, in_capture_order
from t3a.media import Fit, open_rgb, prepare, resize_reference
from t3a.media.box import Box
from t3a.media.walk import image_files
from t3a_export.network import Network

log = logging.getLogger(__name__)
Item = TypeVar("Item")

VALIDATION = 600
TRAINING = 800
PER_CLASS = 8  # training images that a rare class is topped up to
FEWEST_COMPARED = 128
FEW = 16  # to calibrate on, and again to compare on, for the large transformers of a model that was taught by names
CALIBRATION = 128  # at 224 x 224; smaller pictures have fewer positions, so more are taken


@dataclass(frozen=True)
class Pictures:
    """uint8 (n, height, width, 3), with the reference preprocessing."""

    samples: list[Sample]  # validation, then training, each in random order; none if the source images are gone
    source: np.ndarray
    validation: int  # how many of `samples` are validation images
    capture_order: list[int]  # of `samples`
    calibration: np.ndarray  # none if there is no real picture at all; `compared` is then made up
    compared: np.ndarray  # the first of `source`, or without any, some from the calibration folder
    positions: Sequence[int] = ()  # of `samples`, among the network's


def choose_pictures(network: Network, calibrate: Path | None, image_root: Path | None, progress: Progress) -> Pictures:
    fit = network.preprocessing.fit
    if calibrate is None and not network.samples:
        made_up = _made_up(fit.size)
        return Pictures([], made_up[:0], 0, [], made_up[:0], made_up)
    wanted = int(np.clip(CALIBRATION * 224**2 // (fit.size[0] * fit.size[1]), CALIBRATION, 4 * CALIBRATION))
    given = None if calibrate is None else _from_folder(calibrate, fit, wanted + FEWEST_COMPARED, progress)
    found = _find_sources(network.samples, image_root, required=given is None)
    held_out = {sample for sample, out in zip(found, network.held_out, strict=True) if sample and out}
    listed = list(dict.fromkeys(filter(None, found)))
    chosen = capped_sample(listed, held_out)
    if network.detector:
        chosen = _clearest(chosen, network)[: 2 * FEW]
    elif network.turns:  # which has every image's features, so only those for comparing and calibrating are read
        chosen = chosen[: min(len(held_out), VALIDATION) + wanted]
    parts = {sample.path: sample.boxes[:1] for sample in chosen} if network.detector else {}
    loaded = list(_load([sample.path for sample in chosen], fit, "reading source images", progress, parts))
    if not loaded:
        if given is None:
            raise InputError(f"None of the source images can be read, such as {chosen[0].path}. {_OTHER_IMAGES}")
        if not network.turns:
            log.warning(
                "Without labelled source images the model is uncalibrated: M is 100, and it has no source statistics."
            )
        # Where there are enough, the variants are compared on other pictures than int8 was calibrated on.
        return Pictures([], given[:0], 0, [], given[:wanted], given[-FEWEST_COMPARED:])
    source = np.stack([pixels for _, pixels in loaded])
    rows = {chosen[at]: row for row, (at, _) in enumerate(loaded)}
    order = [rows[sample] for sample in in_capture_order(listed) if sample in rows]
    validation = len(held_out.intersection(rows))
    if given is None:
        given = source[validation:] if validation < len(source) else source
    places, compared = {sample: at for at, sample in enumerate(found)}, source[: max(validation, FEWEST_COMPARED)]
    if network.detector:
        given, compared = given[-FEW:], compared[:FEW]
    return Pictures(list(rows), source, validation, order, given[:wanted], compared, [places[one] for one in rows])


def _clearest(samples: list[Sample], network: Network) -> list[Sample]:
    """Near ties come last. Among so few pictures, two or three of them would pass for a loss of accuracy."""
    return sorted(samples, key=lambda sample: max(network.beliefs.get(sample.path, {}).values(), default=1) < 0.8)


def capped_sample(samples: Sequence[Sample], held_out: Collection[Sample]) -> list[Sample]:
    """The source images that stand for all: validation images, then training images, each in random order."""
    validation = _shuffled(sample for sample in samples if sample in held_out)[:VALIDATION]
    return validation + _with_rare_classes(_shuffled(sample for sample in samples if sample not in held_out))


_OTHER_IMAGES = (
    "If they have moved, name their new place with --image-root FOLDER. If they are gone, give any similar images as "
    "--calibrate FOLDER; a fine-tuned model is then uncalibrated and adapts less well."
)


def _find_sources(samples: Sequence[Sample], image_root: Path | None, *, required: bool) -> list[Sample | None]:
    """Each sample where it is now, or None."""
    if image_root is not None and samples:
        old_root = _old_root([sample.path for sample in samples], image_root)
        samples = [replace(sample, path=image_root / sample.path.relative_to(old_root)) for sample in samples]
    found = [sample if sample.path.is_file() else None for sample in samples]
    missing = found.count(None)
    if required and missing == len(samples):
        raise InputError(f"The source images are not where they were, such as {samples[0].path}. {_OTHER_IMAGES}")
    if missing:
        log.warning("%d of %d source images are missing. If they have moved, use --image-root.", missing, len(samples))
    return found


def _old_root(paths: list[Path], image_root: Path) -> Path:
    """The folder that `image_root` is the new place of."""
    common = Path(os.path.commonpath([path.parent for path in paths]))
    some = _shuffled(paths)[:50]
    found = {
        root: sum((image_root / path.relative_to(root)).is_file() for path in some)
        for root in (common, *common.parents)
    }
    best = max(found, key=found.__getitem__)
    if not found[best]:
        raise InputError(
            f"--image-root {image_root} does not hold the source images; expected files such as "
            f"{image_root / paths[0].relative_to(common)}, which was {paths[0]}."
        )
    return best


def _from_folder(folder: Path, fit: Fit, count: int, progress: Progress) -> np.ndarray:
    if not folder.is_dir():
        raise InputError(f"--calibrate {folder} is not a folder; expected a folder of images, which need no labels.")
    paths = _shuffled(image_files(folder))[:count]
    pictures = [pixels for _, pixels in _load(paths, fit, "reading calibration images", progress)]
    if not pictures:
        raise InputError(f"--calibrate {folder} holds no readable image; expected JPEG, PNG, TIFF, WebP or BMP files.")
    if len(pictures) < 32:
        log.warning("%s holds only %d images. int8 is more accurate with a hundred or more.", folder, len(pictures))
    return np.stack(pictures)


def _made_up(size: tuple[int, int]) -> np.ndarray:
    """Random colours, from coarse to fine: enough to show whether two graphs compute the same."""
    rng = np.random.default_rng(0)
    grids = (rng.integers(0, 256, (side, side, 3), dtype=np.uint8) for side in (3, 8, 20, 50))
    return np.stack([resize_reference(Image.fromarray(grid), size) for grid in grids])


def _shuffled(items: Iterable[Item]) -> list[Item]:
    listed = list(items)
    return [listed[at] for at in np.random.default_rng(0).permutation(len(listed))]


def _with_rare_classes(shuffled: list[Sample]) -> list[Sample]:
    """A sample that keeps the classes' proportions, since the adjusters read them from it, but leaves no class out."""
    chosen = shuffled[:TRAINING]
    counts = Counter(sample.label for sample in chosen)
    for sample in islice(shuffled, TRAINING, None):
        if counts[sample.label] < PER_CLASS:
            counts[sample.label] += 1
            chosen.append(sample)
    return chosen


def _load(
    paths: Sequence[Path], fit: Fit, stage: str, progress: Progress, parts: Mapping[Path, Sequence[Box]] | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    def read(path: Path) -> np.ndarray | None:
        try:
            return next(prepare(path, fit).parts(parts[path])).pixels if parts else fit(open_rgb(path))
        except (FrameError, OSError) as error:
            log.warning("Skipped %s: %s", path, error)
            return None

    for row, pixels in enumerate(ordered_map(read, paths, usable_cores())):
        progress(stage, row + 1, len(paths))
        if pixels is not None:
            yield row, pixels
