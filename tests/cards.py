"""Files as cameras write them, for the tests' colour model."""

import csv
import shutil
import subprocess
import threading
from datetime import datetime, timedelta
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from t3a.base.progress import silent
from t3a.engine.pipeline import Pipeline
from t3a.model import Model
from t3a.outputs.file_writer import cell_text
from t3a.outputs.frames_csv import HEADER, frame_rows
from t3a.sources.cards.ingest import Ingest, Options
from t3a.sources.cards.scan import Source
from t3a.store import Results
from tests.models import picture_of

NOON = datetime(2024, 5, 4, 12)


def blend(seed):
    """A picture between two classes, on which an adjuster's history shows."""
    rng = np.random.default_rng(seed)
    one, other = (picture_of(int(label), seed=seed).astype(float) for label in rng.permutation(3)[:2])
    share = rng.uniform(0.5, 0.9)
    return (share * one + (1 - share) * other).astype(np.uint8)


def write_still(path, label="deer", time=None, seed=0):
    exif = Image.Exif()
    if time:
        tags = exif[ExifTags.IFD.Exif] = {}  # Pillow 10 would not save what is put in `get_ifd`
        tags[ExifTags.Base.DateTimeOriginal] = time.strftime("%Y:%m:%d %H:%M:%S")
        tags[ExifTags.Base.SubsecTimeOriginal] = f"{time.microsecond // 1000:03}"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(blend(seed) if label is None else picture_of(label, seed=seed)).save(path, exif=exif.tobytes())
    return path


def write_card(folder, count, first=0):
    for number in range(count):
        seed = first + number
        write_still(folder / f"IMG_{number:04}.JPG", None, NOON + timedelta(seconds=20 * seed), seed)


def write_clip(path, pictures, rate=10, codec="mpeg4", metadata=None, options=None, coding=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, rate=Fraction(rate), options=coding)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    return path


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")
    subprocess.run(["exiftool", "-q", "-overwrite_original", *arguments], check=True)


def ingest(model, source, out, camera=None, progress=silent, stop=None, client=None, **options):
    with Pipeline(Model.open(model), out, threads=1) as pipeline:
        found, stop = Source.find(source, camera), stop or threading.Event()
        return Ingest(pipeline, found, Options(**options), stop, client).run(progress)


def frames_of(out):
    with Results.open(out) as results:
        return list(results.frames())


def current_rows(out):
    with Results.open(out) as results:
        return [dict(zip(HEADER, map(cell_text, row), strict=True)) for row in frame_rows(results)]


def predictions(out):
    with (out / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
