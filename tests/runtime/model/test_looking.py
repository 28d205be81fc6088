import io
import json
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import t3a
from t3a.base.errors import DeviceError, FrameError, ModelError
from t3a.engine.observer import Observer
from t3a.media import Crop, Fit, prepare
from t3a.media.box import WHOLE, Box, Detection
from t3a.media.decode import decode
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.folder import checksum
from t3a.model.looking import locate
from tests.models import CLASSES, colour_of, make_model, scene_of

DEER, FOX = Box(0.625, 0.125, 0.25, 0.25), Box(0.125, 0.5, 0.25, 0.25)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    kinds = {1: {}, 2: {"looks": 2}, "sizes": {"looks": 2, "second_size": (48, 40)}}
    return {kind: Model.open(make_model(tmp_path_factory.mktemp("looks") / "m", **own)) for kind, own in kinds.items()}


def observe(model, frame, *boxes, **options):
    with Featurizer(model, device="cpu") as featurizer:
        detections = [Detection(box) for box in boxes] or None
        seen = Observer(model, featurizer, thumbnails=True).observe(frame, detections=detections, **options)
    return seen, [CLASSES[model.head.logits(one.features[None]).argmax()] for one in seen.looks]


def encoded(pixels, kind="JPEG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=98, **options)
    return file.getvalue()


@pytest.mark.parametrize("form", [np.asarray, Image.fromarray, encoded])
@pytest.mark.parametrize("crop", [None, "top=12.5%,left=50%"])
def test_the_second_look_finds_the_animal_and_says_where_in_the_whole_picture(models, form, crop):
    seen, labels = observe(models[2], form(scene_of(("deer", DEER))), crop=Crop.parse(crop))
    x, y, width, height = seen.looks[0].box
    assert labels == ["deer"]
    assert (x + width / 2, y + height / 2) == pytest.approx((0.75, 0.25), abs=0.07)
    thumbnail = Image.open(io.BytesIO(seen.thumbnail))
    assert thumbnail.width == thumbnail.height
    assert thumbnail.getpixel((thumbnail.width // 2,) * 2) == pytest.approx(colour_of("deer"), abs=12)


@pytest.mark.parametrize("looks", [1, 2, "sizes"])
@pytest.mark.parametrize("crop", [None, "left=10%,bottom=20%"])
def test_each_given_box_gets_its_own_answer_whatever_the_others(models, looks, crop):
    frame, crop = encoded(scene_of(("deer", DEER), ("fox", FOX))), Crop.parse(crop)
    seen, labels = observe(models[looks], frame, DEER, FOX, crop=crop)
    assert (labels, [one.box for one in seen.looks]) == (["deer", "fox"], [DEER, FOX])
    assert np.array_equal(seen.looks[1].features, observe(models[looks], frame, FOX, crop=crop)[0].looks[0].features)


def test_the_whole_frame_is_a_box_like_any_other(models):
    frame = encoded(scene_of(("deer", DEER)))
    own, given = observe(models[1], frame)[0], observe(models[1], frame, WHOLE)[0]
    assert np.array_equal(own.looks[0].features, given.looks[0].features)
    assert (own.looks[0].box, own.thumbnail) == (WHOLE, given.thumbnail)


@pytest.mark.parametrize("form", [np.asarray, encoded])
def test_a_part_has_detail_that_the_first_look_lost(form):
    frame = np.zeros((1024, 1024, 3), np.uint8)
    frame[:, np.arange(1024) % 8 < 4] = 255
    picture = prepare(form(frame), (32, 32))
    (part,) = picture.parts([Box(0.5, 0.5, 0.04, 0.04)])
    assert picture.pixels.std() < 5
    assert part.pixels.std() > 70


@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("crop", [None, Crop.parse("top=64,bottom=32")])
def test_a_jpeg_is_decoded_down_to_its_boxes_alone_and_gives_the_same_parts(options, crop):
    random = np.random.default_rng(0)
    content = encoded(random.integers(0, 256, (512, 640, 3), np.uint8), **options)
    for ending in (b"\xff\xd9", b"\xff\xd9and more", *([] if "progressive" in options else [b"", bytes(2048)])):
        picture = prepare(content[:-2] + ending, Fit((32, 32), interpolation="lanczos"), crop=crop)
        whole = replace(picture, original=lambda at_least, depth, decode=picture.original: decode(at_least))
        for _ in range(3):
            boxes = [Box(*random.uniform(0.1, 0.7, 2), *random.uniform(0.02, 0.3, 2)) for _ in range(2)]
            for part, expected in zip(picture.parts(boxes), whole.parts(boxes), strict=True):
                assert np.abs(part.pixels.astype(int) - expected.pixels).max() <= 1
        top = picture.original((256, 256), depth=0.25)
        assert top.depth == 1 if "progressive" in options else 0.25 < top.depth < 0.35


@pytest.mark.parametrize("crop", [None, Crop.parse("top=64,left=10%")])
def test_with_a_detail_a_file_is_decoded_again_only_for_a_very_small_part(monkeypatch, crop):
    content, calls = encoded(scene_of(("deer", DEER), ("fox", FOX), size=(1000, 1300))), []
    twice = prepare(content, Fit((32, 32)), crop=crop)
    expected = [twice, *twice.parts([DEER, FOX, Box(0.6, 0.1, 0.1, 0.1)])]
    monkeypatch.setattr("t3a.media.picture.decode", lambda *given, **more: calls.append(1) or decode(*given, **more))
    once = prepare(content, Fit((32, 32), detail=6), crop=crop)
    for view, other in zip([once, *once.parts([DEER, FOX, Box(0.6, 0.1, 0.1, 0.1)])], expected, strict=True):
        assert (view.width, view.height) == (other.width, other.height)
        assert np.abs(view.pixels.astype(int) - other.pixels).mean() < 3
    assert len(calls) == 1
    small = Box(0.7, 0.2, 0.02, 0.02)
    (sharp,), calls[:] = twice.parts([small]), []
    coarse = prepare(content, Fit((32, 32), detail=2), crop=crop)
    assert np.array_equal(next(coarse.parts([small])).pixels, sharp.pixels) and len(calls) == 2


def test_boxes_are_on_the_upright_picture(models):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = encoded(np.rot90(scene_of(("deer", DEER), ("fox", FOX))), exif=exif)
    assert observe(models[1], sideways, DEER, FOX)[1] == ["deer", "fox"]


@pytest.mark.parametrize("fit", [Fit((16, 24)), Fit((16, 16), "cover", crop_fraction=0.9)])
def test_any_box_of_any_picture_gives_a_part(fit):
    random = np.random.default_rng(0)
    for _ in range(200):
        height, width = (int(side) for side in 2 ** random.uniform(0, 8, 2))
        box = Box(*random.choice([0, 1, *random.uniform(-0.1, 1, 3)], 2), *random.choice([0, 1, random.random()], 2))
        (part,) = prepare(np.full((height, width, 3), 77, np.uint8), fit).parts([box])
        assert part.pixels.shape == (*fit.size, 3)
        assert (part.pixels == 77).all()


def test_cells_that_agree_outvote_a_likelier_one_and_two_animals_are_not_averaged():
    votes = np.array([[0.35, 0.2, 0.2, 0.1, 0.1], [0.33, 0.79, 0.7, 0.2, 0.2], [0.32, 0.81, 0.7, 0.2, 0.2]])
    assert locate(votes) == pytest.approx((0.7, 0.6, 0.2, 0.2), abs=0.002)
    with pytest.raises(FrameError, match="not finite"):
        locate(votes * np.nan)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("looks", [2, "sizes"])
def test_a_stream_looks_twice_at_each_precision(models, looks, precision):
    with t3a.Runtime(models[looks].folder, device="cpu", precision=precision) as runtime:
        frames = [scene_of(("deer", DEER)), scene_of(("fox", FOX))]
        assert [runtime.stream("north").classify(frame).source_label for frame in frames] == ["deer", "fox"]


def test_each_size_has_its_own_batches_on_an_accelerator(models, monkeypatch):
    frame, model = scene_of(("deer", DEER)), models["sizes"]
    expected = Observer(model, Featurizer(model, device="cpu", precision="fp16")).observe(frame).looks[0].features
    monkeypatch.setattr("t3a.model.featurizer.featurizer.device_of", lambda provider: "cuda")
    threads = threading.active_count()
    with Featurizer(model, providers=["CPUExecutionProvider"]) as featurizer:
        assert np.array_equal(Observer(model, featurizer).observe(frame).looks[0].features, expected)
        assert threading.active_count() == threads + 2
    assert threading.active_count() == threads


def test_the_second_looks_graph_is_held_to_its_checksum_and_its_probes(tmp_path):
    model = Model.open(make_model(tmp_path / "m", looks=2, second_size=(48, 40)))
    other = make_model(tmp_path / "other", looks=2, second_size=(48, 40), seed=1)
    path = shutil.copy(other / "second_look.fp32.onnx", model.folder)
    with pytest.raises(ModelError, match=r"second_look\.fp32\.onnx is damaged"):
        Featurizer(model, device="cpu", precision="fp32")
    model.manifest.checksums["second_look.fp32.onnx"] = checksum(Path(path))
    with pytest.raises(DeviceError, match="wrong features"):
        Featurizer(model, device="cpu", precision="fp32")


def test_a_manifest_with_impossible_cells_is_refused(tmp_path):
    path = make_model(tmp_path / "m", looks=2) / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"cells": -3}))
    with pytest.raises(ModelError, match="cells is -3"):
        Model.open(path.parent)
