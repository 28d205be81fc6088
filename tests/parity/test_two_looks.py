"""From boxes to a device that looks twice, on scenes whose class cannot be told at the size of the first look."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

torch = pytest.importorskip("torch")

import timm  # noqa: E402

import t3a  # noqa: E402
from t3a.base.errors import InputError  # noqa: E402
from t3a.base.progress import silent  # noqa: E402
from t3a.data.labelled import with_detections  # noqa: E402
from t3a.data.samples import Sample  # noqa: E402
from t3a.media import prepare  # noqa: E402
from t3a.media.box import Box, Detection  # noqa: E402
from t3a.model import PRECISIONS  # noqa: E402
from t3a.model.featurizer import Featurizer  # noqa: E402
from t3a.model.featurizer.likeness import relative_error  # noqa: E402
from t3a.model.looking import look  # noqa: E402
from t3a_export.checkpoint import on_pixels  # noqa: E402
from t3a_export.exporting import export_model  # noqa: E402
from t3a_export.parity import overlaps  # noqa: E402
from t3a_training import found_boxes, locator, looker, recipes  # noqa: E402
from t3a_training.compute import Compute  # noqa: E402
from t3a_training.config import Options, default_backbone  # noqa: E402
from t3a_training.looker import even_light  # noqa: E402
from t3a_training.novelty import novelty_targets  # noqa: E402
from t3a_training.run_folder import load_run  # noqa: E402
from t3a_training.sources import Sources  # noqa: E402
from t3a_training.teachers.finder import find_boxes  # noqa: E402
from t3a_training.trainer import train  # noqa: E402

SIDE, ANIMAL, SIZE = 256, 48, 48
CLASSES = ("across", "down")


@pytest.fixture(scope="module", autouse=True)
def small_recipes():
    """The real recipes, on networks that are small enough for a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name, network in {"fast": "test_resnet", "accurate": "test_vit"}.items():
            patch.setitem(recipes.RECIPES, name, replace(recipes.RECIPES[name], network=network, size=SIZE))
        patch.setattr(locator, "STEPS", 100)
        yield


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Three cameras. The animal is a red square with fine stripes, which the first look's resizing blurs away."""
    folder, random, samples = tmp_path_factory.mktemp("scenes"), np.random.default_rng(0), []
    for camera in ("east", "north", "west"):
        ground = Image.fromarray(random.integers(40, 90, (4, 4, 3), np.uint8)).resize((SIDE, SIDE))
        for number in range(40):
            pixels, (x, y) = np.array(ground), random.integers(0, SIDE - ANIMAL, 2).tolist()
            stripes = np.broadcast_to(50 * np.sin(np.arange(ANIMAL) * 1.5), (ANIMAL, ANIMAL))
            stripes = stripes if number % 2 else stripes.T
            pixels[y : y + ANIMAL, x : x + ANIMAL] = stripes[..., None] + (200, 110, 110)
            Image.fromarray(pixels).save(path := folder / f"{camera}{number}.bmp")
            box = Box(x / SIDE, y / SIDE, ANIMAL / SIDE, ANIMAL / SIDE)
            samples.append(Sample(path, CLASSES[number % 2], camera, boxes=(box,)))
    return samples


def fit(samples, folder, backbone="fast", **options):
    return train(samples, folder, Options(backbone=backbone, pretrained=False, target="west", **options), device="cpu")


def half_boxed(samples):
    return [replace(one, boxes=()) if at % 4 < 2 else one for at, one in enumerate(samples)]


def unboxed(samples):
    return [replace(one, boxes=()) for one in samples]


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, fit(half_boxed(scenes), folder)


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    return export_model(trained[0], tmp_path_factory.mktemp("exported") / "model")


def test_a_second_look_sees_what_one_cannot(scenes, trained, tmp_path):
    once = fit(unboxed(scenes), tmp_path, looks=1)
    assert trained[1].score.left_out
    assert once.score.accuracy < 0.8 < 0.9 < trained[1].score.accuracy


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_device_finds_the_animal_on_a_new_camera(scenes, exported, precision):
    new = [one for one in scenes if one.domain == "west"]
    with t3a.Runtime(exported.folder, device="cpu", precision=precision, threads=1) as runtime:
        seen = [runtime.stream("west").classify(one.path) for one in new]
    assert np.mean([answer.source_label == one.label for answer, one in zip(seen, new, strict=True)]) >= 0.9
    assert overlaps(np.array([one.box for one in seen]), np.array([one.boxes[0] for one in new])).mean() > 0.6
    assert exported.fit.detail == 3
    parity = exported.manifest.variants[precision].parity
    assert min(parity["box_overlap"], parity["mean_cosine"]) > {"fp32": 0.9999, "fp16": 0.99, "int8": 0.9}[precision]


def test_a_transformer_takes_a_shallow_look_and_then_a_deep_one_on_the_device_as_in_pytorch(scenes, tmp_path):
    backbone = fit(scenes[20:], tmp_path / "run", "accurate").record.backbone
    model = export_model(tmp_path / "run", tmp_path / "model")
    assert model.widths == {(48, 48): 128 + 5 * 9, (49, 49): 128}
    assert model.graph("fp32").stat().st_size < 0.85 * model.graph("fp32", 1).stat().st_size
    original = on_pixels(load_run(tmp_path / "run").featurizer, model.manifest.preprocessing)

    def seen(graph):
        cells = backbone.locator.cells
        return np.stack(
            [look(prepare(one.path, model.fit), graph, cells, one.boxes)[0].features for one in scenes[-8:]]
        )

    for precision, limit in {"fp32": 1e-4, "fp16": 0.005, "int8": 0.04}.items():
        with Featurizer(model, device="cpu", precision=precision) as featurizer:
            assert relative_error(seen(featurizer), seen(original)) < limit
        assert model.manifest.variants[precision].parity["box_overlap"] > 1 - 3 * limit


def test_a_detectors_boxes_teach_as_those_in_data_do(scenes, trained, tmp_path):
    images = [
        {"file": one.path.name, "detections": [{"category": "1", "conf": 0.9, "bbox": box} for box in one.boxes]}
        for one in half_boxed(scenes)
    ]
    (tmp_path / "found.json").write_text(json.dumps({"images": images, "detection_categories": {"1": "animal"}}))
    assert fit(with_detections(unboxed(scenes), tmp_path / "found.json"), trained[0]).score == trained[1].score
    with pytest.raises(InputError, match="boxes have been added, removed or changed"):
        fit(scenes, trained[0])


@pytest.mark.parametrize("wins", [False, True])
def test_without_boxes_it_looks_twice_only_if_that_wins(scenes, tmp_path, monkeypatch, wins):
    from t3a_training import frozen

    real = frozen.choose_penalty

    def scored(examples, *others):
        """Give the candidate with two looks, which is tried first, the better or the worse figures."""
        choices.append(real(examples, *others))
        better = wins == (len(choices) == 1)
        return replace(choices[-1], loss=0.1 if better else 0.7, accuracy=0.9 if better else 0.5)

    choices = []
    monkeypatch.setattr(frozen, "choose_penalty", scored)
    backbone = fit(unboxed(scenes), tmp_path).record.backbone
    assert (backbone.locator is not None, backbone.features) == (wins, choices[not wins].heads[0][0].shape[1])
    assert fit(unboxed(scenes), tmp_path).record.backbone == backbone


@pytest.fixture
def detector(scenes, monkeypatch):
    """Stands in for the detector, whose weights are too large for a test: the true box, among worse ones."""
    corner = Box(0, 0, 0.1, 0.1)
    known = {
        one.path: (Detection(corner, "person", 0.99), Detection(one.boxes[0], score=0.9), Detection(corner, score=0.6))
        for one in scenes
    }
    calls = []
    monkeypatch.setattr(found_boxes, "find_boxes", lambda paths, *_: calls.append(paths) or known)
    return known, calls


def test_without_boxes_the_detectors_teach_as_well_as_given_ones(scenes, detector, tmp_path, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **more: create(name, **more))
    outcome = train(unboxed(scenes), tmp_path / "found", Options(backbone="fast", target="west"), device="cpu")
    assert outcome.score == fit(scenes, tmp_path / "given").score
    assert not any("west" in path.name for paths in detector[1] for path in paths)


def test_a_detector_that_finds_nothing_or_cannot_be_had_is_not_asked_again(
    scenes, detector, tmp_path, monkeypatch, caplog
):
    (known, calls), sources = detector, Sources(tuple(unboxed(scenes)), (False,) * len(scenes))
    known.update(dict.fromkeys(known, (Detection(Box(0, 0, 0.1, 0.1), score=0.4),)))
    assert found_boxes.with_found_boxes(sources, tmp_path / "other things", None, silent) == sources
    assert list(map(len, calls)) == [found_boxes.TRIAL]

    monkeypatch.setattr(found_boxes, "find_boxes", partial(find_boxes, name=str(tmp_path)))  # a folder without weights
    for _ in range(2):
        assert found_boxes.with_found_boxes(sources, tmp_path / "offline", Compute.choose("cpu"), silent) == sources
    assert caplog.text.count("going on without the detector's boxes") == 1


def test_without_boxes_the_subject_is_what_the_camera_does_not_show_otherwise(scenes):
    torch.manual_seed(0)
    maps, cells = torch.randn(16, 25).repeat(8, 1, 1), torch.randperm(25)[:8]
    maps[torch.arange(8), :, cells] = torch.randn(8, 16)
    samples = [*scenes[:7], replace(scenes[7], label="empty")]
    targets = novelty_targets(maps.unflatten(2, (5, 5)), samples)
    assert {row: int(target[0].argmax()) for row, target in targets.items()} == dict(enumerate(cells[:7].tolist()))


def test_even_light_gives_a_dark_corner_the_contrast_of_a_lit_one():
    texture = torch.randn(1, 1, 64, 64, generator=torch.manual_seed(0)).expand(1, 3, 64, 64)
    evened = even_light(torch.cat([1 + 1.2 * texture, -1.8 + 0.3 * texture], 3))
    lit, dark = evened[..., :40], evened[..., -40:]
    assert abs(lit.mean() - dark.mean()) < 0.1
    assert dark.std() > 0.7 * lit.std()


@pytest.mark.parametrize(
    ("options", "backbone"),
    [({}, "accurate"), ({"freeze_backbone": True, "looks": 1}, "accurate"), ({"steps": 10}, "resnet18")],
)
def test_the_default_is_a_recipe_unless_an_option_speaks_of_fine_tuning(options, backbone):
    assert default_backbone(Options(**options)) == backbone


def test_the_second_look_of_a_transformer_gives_the_class_token_of_the_whole_network(monkeypatch):
    monkeypatch.setattr(looker, "KEPT", 1)
    body = timm.create_model("test_vit", num_classes=0, img_size=SIZE, init_values=0.5).eval()
    both = looker.TwoSizeLooker(body, looker.Stage(index=3, channels=64, cells=9, attends=False), (SIZE + 1,) * 2)
    images = torch.randn(2, 3, SIZE + 1, SIZE + 1, generator=torch.manual_seed(0))
    torch.testing.assert_close(both(images), body(images[..., :SIZE, :SIZE]))
