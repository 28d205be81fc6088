import io

import numpy as np
import pytest
from PIL import Image

from t3a.media import Fit, prepare


def noise(height, width):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8))


@pytest.mark.parametrize(
    ("shape", "resize", "scaled", "corner"),
    [
        ((90, 120), "cover", (53, 40), (10, 4)),
        ((120, 90), "cover", (40, 53), (4, 10)),
        ((20, 20), "cover", (40, 40), (4, 4)),
        ((90, 120), "stretch", (40, 40), (4, 4)),
    ],
)
def test_it_is_a_resize_and_then_a_centre_crop(shape, resize, scaled, corner):
    image, (left, top) = noise(*shape), corner
    expected = np.asarray(image.resize(scaled, Image.Resampling.BICUBIC), int)[top : top + 32, left : left + 32]
    assert np.abs(Fit((32, 32), resize, "bicubic", 0.8)(image) - expected).max() <= 1


def test_a_long_strip_is_never_scaled_whole():
    assert Fit((224, 224), "cover")(noise(1, 1_000_000)).shape == (224, 224, 3)


def test_a_cropped_pictures_thumbnail_has_true_proportions():
    picture = prepare(noise(300, 400), Fit((32, 32), "cover"))
    assert ((picture.width, picture.height), Image.open(io.BytesIO(picture.thumbnail())).size) == ((400, 300), (32, 32))


def test_oversampling_comes_nearer_to_the_reference():
    noise(512, 512).save(file := io.BytesIO(), "JPEG")
    exact = Fit((64, 64))(Image.open(file)).astype(int)
    for frame in (file.getvalue(), np.asarray(Image.open(file))):
        once, twice = (
            np.abs(prepare(frame, Fit((64, 64), oversample=times)).pixels - exact).mean() for times in (1, 2)
        )
        assert twice < once / 2
