"""Cuts TerraIncognita from Caltech Camera Traps as DomainBed does, but keeps each image's time and sequence."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from t3a.base.errors import InputError
from t3a.base.progress import Progress
from t3a.data.labelled import CAPTURES
from t3a_training.datasets.archives import is_plain_name, members
from t3a_training.datasets.catalogue import TERRA

CLASSES = ("bird", "bobcat", "cat", "coyote", "dog", "empty", "opossum", "rabbit", "raccoon", "squirrel")
ANNOTATIONS = {f"{part}_annotations.json" for part in ("train", "cis_val", "cis_test", "trans_val", "trans_test")}
KEPT = ("date_captured", "seq_id", "frame_num")


def read_annotations(archives: Sequence[Path], progress: Progress) -> dict[str, dict[str, Any]]:
    """Each wanted image's facts, by its place: location/class/file. One with two species has two places."""
    places: dict[str, dict[str, Any]] = {}
    found = set()
    for archive in sorted(archives, key=lambda path: path.stat().st_size):  # the images' archive takes minutes
        for parts, read in members(archive, progress):
            if parts[-1] in ANNOTATIONS:
                found.add(parts[-1])
                try:
                    places |= _places(json.loads(read()))
                except InputError:
                    raise
                except (ValueError, KeyError, TypeError, RecursionError) as error:
                    raise InputError(f"{parts[-1]} in {archive} is not COCO Camera Traps JSON: {error!r}") from None
        if found == ANNOTATIONS:
            return places
    raise InputError(
        f"the archives lack {', '.join(sorted(ANNOTATIONS - found))}. Give both of {' and '.join(TERRA.archives)}."
    )


def _places(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    names = {category["id"]: category["name"] for category in document["categories"]}
    labels = defaultdict(set)
    for annotation in document["annotations"]:
        labels[annotation["image_id"]].add(names[annotation["category_id"]])
    return {
        f"{domain}/{label}/{image['file_name']}": {key: image[key] for key in KEPT if key in image}
        for image in document["images"]
        if (domain := f"location_{image['location']}") in TERRA.domains and is_plain_name(image["file_name"])
        for label in labels[image["id"]].intersection(CLASSES)
    }


def write_captures(folder: Path, places: dict[str, dict[str, Any]]) -> None:
    listed = sorted(place for place in places if (folder / place).exists())
    document = {
        "info": {"description": f"Part of Caltech Camera Traps ({TERRA.credit})"},
        "categories": [{"id": name, "name": name} for name in CLASSES],
        "images": [
            {"id": place, "file_name": place, "location": place.split("/")[0], **places[place]} for place in listed
        ],
        "annotations": [{"id": place, "image_id": place, "category_id": place.split("/")[1]} for place in listed],
    }
    (folder / CAPTURES).write_text(json.dumps(document), encoding="utf-8")
