"""What a fixed camera sees, sound or spoiled."""

from functools import cache

import numpy as np
from PIL import Image, ImageFilter


@cache
def _scene(place, radius=0):
    coarse = np.random.default_rng(place).uniform(0.3, 1, (24, 32, 1)) * (220, 250, 170)
    scene = Image.fromarray(coarse.astype(np.uint8)).resize((128, 96), Image.Resampling.BICUBIC)
    return np.asarray(scene.filter(ImageFilter.GaussianBlur(radius)), float)


def view_of(fault=None, seed=0, *, place=0, light=1.0, veil=0.8, grey=False):
    """A uint8 RGB array (96, 128, 3), with a sensor's noise and a banner."""
    scene = {
        None: _scene(place),
        "moved": _scene(place + 100),
        "blocked": _scene(place + 200, 16),
        "fogged": (1 - veil) * _scene(place) + veil * 150,
        "dark": 0.03 * _scene(place),
    }[fault]
    scene = light * (scene.mean(2, keepdims=True).repeat(3, 2) if grey else scene)
    pixels = (scene + np.random.default_rng(seed).normal(0, 1, (96, 128, 1))).clip(0, 255).astype(np.uint8)
    pixels[-6:] = 255 * (np.arange(128) // 3 % 2)[:, None]
    return pixels
