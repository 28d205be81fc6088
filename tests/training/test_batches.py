from collections import Counter
from itertools import islice

import numpy as np
import pytest
from PIL import Image

torch = pytest.importorskip("torch")

from torchvision import transforms  # noqa: E402

from t3a.data.labelled import Sample  # noqa: E402
from t3a_training.augment import augment, crop_box  # noqa: E402
from t3a_training.backbones import Backbone  # noqa: E402
from t3a_training.batches import plain_batches, plan_steps  # noqa: E402
from t3a_training.config import Options, resolve  # noqa: E402
from t3a_training.fine_tuning import rate_factor  # noqa: E402


def recipe(domains=3, training=6000, batch_norm=True, **options):
    return resolve(Options(**options), domains=domains, training=training, validation=1500, batch_norm=batch_norm)


def test_the_papers_protocol_is_domainbeds():
    config = recipe(protocol="paper", domains=20)
    assert (config.steps, config.batch_size, config.step_domains, config.validate_every) == (5001, 32, 20, 300)
    assert (config.learning_rate, config.head_learning_rate, config.balance) == (5e-5, 5e-5, 0)
    assert {rate_factor(config, done) for done in (0, 300, 5000)} == {1}
    assert recipe(protocol="paper", steps=10).steps == 10


def test_the_standard_recipe_follows_the_data_and_the_backbone():
    assert [recipe(training=count).steps for count in (100, 6000, 10**6)] == [150, 500, 5001]
    assert [recipe(domains=n).batch_size * recipe(domains=n).step_domains for n in (1, 3, 1000)] == [36, 36, 36]
    assert (recipe().learning_rate, recipe(batch_norm=False).learning_rate) == (5e-4, 5e-5)
    factors = [rate_factor(recipe(steps=100), done) for done in range(100)]
    assert factors[:20] == pytest.approx(np.arange(1, 21) / 20)
    assert factors[19:] == sorted(factors[19:], reverse=True)
    assert 0 < factors[-1] < 0.001


def test_each_domain_gives_every_image_before_it_repeats_one():
    domains = ["b"] * 12 + ["a"] * 3
    steps = list(islice(plan_steps(domains, recipe(domains=2, batch_size=4)), 6))
    a, b = (np.ravel([step[index] for step in steps]) for index in (0, 1))
    assert Counter(a) == {12: 8, 13: 8, 14: 8}
    assert sorted(b[:12]) == sorted(b[12:]) == list(range(12))
    assert list(b[:12]) != list(b[12:])


def test_with_many_cameras_a_step_stays_small_and_all_get_a_turn():
    domains = [f"camera{at}" for at in range(100) for _ in range(3)]
    steps = list(islice(plan_steps(domains, recipe(domains=100)), 100))
    assert {np.shape(step) for step in steps} == {(12, 3)}
    assert set(np.ravel(steps)) == set(range(300))


@pytest.mark.parametrize(("width", "height"), [(227, 227), (400, 300), (640, 360), (100, 900), (1, 1)])
def test_crops_are_distributed_as_torchvisions(width, height):
    random, image = np.random.default_rng(0), Image.new("RGB", (width, height))
    torch.manual_seed(0)
    ours = np.array([crop_box(width, height, random) for _ in range(500)])
    theirs = np.array([transforms.RandomResizedCrop.get_params(image, (0.7, 1), (3 / 4, 4 / 3)) for _ in range(500)])
    theirs = np.hstack([theirs[:, [1, 0]], theirs[:, [1, 0]] + theirs[:, [3, 2]]])
    np.testing.assert_allclose(ours.mean(0), theirs.mean(0), atol=0.015 * width)
    np.testing.assert_allclose(ours.std(0), theirs.std(0), atol=0.015 * width)


def test_half_the_pictures_flip_a_tenth_turn_grey_and_brightness_varies():
    pixels = np.full((16, 16, 3), (150, 90, 60), np.uint8)
    pixels[:, 8:] //= 3
    random = np.random.default_rng(0)
    made = np.array([augment(Image.fromarray(pixels), (8, 8), random) for _ in range(600)], float)
    assert np.mean(made[:, :, 0].sum((1, 2)) < made[:, :, -1].sum((1, 2))) == pytest.approx(0.5, abs=0.06)
    assert np.mean(np.ptp(made, axis=3).max((1, 2)) == 0) == pytest.approx(0.1, abs=0.04)
    assert np.ptp(made.mean((1, 2, 3))) > 30


def test_evaluation_sees_what_domainbeds_transform_gives(test_data):
    path = sorted((test_data / "camera-trap" / "CA-01").iterdir())[0]
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    backbone = Backbone(name="any", arguments={}, size=(224, 224), mean=mean, std=std, features=1)
    steps = [transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(mean, std)]
    (batch,) = plain_batches([Sample(path, "empty", "a")], backbone, torch.device("cpu"))
    torch.testing.assert_close(batch[0], transforms.Compose(steps)(Image.open(path).convert("RGB")))
