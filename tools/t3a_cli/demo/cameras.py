"""Simulated cameras that photograph scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI, CC BY 4.0)."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFilter
from sklearn.datasets import load_digits

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SIDE = 96
EMPTY_SHARE = 0.1
FIRST_DAY = datetime(2025, 5, 1)
DAYS = 42


@dataclass(frozen=True)
class Camera:
    name: str
    ground: tuple[int, int, int]
    ink: tuple[int, int, int]
    tilt: float  # degrees
    blur: float  # pixels
    noise: float  # grey levels
    burst: int = 1  # frames for each visit


SOURCES = (
    Camera("meadow", ground=(60, 105, 55), ink=(240, 230, 190), tilt=0, blur=0.5, noise=5),
    Camera("creek", ground=(40, 70, 110), ink=(215, 230, 245), tilt=-4, blur=1.5, noise=7),
    Camera("ridge", ground=(115, 85, 60), ink=(250, 235, 215), tilt=4, blur=1, noise=6),
)
NEW = Camera("marsh", ground=(85, 95, 95), ink=(190, 200, 195), tilt=14, blur=3, noise=12, burst=3)


def photograph(folder: Path, digits: int | None = None) -> None:
    """Write `sources/` and `card/`, each with a folder for each camera, and `labels.csv` for all their pictures.

    No handwritten digit appears at two cameras, so the new camera's are all unseen.
    """
    dataset, rng = load_digits(), np.random.default_rng(0)
    shares = np.array_split(rng.permutation(len(dataset.target))[:digits], len(SOURCES) + 1)
    rows = []
    for camera, share in zip((*SOURCES, NEW), shares, strict=True):
        visits = [(NAMES[dataset.target[at]], dataset.images[at] / 16) for at in share]
        visits += [("empty", np.zeros((8, 8)))] * round(EMPTY_SHARE * len(share))
        place = Path("card" if camera is NEW else "sources", camera.name)
        (folder / place).mkdir(parents=True)
        frames = (
            (visits[at], start + timedelta(seconds=second))
            for at, start in zip(rng.permutation(len(visits)), _visit_times(len(visits), rng), strict=True)
            for second in range(camera.burst)
        )
        for number, ((label, strokes), time) in enumerate(frames, 1):
            file = place / f"IMG_{number:04}.JPG"
            exif = Image.Exif()
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
            _picture(strokes, camera, rng).save(folder / file, quality=90, exif=exif)
            rows.append((file.as_posix(), label, camera.name, time.isoformat(" ")))
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([("file", "label", "domain", "time"), *rows])


def _visit_times(count: int, rng: np.random.Generator) -> Iterator[datetime]:
    """In order, at least five minutes apart, and most often at dawn and dusk."""
    hours = np.arange(DAYS * 24 * 12) / 12
    chance = 0.15 + np.exp(-((hours % 24 - 6) ** 2) / 4) + np.exp(-((hours % 24 - 20) ** 2) / 6)
    for slot in np.sort(rng.choice(len(hours), count, replace=False, p=chance / chance.sum())):
        yield FIRST_DAY + timedelta(minutes=5 * int(slot))


def _picture(strokes: np.ndarray, camera: Camera, rng: np.random.Generator) -> Image.Image:
    mask = Image.fromarray(np.pad(255 * strokes, 1).astype(np.uint8)).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    mask = mask.rotate(rng.normal(camera.tilt, 4), Image.Resampling.BILINEAR, translate=tuple(rng.normal(0, 2, 2)))
    inked = np.asarray(mask.filter(ImageFilter.GaussianBlur(camera.blur)))[..., None] / 255
    light = rng.uniform(0.85, 1.1)
    pixels = light * (inked * camera.ink + (1 - inked) * camera.ground) + rng.normal(0, camera.noise, (SIDE, SIDE, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
