"""From image files to labels: PyTorch with the reference T3A against the exported model in `t3a.Runtime`."""

import numpy as np
import pytest
from PIL import Image

torch = pytest.importorskip("torch")

from torchvision import transforms  # noqa: E402

import t3a  # noqa: E402
from t3a.data.labelled import read_labelled  # noqa: E402
from t3a.model.featurizer.installation import CUDA, cuda_driver, import_onnxruntime  # noqa: E402
from t3a.sources.evaluation.evaluate import choose_frames  # noqa: E402
from t3a_export.exporting import export_model  # noqa: E402
from t3a_training.config import Options  # noqa: E402
from t3a_training.reference import ReferenceT3A  # noqa: E402
from t3a_training.run_folder import load_run  # noqa: E402
from t3a_training.trainer import train  # noqa: E402

SIZE = 136  # about a third of the work of 224. tools/benchmarks/accuracy.py makes the same comparison at full size
HAS_CUDA = CUDA in import_onnxruntime().get_available_providers() and bool(cuda_driver())
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not HAS_CUDA, reason="onnxruntime has no CUDA here"))]
FOLDS = {"pacs-sample": ("pacs-sample/PACS", "cartoon", 5), "camera-trap": ("camera-trap/labels.csv", "quarter3", 15)}


@pytest.fixture(scope="module", params=FOLDS)
def fold(request, test_data, tmp_path_factory):
    """A pretrained ResNet-18's model folder, a whole domain that it never saw, and PyTorch's labels for that."""
    data, target, every = FOLDS[request.param]
    folder, samples = tmp_path_factory.mktemp(request.param), read_labelled([test_data / data])
    train(samples[::every], folder / "run", Options(target=target, freeze_backbone=True, image_size=SIZE))
    model, run = export_model(folder / "run", folder / "model", precisions=["fp32"]), load_run(folder / "run")

    frames = choose_frames(samples, target)
    steps = [transforms.Resize(run.size), transforms.ToTensor(), transforms.Normalize(run.mean, run.std)]
    images = torch.stack([transforms.Compose(steps)(Image.open(frame.path).convert("RGB")) for frame in frames])
    features = torch.cat([run.featurizer(batch) for batch in images.to(memory_format=torch.channels_last).split(16)])
    weight, bias = torch.tensor(run.weight), torch.tensor(run.bias)
    adjuster = ReferenceT3A(weight, bias, model.tuning.max_supports)
    logits = features @ weight.T + bias, torch.cat([adjuster.step(row) for row in features.split(1)])
    return model.folder, frames, *(np.array(run.classes)[one.argmax(1).numpy()] for one in logits)


@pytest.mark.parametrize("device", DEVICES)
def test_the_runtime_gives_pytorchs_labels(fold, device):
    model, frames, plain, adapted = fold
    with t3a.Runtime(model, device=device, precision="fp32", threads=1) as runtime:
        camera = runtime.stream("target", adjuster="t3a")
        seen = [camera.classify(frame.path) for frame in frames]
    truth = np.array([frame.label for frame in frames])
    assert np.mean(plain != adapted) > 0.03, "T3A changes too few labels here for a match to prove anything"
    for labels, expected in (([one.source_label for one in seen], plain), ([one.label for one in seen], adapted)):
        assert np.mean(labels == expected) >= 0.995
        assert np.mean(labels == truth) == pytest.approx(np.mean(expected == truth), abs=0.003)
        assert np.mean(labels == truth) > 0.3
