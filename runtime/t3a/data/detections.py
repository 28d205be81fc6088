"""A detector's boxes: from MegaDetector's batch JSON, or as a program passes them."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from t3a.base.errors import FrameError, InputError
from t3a.base.names import ROLE_WORDS, bare
from t3a.data.path_matching import match_paths
from t3a.media.box import Box, Detection

THRESHOLD = 0.2  # MegaDetector 5's usual one
MAX_BOXES = 500  # in one frame
CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


@dataclass(frozen=True, slots=True)
class FileDetections:
    frames: Mapping[int | None, tuple[Detection, ...]]  # by the number of a clip's frame; None for a still
    frame_rate: float | None = None

    def of_clip(self, fps: float) -> dict[int, tuple[Detection, ...]]:
        """Choose `fps` of the detector's frames a second: in each period, the one in which it found the most."""
        periods = defaultdict(list)
        for number in sorted(number for number in self.frames if number is not None):
            thinned = self.frame_rate and fps < self.frame_rate
            periods[math.floor(number * fps / (self.frame_rate or 1)) if thinned else number].append(number)
        chosen = (max(one, key=lambda n: sum(found.score for found in self.frames[n])) for one in periods.values())
        return {number: self.frames[number] for number in chosen}


@dataclass(frozen=True)
class Detections:
    path: Path
    files: Mapping[str, FileDetections]  # by path, as it is written; not those on which the detector failed
    threshold: float

    @classmethod
    def read(cls, path: Path, threshold: float | None = None) -> "Detections":
        """Keep the boxes at or above `threshold`: by default the one that the file calls typical, or else 0.2."""
        place, files = "its top level", {}
        try:
            batch = json.loads(path.read_bytes())
            if threshold is None:
                about = (batch.get("info") or {}).get("detector_metadata") or {}
                threshold = float(about.get("typical_detection_threshold") or THRESHOLD)
            categories = batch.get("detection_categories") or CATEGORIES
            for index, image in enumerate(batch["images"]):
                place = f"image {index + 1}"
                place, name = f"the entry of {image['file']}", str(image["file"])
                if not image.get("failure") and image["detections"] is not None:
                    files[name] = _file(image, categories, threshold)
        except OSError as error:
            raise InputError(f"cannot read the detections {path}: {error.strerror}") from None
        except (*MALFORMED, RecursionError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is not MegaDetector's batch JSON: in {place}, {cause}") from None
        return cls(path, files, threshold)

    def match(self, paths: Sequence[Path], root: Path | None = None) -> dict[Path, FileDetections]:
        """Return the detections of those of these absolute paths that it names. They lie beneath `root`."""
        names = match_paths(self.files, paths, root, self.path.resolve().parent)
        return {path: self.files[name] for path, name in names.items()}


def given_boxes(boxes: Iterable[Any]) -> tuple[Detection, ...]:
    """Each is an animal's (x, y, width, height), or one of MegaDetector's detections."""
    try:
        return _kept((one if isinstance(one, Mapping) else {"bbox": one} for one in boxes), CATEGORIES, THRESHOLD)
    except MALFORMED as error:
        raise FrameError(
            "boxes cannot be used; expected a list of (x, y, width, height), or of dicts with bbox, category and conf: "
            f"{error}"
        ) from None


def _file(image: Mapping[str, Any], categories: Mapping[str, str], threshold: float) -> FileDetections:
    frames: dict[int | None, list[Any]] = {int(number): [] for number in image.get("frames_processed") or ()}
    for found in image["detections"]:
        number = found.get("frame_number")
        frames.setdefault(None if number is None else int(number), []).append(found)
    rate = float(image.get("frame_rate") or 0)
    kept = {number: _kept(found, categories, threshold) for number, found in frames.items()}
    return FileDetections(kept or {None: (), 0: ()}, rate if rate > 0 else None)


def _kept(
    detections: Iterable[Mapping[str, Any]], categories: Mapping[str, str], threshold: float
) -> tuple[Detection, ...]:
    kept = []
    for found in detections:
        category, score = str(found.get("category", "1")), float(found.get("conf", 1))
        role = ROLE_WORDS.get(bare(categories.get(category) or CATEGORIES.get(category, category)), "animal")
        if not 0 <= score <= 1:
            raise ValueError(f"conf is {score}; expected a number from 0 to 1")
        if score >= threshold and role != "empty":
            kept.append(Detection(Box.checked(found["bbox"]), role, score))
        if len(kept) > MAX_BOXES:
            raise ValueError(f"one frame has more than {MAX_BOXES} boxes above the threshold")
    return tuple(kept)
