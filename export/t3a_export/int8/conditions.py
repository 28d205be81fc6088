"""Varies the calibration pictures, because the model will meet cameras whose pictures the sources do not show.

Ranges taken from a few similar cameras clip on a new one, and that costs more than rounding does.
"""

import numpy as np
from PIL import Image, ImageEnhance, ImageOps


def varied(pixels: np.ndarray) -> np.ndarray:
    """Leave every other picture of uint8 (n, height, width, 3) as it is, and show the rest under other conditions."""
    rng = np.random.default_rng(0)
    pictures = pixels.copy()
    for picture in pictures[1::2]:
        picture[:] = _vary(Image.fromarray(picture), rng)
    return pictures


def _vary(image: Image.Image, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.4:  # infrared
        image = ImageOps.grayscale(image).convert("RGB")
    else:
        image = ImageEnhance.Color(image).enhance(rng.uniform(0.7, 1.4))
    image = ImageEnhance.Brightness(image).enhance(2 ** rng.uniform(-1.5, 0.4))
    image = ImageEnhance.Contrast(image).enhance(2 ** rng.uniform(-1, 0.4))
    share = 2 ** rng.uniform(-1.5, 0)  # nearer subjects
    left, top = rng.uniform(0, 1 - share, 2) * image.size
    box = (left, top, left + share * image.width, top + share * image.height)
    return np.asarray(image.resize(image.size, Image.Resampling.BILINEAR, box))
