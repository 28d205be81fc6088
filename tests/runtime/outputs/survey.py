"""A small survey, classified for real, that every output is tried on."""

import csv
from datetime import timedelta

from PIL import Image

from tests.cards import NOON, frames_of, ingest, write_clip, write_still
from tests.models import make_model, picture_of
from tests.reviews import review

CLASSES = ("empty", "deer", "fox", "person", "=hare")
STILLS = {  # the label, and the seconds after noon
    "north/DCIM/IMG_1.JPG": ("deer", 0),
    "north/DCIM/IMG_2.JPG": ("deer", 1.5),
    "north/DCIM/IMG_3.JPG": ("empty", 3),
    "north/DCIM/IMG_4.JPG": ("person", 3600),
    "=süd/DCIM/IMG_1.JPG": ("fox", 60),
    "=süd/DCIM/IMG..2.JPG": ("=hare", 86400),
}


def add_still(path, label, seconds):
    with Image.open(write_still(path, time=NOON + timedelta(seconds=seconds))) as dated:
        exif = dated.info["exif"]
    Image.fromarray(picture_of(label, CLASSES, seed=int(seconds))).save(path, exif=exif)


class Survey:
    def __init__(self, folder):
        self.folder, self.cards, self.out = folder, folder / "survey" / "may", folder / "results"
        self.model = make_model(folder / "model", CLASSES, roles={"empty": "empty", "person": "person"})
        for path, (label, seconds) in STILLS.items():
            add_still(self.cards / path, label, seconds)
        pictures = [picture_of(label, CLASSES) for label in ("empty", "fox", "fox", "empty") for _ in range(5)]
        write_clip(self.cards / "north/CLIP.MP4", pictures, 5, metadata={"creation_time": "2024-05-04T15:00:00Z"})
        (self.cards / "north/BAD.JPG").write_bytes(b"not a picture")
        (self.cards / "north/BAD.AVI").touch()
        self.run(self.cards)

    def run(self, source):
        ingest(self.model, source, self.out, adjuster="none")

    def ids(self, path):
        return [frame.id for frame in frames_of(self.out) if frame.file and frame.file.path == path]

    def correct(self, path, label, at=0, **options):
        review(self.out, [(self.ids(path)[at], label)], new_species=True, **options)

    def settle(self, first, label, **options):
        """Review the visit that begins with this file."""
        review(self.out, [(f"v{self.ids(first)[0][1:]}", label)], new_species=True, **options)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
