"""Small labelled images that a tiny network learns in a few steps."""

import numpy as np
from PIL import Image

CLASSES = ("across", "down", "plain")


def draw(path, label, random, tint=(1.0, 1.0, 1.0)):
    """Stripes of the class's direction, which survive flips, crops and changes of colour."""
    wave = 70 * np.sin(np.arange(32) * 0.8 + random.uniform(0, 6.3))
    pattern = {"across": wave[:, None, None], "down": wave[None, :, None]}.get(label, 0)
    pixels = (128 + pattern + random.normal(0, 12, (32, 32, 3))) * tint
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
    return path


def make_folders(root, domains=("east", "north", "west"), each=10):
    random = np.random.default_rng(0)
    for domain in domains:
        tint = random.uniform(0.7, 1, 3)
        for label in CLASSES:
            for number in range(each):
                draw(root / domain / label / f"{number:02}.png", label, random, tint)
    return root
