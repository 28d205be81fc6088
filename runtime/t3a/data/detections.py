"""A detector's boxes and species: from MegaDetector's or SpeciesNet's JSON, or as a program passes them."""

import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from t3a.base.errors import FrameError, InputError
from t3a.base.names import NO_LABELS, ROLE_WORDS, bare, checked_name, fold, listing, tidy
from t3a.data.path_matching import match_paths
from t3a.media.box import WHOLE, Box, Detection, Species

logger = logging.getLogger(__name__)

THRESHOLD = 0.2  # MegaDetector 5's usual one
OLD_THRESHOLD = 0.8  # that of its versions 2 to 4
OLD_DETECTOR = re.compile(r"(?:\bv|mdv?|megadetectorv?)[234](?!\d)")
MAX_BOXES = 500  # in one frame
MAX_SPECIES = 5  # of one box
VAGUE = re.compile(
    r"animals?|(.* )?mammal|other|no cv result|(unknown|unidentified|undefined).*|.* (order|family|species)"
)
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
        """Keep the boxes at or above `threshold`: by default the one that is usual for the file's detector."""
        place, files = "its top level", {}
        try:
            batch = _batch(json.loads(path.read_bytes()))
            threshold = _usual_threshold(batch.get("info") or {}) if threshold is None else threshold
            names = _Names.of(batch, path)
            for index, image in enumerate(batch["images"]):
                place = f"image {index + 1}"
                name = str(image["filepath"] if "filepath" in image else image["file"])
                place = f"the entry of {name}"
                if image.get("failure") or "DETECTOR" in (image.get("failures") or ()):
                    continue
                if word := _word_on_picture(image):
                    if (found := _named(image, word, names, threshold)) is not None:
                        files[name] = FileDetections({None: found})
                elif (image.get("detections") if "filepath" in image else image["detections"]) is not None:
                    files[name] = _file(image, names, threshold)
        except OSError as error:
            raise InputError(f"cannot read the detections {path}: {error.strerror}") from None
        except (*MALFORMED, RecursionError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is not MegaDetector's or SpeciesNet's JSON: in {place}, {cause}") from None
        return cls(path, files, threshold)

    def match(self, paths: Sequence[Path], root: Path | None = None) -> dict[Path, FileDetections]:
        """Return the detections of those of these absolute paths that it names. They lie beneath `root`."""
        names = match_paths(self.files, paths, root, self.path.resolve().parent)
        return {path: self.files[name] for path, name in names.items()}


@dataclass(frozen=True)
class _Names:
    """What a file's numbers stand for."""

    categories: Mapping[str, str]
    species: Mapping[str, str]

    @classmethod
    def of(cls, batch: Mapping[str, Any], path: Path) -> "_Names":
        categories, species = batch.get("detection_categories"), batch.get("classification_categories") or {}
        boxes = [one for image in batch["images"] for one in image.get("detections") or ()]
        if not categories and (
            "detection_categories" in batch or any(str(one.get("category")) == "0" for one in boxes)
        ):
            raise ValueError(
                "the names of the categories are missing, and tools number them differently. Add them, as in "
                '"detection_categories": {"0": "animal", "1": "person", "2": "vehicle"} for PytorchWildlife'
            )
        if not species and any(str(pair[0]).isdigit() for one in boxes for pair in one.get("classifications") or ()):
            logger.warning("%s has no classification_categories to name its species, so they are not used", path)
        lineages = batch.get("classification_category_descriptions") or {}
        lineages = {key: text for key, text in lineages.items() if str(text).count(";") == 6 and key in species}
        return cls(
            categories or CATEGORIES, species | {k: f"{v.rpartition(';')[0]};{species[k]}" for k, v in lineages.items()}
        )


def warn_of_new_species(files: Iterable[FileDetections], classes: tuple[str, ...]) -> None:
    """One of them may be a class under another name, which only the user can tell."""
    boxes = (one for file in files for found in file.frames.values() for one in found if one.species)
    if names := sorted({one.species[0].among(classes) for one in boxes}.difference(classes)):
        fix = "If one is a class by another name, merge the two with `t3a labels`."
        logger.warning(
            "The model lacks these species of the detections, so they keep their names: %s. %s",
            listing(names, len(names), 20),
            fix,
        )


def given_boxes(boxes: Iterable[Any]) -> tuple[Detection, ...]:
    """Each is an animal's (x, y, width, height), or one of MegaDetector's detections, with species by name."""
    try:
        found = [one if isinstance(one, Mapping) else {"bbox": one} for one in boxes]
        categories = {str(one.get("category", "1")) for one in found} - {"0"}
        return _kept(found, _Names({name: CATEGORIES.get(name, name) for name in categories}, {}), THRESHOLD)
    except MALFORMED as error:
        raise FrameError(
            "boxes cannot be used; expected a list of (x, y, width, height), or of dicts with bbox, category and conf: "
            f"{error}"
        ) from None


def _batch(content: Any) -> Mapping[str, Any]:
    """Put what the file holds into MegaDetector's form, at the top level."""
    if isinstance(content, list):
        content = {"images": content}
    if isinstance(content, dict) and "predictions" in content:
        content = {"images": content["predictions"], "detection_categories": CATEGORIES}
    images = content.get("images") if isinstance(content, dict) else None
    if not isinstance(images, list) or not all(isinstance(image, dict) for image in images):
        raise ValueError(
            "expected 'images' or 'predictions', with an entry for each file. "
            "From PytorchWildlife, save the results in the Timelapse form"
        )
    return content


def _usual_threshold(info: Mapping[str, Any]) -> float:
    about = info.get("detector_metadata") or {}
    named = re.sub(r"[_-]|(?<=[dr]) ", "", f"{info.get('detector')}, {about.get('megadetector_version')}".lower())
    return float(
        about.get("typical_detection_threshold") or (OLD_THRESHOLD if OLD_DETECTOR.search(named) else THRESHOLD)
    )


def _file(image: Mapping[str, Any], names: _Names, threshold: float) -> FileDetections:
    frames: dict[int | None, list[Any]] = {int(number): [] for number in image.get("frames_processed") or ()}
    for found in image["detections"]:
        number = found.get("frame_number")
        frames.setdefault(None if number is None else int(number), []).append(found)
    rate = float(image.get("frame_rate") or 0)
    kept = {number: _kept(found, names, threshold) for number, found in frames.items()}
    return FileDetections(kept or {None: (), 0: ()}, rate if rate > 0 else None)


def _guesses(entry: Mapping[str, Any]) -> list[Any]:
    """The (name, score) pairs of a box or a picture. SpeciesNet's last word, which knows the country, comes first."""
    if last := entry.get("processed_classification"):
        return [(last["class"], last["score"])]
    if entry.get("prediction"):
        return [(entry["prediction"], entry.get("prediction_score", 1))]
    raw = entry.get("raw_classifications") or entry.get("classifications") or []
    return list(zip(raw["classes"], raw["scores"], strict=True) if isinstance(raw, Mapping) else raw)


def _word_on_picture(image: Mapping[str, Any]) -> list[Any]:
    """SpeciesNet may classify the picture, and not each box. It says so in the entry, or in a box of category 0."""
    whole = (one for one in image.get("detections") or () if str(one.get("category")) == "0")
    return _guesses(next(whole, image)) if "filepath" in image else []


def _named(image: Mapping[str, Any], word: list[Any], names: _Names, threshold: float) -> tuple[Detection, ...] | None:
    """A word on the picture goes for each of its animals or, without a box, for the whole. None if all is in doubt."""
    boxes = _kept(image.get("detections") or (), names, threshold)
    role, species = _meaning("animal", word, names)
    if role in ("person", "vehicle") and any(one.role == role for one in boxes):
        return boxes
    others = tuple(one for one in boxes if one.role != "animal")
    animals = [one for one in boxes if one.role == "animal"]
    if not animals and (species or role != "animal") and (score := max(float(pair[1]) for pair in word)) >= threshold:
        animals = [Detection(WHOLE, role, score)]
    if role == "empty":
        return others
    return others + tuple(one._replace(role=role, species=species) for one in animals) or None


def _kept(detections: Iterable[Mapping[str, Any]], names: _Names, threshold: float) -> tuple[Detection, ...]:
    kept = []
    for found in detections:
        # The format takes a category that it does not list for no detection.
        category, score = names.categories.get(str(found.get("category", "1")), "empty"), float(found.get("conf", 1))
        if not -1 <= score <= 1:  # a box that was found to be false has its score negated
            raise ValueError(f"conf is {score}; expected a number from 0 to 1")
        if score < threshold:
            continue
        role = ROLE_WORDS.get(bare(category), "animal")
        role, species = _meaning(role, _guesses(found) or [(category, score)], names)
        if role != "empty":
            kept.append(Detection(Box.checked(found["bbox"]), role, score, species))
        if len(kept) > MAX_BOXES:
            raise ValueError(f"one frame has more than {MAX_BOXES} boxes above the threshold")
    return tuple(kept)


def _meaning(role: str, guesses: Iterable[Any], names: _Names) -> tuple[str, tuple[Species, ...]]:
    """A classifier may find that a detector's animal is a person, a vehicle or nothing. A person stays one."""
    if role != "animal":
        return role, ()
    species = []
    for place, (score, key) in enumerate(sorted(((float(score), str(key)) for key, score in guesses), reverse=True)):
        if not 0 <= score <= 1:
            raise ValueError(f"a classification's score is {score}; expected a number from 0 to 1")
        kind, name, scientific = _taxon(names.species.get(key, key))
        if (kind != "animal" and score > 0.5) or (kind == "person" and not place):
            return kind, ()
        if kind == "animal" and name and score:
            species.append(Species(name, score, scientific))
    total = max(sum(one.score for one in species[:MAX_SPECIES]), 1)
    return role, tuple(one._replace(score=one.score / total) for one in species[:MAX_SPECIES])


@lru_cache(maxsize=4096)
def _taxon(text: str) -> tuple[str, str, str]:
    """Return the role, the name and the scientific name. What is as vague as "mammal" or "cat family" has no name.

    SpeciesNet writes id;class;order;family;genus;species;name, and leaves out the ranks that it is not sure of.
    """
    ranks = text.split(";") if text.count(";") == 6 else [*[""] * 6, text]
    scientific = f"{ranks[4].capitalize()} {ranks[5]}" if ranks[4] and ranks[5] else ""
    name = tidy(ranks[6]) or scientific
    vague = VAGUE.fullmatch(fold(name)) or (ranks[1] == "mammalia" and not scientific)
    role = ROLE_WORDS.get(bare(name), "animal")
    if vague or not name or name.isdigit() or name in NO_LABELS:
        return role, "", ""
    return role, checked_name("species", name), scientific
