import pytest

torch = pytest.importorskip("torch")

import timm  # noqa: E402

from t3a.base.errors import InputError  # noqa: E402
from t3a.data.labelled import read_labelled  # noqa: E402
from t3a_training.backbones import PAPER_BACKBONES, checked_backbone, has_batch_norm  # noqa: E402
from t3a_training.folding import fold_batch_norm  # noqa: E402
from t3a_training.run_folder import load_run  # noqa: E402
from t3a_training.trainer import train  # noqa: E402


@pytest.mark.parametrize(
    ("name", "features"),
    [("test_efficientnet", 256), ("mobilenetv3_small_050", 1024), ("deit_tiny_distilled_patch16_224", 192)],
)
def test_other_families_train_and_load_at_a_chosen_size(folders, tiny, tmp_path, name, features):
    train(read_labelled([folders / "east"]), tmp_path, tiny(backbone=name, steps=1))
    run = load_run(tmp_path)
    assert run.size == (32, 32)
    assert run.weight.shape == (3, features)
    assert run.featurizer(torch.zeros(2, 3, 32, 32)).shape == (2, features)


def test_weights_come_from_a_local_folder(folders, tiny, tmp_path, monkeypatch):
    original = timm.create_model("test_resnet")
    timm.models.save_for_hf(original, tmp_path / "weights", safe_serialization=True)
    monkeypatch.chdir(tmp_path)
    options = tiny(backbone="local-dir:weights", pretrained=True, freeze_backbone=True)
    train(read_labelled([folders / "east"]), tmp_path / "run", options)
    monkeypatch.undo()
    assert torch.equal(load_run(tmp_path / "run").featurizer.conv1[0].weight, original.conv1[0].weight)


def test_timms_default_weights_learn_real_images_with_the_default_rates(test_data, tiny, tmp_path):
    samples = read_labelled([test_data / "pacs-sample" / "PACS" / "photo"])
    options = tiny(backbone="resnet18", pretrained=True, image_size=64, steps=25, batch_size=16, validate_every=25)
    outcome = train(samples, tmp_path, options)
    assert outcome.record.backbone.name == "resnet18.a1_in1k"
    assert outcome.score.accuracy > 0.5  # chance is 0.14


def test_the_papers_ten_names_are_timm_models_of_the_papers_widths():
    with torch.device("meta"):
        widths = [timm.create_model(name, num_classes=0).num_features for name in PAPER_BACKBONES.values()]
    assert widths == [512, 2048, 6144, 6144, 4096, 768, 1024, 768, 768, 1024]
    assert checked_backbone("vit-b16") == "ViT-B16"


def test_folding_keeps_a_resnets_answers_and_survives_the_run_folder(folders, tiny, tmp_path):
    network, images = timm.create_model("test_resnet", zero_init_last=False), torch.randn(4, 3, 32, 32)
    network(3 * images + 1)  # gives the batch norms statistics of their own
    before = network.eval()(images)
    fold_batch_norm(network, (32, 32))
    assert not has_batch_norm(network)
    torch.testing.assert_close(network.train()(images), before, atol=1e-5, rtol=0)
    train(read_labelled([folders / "east"]), tmp_path, tiny(batch_norm="folded"))
    assert not has_batch_norm(load_run(tmp_path).featurizer)
    with pytest.raises(InputError, match="do not fold"):
        fold_batch_norm(timm.create_model("test_efficientnet"), (32, 32))
