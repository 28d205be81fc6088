"""The race's card: distinct full-size photos, since repeats would flatter whatever skips work."""

import io
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.visits import Row, read_rows, with_time
from t3a.media.walk import image_files

SIZE = 2048, 1536
GRAIN, QUALITY = 5, 90  # which give a file about as large, and as slow to decode, as a camera's own


def enlarge(rows: Sequence[Row], images: Path, folder: Path, first: int = 0) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    grain = np.random.default_rng(0).normal(0, GRAIN, (*SIZE[::-1], 1)).astype(np.int16)
    for number, row in enumerate(rows, first):
        pixels = np.asarray(Image.open(images / row["file"]).convert("RGB").resize(SIZE, Image.Resampling.BICUBIC))
        grainy = (pixels + np.roll(grain, 97 * number, 0)).clip(0, 255).astype(np.uint8)
        Image.fromarray(grainy).save(file := io.BytesIO(), "JPEG", quality=QUALITY, subsampling="4:2:2")
        (folder / f"IMG_{number:05}.JPG").write_bytes(with_time(file.getvalue(), row, number))


def card_of(count: int, data: Path, originals: Path, work: Path) -> Path:
    """Up to half are `originals`, as they are. The rest are the camera trap's first frames, enlarged, in order."""
    if not (card := work / f"card-{count}").exists():
        real = image_files(originals)[: count // 2]
        rows = read_rows(data / "camera-trap/labels-timed.csv")[: count - len(real)]
        draft = card.with_suffix(".partial")
        (draft / "originals").mkdir(parents=True, exist_ok=True)
        for number, path in enumerate(real):
            shutil.copyfile(path, draft / f"originals/IMG_{number:05}.JPG")
        enlarge(rows, data / "camera-trap", draft / "enlarged", len(real))
        draft.rename(card)
    return card
