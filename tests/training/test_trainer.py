import json
import logging
import shutil

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from safetensors.torch import load_file  # noqa: E402

from t3a.base.errors import DeviceError, InputError  # noqa: E402
from t3a.data.labelled import read_labelled  # noqa: E402
from t3a_training import fine_tuning  # noqa: E402
from t3a_training.compute import Compute  # noqa: E402
from t3a_training.run_folder import load_run  # noqa: E402
from t3a_training.trainer import train  # noqa: E402
from tests.training.pictures import CLASSES, draw, make_folders  # noqa: E402

FINISHED = {"run.json", "split.jsonl", "metrics.jsonl", "best.safetensors", "last.safetensors"}


class Interrupted(Exception):
    pass


def stop_at(stage, count):
    def progress(name, done, total):
        if name == stage and done >= count:
            raise Interrupted

    return progress


def accuracy(folder, samples):
    run = load_run(folder)
    features = torch.cat(list(Compute.choose("cpu").outputs(run.featurizer, samples, run.backbone))).numpy()
    guesses = np.array(run.classes)[(features @ run.weight.T + run.bias).argmax(1)]
    return np.mean(guesses == [sample.label for sample in samples])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def samples(folders):
    return read_labelled([folders])


@pytest.fixture(scope="module")
def finished(samples, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train(samples, folder, tiny(target="west", steps=40, batch_size=8, validate_every=15))
    return folder


def test_it_learns_a_domain_that_it_never_saw(finished, samples):
    run = load_run(finished)
    assert run.classes == CLASSES
    assert {sample.domain for sample in run.sources.samples} == {"east", "north"}
    assert (len(run.train_samples), len(run.validation_samples)) == (48, 12)
    assert accuracy(finished, [sample for sample in samples if sample.domain == "west"]) >= 0.9
    assert [line["step"] for line in metrics(finished)] == [15, 30, 40]
    assert set(contents(finished)) == FINISHED


def test_the_best_weights_are_those_of_the_best_validation(samples, tiny, tmp_path, monkeypatch):
    # The last step's rate wrecks the network, so the best weights must be older ones.
    monkeypatch.setattr(fine_tuning, "rate_factor", lambda config, done: 1 if done < 20 else 300)
    outcome = train(samples, tmp_path, tiny(steps=21, validate_every=10))
    *_, best, last = metrics(tmp_path)
    assert outcome.score.step == best["step"] == 20
    assert best["accuracy"] > last["accuracy"]
    assert accuracy(tmp_path, load_run(tmp_path).validation_samples) == pytest.approx(best["accuracy"])
    weights = [load_file(tmp_path / f"{name}.safetensors")["classifier.weight"] for name in ("best", "last")]
    assert not torch.equal(*weights)


def test_a_seed_decides_everything(samples, tiny, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train(samples, tmp_path / name, tiny(seed=seed), device="cpu")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert all(contents(tmp_path / "c")[name] != content for name, content in contents(tmp_path / "a").items())


@pytest.mark.parametrize("half", [None, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("stop", [0, 3])
def test_an_interrupted_run_ends_bit_for_bit_the_same(samples, tiny, tmp_path, monkeypatch, half, stop):
    """Mixed precision runs here on the CPU, with the same autocast and loss scaling as on CUDA."""
    monkeypatch.setattr(Compute, "choose", lambda device: Compute(torch.device("cpu"), half))
    monkeypatch.setattr(fine_tuning, "CHECKPOINT_SECONDS", 0)
    options = tiny(backbone="test_vit", image_size=16, steps=6, validate_every=4, batch_size=2)
    train(samples, tmp_path / "whole", options)
    with pytest.raises(Interrupted):
        train(samples, tmp_path / "cut", options, progress=stop_at("training", stop))
    assert (tmp_path / "cut" / "resume.safetensors").exists() == bool(stop)
    train(samples, tmp_path / "cut", options)
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")
    assert load_run(tmp_path / "cut").weight.dtype == np.float32


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device")
def test_it_learns_on_cuda_with_mixed_precision(samples, tiny, tmp_path):
    assert Compute.choose("auto").half is not None
    train(samples, tmp_path, tiny(target="west", steps=60, batch_size=8), device="cuda")
    assert accuracy(tmp_path, [sample for sample in samples if sample.domain == "west"]) >= 0.9


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_is_never_replaced_silently(samples, tiny, tmp_path):
    with pytest.raises(DeviceError, match="--device cpu"):
        train(samples, tmp_path, tiny(), device="cuda")


def test_a_frozen_run_keeps_its_backbone_and_resumes_its_features(samples, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("t3a_training.frozen.CHUNK", 32)
    options = tiny(freeze_backbone=True, backbone="test_convnext")
    train(samples, tmp_path / "whole", options, device="cpu")
    with pytest.raises(Interrupted):
        train(samples, tmp_path / "cut", options, device="cpu", progress=stop_at("computing features", 80))
    seen = []
    train(samples, tmp_path / "cut", options, device="cpu", progress=lambda *report: seen.append(report))
    assert seen[0] == ("computing features", 64, 90)
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")
    train(samples, tmp_path / "other", options.model_copy(update={"balance": 1.0, "target": "east"}), device="cpu")
    one, other = (load_file(tmp_path / name / "best.safetensors") for name in ("whole", "other"))
    assert {name for name in one if not torch.equal(one[name], other[name])} == {"classifier.weight", "classifier.bias"}


def test_a_folder_refuses_other_options_and_other_data(finished, samples, tiny):
    before = contents(finished)
    options = tiny(target="west", steps=40, batch_size=8, validate_every=15)
    with pytest.raises(InputError, match=r"--target was west and is now unset; --steps was 40 and is now 50"):
        train(samples, finished, options.model_copy(update={"steps": 50, "target": None}))
    with pytest.raises(InputError, match="other data"):
        train(samples[1:], finished, options)
    train(samples, finished, options.model_copy(update={"target": "WEST"}), progress=stop_at("training", 0))
    assert contents(finished) == before


def test_a_run_follows_images_that_moved(finished, folders, tiny, tmp_path):
    moved, run = shutil.copytree(folders, tmp_path / "moved"), shutil.copytree(finished, tmp_path / "run")
    train(read_labelled([moved]), run, tiny(target="west", steps=40, batch_size=8, validate_every=15))
    assert all(sample.path.is_relative_to(moved) for sample in load_run(run).sources.samples)


def test_files_that_are_not_a_runs_are_left_alone(samples, tiny, tmp_path):
    (tmp_path / "metrics.jsonl").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        train(samples, tmp_path, tiny())
    assert contents(tmp_path) == {"metrics.jsonl": b"mine"}


@pytest.mark.parametrize("frozen", [False, True])
def test_unreadable_images_are_named_and_domains_need_not_share_classes(tiny, tmp_path, caplog, frozen):
    data = make_folders(tmp_path / "data", each=5)
    shutil.rmtree(data / "east" / "plain")
    draw(data / "west" / "target only" / "0.png", "plain", np.random.default_rng(0))
    half, text = data / "east" / "down" / "00.png", data / "north" / "broken" / "0.jpg"
    half.write_bytes(half.read_bytes()[:200])
    text.parent.mkdir()
    text.write_text("not a picture")
    with caplog.at_level(logging.WARNING):
        outcome = train(read_labelled([data]), tmp_path / "run", tiny(target="west", freeze_backbone=frozen))
    for mention in (str(half), str(text), "'broken'", "'target only'"):
        assert mention in caplog.text
    assert outcome.record.classes == CLASSES
    assert outcome.training + outcome.validation == {"across": 10, "down": 9, "plain": 5}
    assert half not in {sample.path for sample in load_run(tmp_path / "run").sources.samples}


def test_an_image_that_vanishes_stops_the_run_until_it_is_back(tiny, tmp_path):
    samples = read_labelled([make_folders(tmp_path / "data", each=2)])

    def unplug(stage, done, total):
        if stage == "training":
            (tmp_path / "data").rename(tmp_path / "away")

    with pytest.raises(InputError, match="Put it back"):
        train(samples, tmp_path / "run", tiny(), progress=unplug)
    (tmp_path / "away").rename(tmp_path / "data")
    assert train(samples, tmp_path / "run", tiny()).score.step == 2


@pytest.mark.parametrize("frozen", [False, True])
def test_too_few_images_to_validate_still_give_a_model(tiny, tmp_path, frozen):
    samples = read_labelled([make_folders(tmp_path / "data", each=1)])
    outcome = train(samples, tmp_path / "run", tiny(freeze_backbone=frozen))
    assert outcome.score.accuracy is None
    assert load_run(tmp_path / "run").validation_samples == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": "wes"}, "Did you mean 'west'"),
        ({"algorithm": "magic"}, "expected one of: erm"),
        ({"backbone": "resnt18"}, "did you mean resnet18"),
        ({"backbone": "resnet18.nothing"}, "could not load the backbone"),
        ({"backbone": "test_convnext", "image_size": 8}, "another --image-size"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(samples, tiny, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        train(samples, tmp_path / "run", tiny(**changes))
    assert not (tmp_path / "run").exists()


def test_data_that_cannot_be_learned_is_refused(samples, tiny, tmp_path):
    east = [sample for sample in samples if sample.domain == "east"]
    with pytest.raises(InputError, match="only the class 'down'"):
        train([sample for sample in samples if sample.label == "down"], tmp_path, tiny())
    with pytest.raises(InputError, match="only domain"):
        train(east, tmp_path, tiny(target="east"))
    with pytest.raises(InputError, match="raise --batch-size"):
        train(east, tmp_path, tiny(batch_size=1))
    with pytest.raises(InputError, match="lower --learning-rate"):
        train(east, tmp_path, tiny(learning_rate=1e30, steps=5))


@pytest.mark.parametrize("name", ["run.json", "split.jsonl", "best.safetensors"])
def test_a_damaged_run_folder_names_the_file(finished, tmp_path, name):
    run = shutil.copytree(finished, tmp_path / "run")
    (run / name).write_bytes((run / name).read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load_run(run)


def test_a_newer_or_missing_run_folder_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"has no run\.json"):
        load_run(tmp_path)
    (tmp_path / "run.json").write_text('{"version": 4, "anything": "else"}')
    with pytest.raises(InputError, match="format version 4; this release reads up to 3"):
        load_run(tmp_path)
