"""DATA as COCO Camera Traps JSON, the format of the datasets on LILA."""

import json
import logging
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from t3a.base.errors import FrameError, InputError
from t3a.base.names import listing
from t3a.base.tables import MISSING
from t3a.base.times import parse_times
from t3a.data.listed_paths import locate
from t3a.data.samples import Sample
from t3a.media.box import Box
from t3a.media.decode import decode, file_content

logger = logging.getLogger(__name__)

NEEDED = {"images": ("id", "file_name"), "categories": ("id", "name"), "annotations": ("image_id",)}


def read_coco(path: Path, root: Path | None) -> list[Sample]:
    """The images that have exactly one label and are not marked corrupt, in the file's order."""
    document = _load(path)
    labels = _labels(path, document)
    images, skipped = [], defaultdict(list)
    for image in document["images"]:
        count = len(labels[_text(image["id"])])
        if _text(image.get("corrupt")).lower() in ("true", "1"):
            skipped["are marked corrupt"].append(image["file_name"])
        elif count != 1:
            skipped["have several labels" if count else "have no label"].append(image["file_name"])
        else:
            images.append(image)
    for reason, names in skipped.items():
        logger.info("%s: skipped images that %s: %s", path.name, reason, listing(names, len(names), 3))
    files = locate([_text(image["file_name"]) for image in images], path, root)
    boxes = _boxes(path, document["annotations"], images, files)
    return [
        Sample(
            file,
            min(labels[_text(image["id"])]),
            _text(image.get("location")) or path.stem,
            time,
            sequence if (sequence := _text(image.get("seq_id"))) not in MISSING else None,
            int(number) if (number := _text(image.get("frame_num"))).isdecimal() else 0,
            boxes.get(_text(image["id"]), ()),
        )
        for image, file, time in zip(images, files, _times(path, images), strict=True)
    ]


def _text(value: object) -> str:
    """Ids and locations are 38 in one dataset, and "38" or 38.0 in another."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()


def _load(path: Path) -> dict[str, list[dict[str, Any]]]:
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Unpack it if it is an archive, or save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend it there, or fetch it again.") from None
    for part, keys in NEEDED.items():
        entries = document.get(part) if isinstance(document, dict) else None
        if not isinstance(entries, list):
            raise InputError(
                f"{path} has no {part!r} list; expected COCO Camera Traps JSON, with {', '.join(NEEDED)}. "
                "A detector's output is not DATA."
            )
        for at, entry in enumerate(entries):
            for key in keys:
                if not isinstance(entry, dict) or not isinstance(entry.get(key), str | int | float):
                    raise InputError(f"{path}: {part}[{at}] has no {key!r}, which COCO Camera Traps requires")
    return document


def _labels(path: Path, document: dict[str, list[dict[str, Any]]]) -> dict[str, set[str]]:
    names = {"0": "empty"} | {_text(category["id"]): _text(category["name"]) for category in document["categories"]}
    labels = defaultdict(set)
    for at, annotation in enumerate(document["annotations"]):
        category = _text(annotation.get("category_id"))
        if category and category not in names:
            raise InputError(f"{path}: annotations[{at}] has the category_id {category}. Add it to 'categories'.")
        if names.get(category):
            labels[_text(annotation["image_id"])].add(names[category])
    return labels


def _boxes(
    path: Path, annotations: list[dict[str, Any]], images: list[dict[str, Any]], files: list[Path]
) -> dict[str, tuple[Box, ...]]:
    """By image id. A `bbox` is in pixels of the size that the file states, since the images may have been shrunk."""
    listed = {_text(image["id"]): (image, file) for image, file in zip(images, files, strict=True)}
    boxes: dict[str, list[Box]] = defaultdict(list)
    broken = []
    for at, annotation in enumerate(annotations):
        name, shares = _text(annotation["image_id"]), annotation.get("bbox_relative")
        if name in listed and (shares or annotation.get("bbox")):
            try:
                size = (1.0, 1.0) if shares else _size(*listed[name])
                values = zip(shares or annotation["bbox"], 2 * size, strict=True)
                boxes[name].append(Box.checked(float(value) / side for value, side in values))
            except (ValueError, TypeError, ArithmeticError, FrameError, OSError):
                broken.append(f"annotations[{at}]")
    if broken:
        logger.warning("%s: ignored boxes that are not inside an image: %s", path.name, listing(broken, len(broken), 3))
    return {name: tuple(own) for name, own in boxes.items()}


def _size(image: dict[str, Any], file: Path) -> tuple[float, float]:
    if image.get("width") and image.get("height"):
        return float(image["width"]), float(image["height"])
    with file_content(file) as content:
        decoded = decode(content, (1, 1))
    return decoded.width, decoded.height


def _times(path: Path, images: list[dict[str, Any]]) -> list[datetime | None]:
    """Published datasets hold a few broken dates, which their users cannot be asked to mend."""
    texts = [_text(image.get("datetime") or image.get("date_captured")) for image in images]
    times = parse_times(texts, [f"{path}, image {image['id']}" for image in images], lenient=True)
    broken = [repr(text) for text, time in zip(texts, times, strict=True) if time is None and text not in MISSING]
    if broken:
        logger.warning("%s: ignored times that are not dates: %s", path.name, listing(broken, len(broken), 3))
    return [time and time.replace(tzinfo=None) for time in times]
