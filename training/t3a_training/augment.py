"""DomainBed's augmentation, drawn from a generator of its own so that threads can share the work."""

import math

import numpy as np
from PIL import Image, ImageEnhance
from torchvision.transforms.functional import adjust_hue

from t3a.media import resize_reference

AREA = (0.7, 1.0)
ASPECT = (3 / 4, 4 / 3)
JITTER = 0.3
GREY = 0.1
ENHANCERS = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)


def augment(image: Image.Image, size: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """A random resized crop, flip, colour jitter and greyscale. Returns uint8 (height, width, 3)."""
    image = Image.fromarray(resize_reference(image.crop(crop_box(image.width, image.height, random)), size))
    if random.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    for which in random.permutation(len(ENHANCERS) + 1):
        amount = random.uniform(-JITTER, JITTER)
        image = ENHANCERS[which](image).enhance(1 + amount) if which < len(ENHANCERS) else adjust_hue(image, amount)
    if random.random() < GREY:
        image = image.convert("L").convert("RGB")
    return np.asarray(image)


def crop_box(width: int, height: int, random: np.random.Generator) -> tuple[int, int, int, int]:
    """Ten tries for a box of random area and shape; failing that, the largest central one of an allowed shape."""
    for _ in range(10):
        area = width * height * random.uniform(*AREA)
        aspect = math.exp(random.uniform(*np.log(ASPECT)))
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < across <= width and 0 < down <= height:
            left, top = int(random.integers(width - across + 1)), int(random.integers(height - down + 1))
            return left, top, left + across, top + down
    across, down = min(width, round(height * ASPECT[1])), min(height, round(width / ASPECT[0]))
    left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down
