import copy

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from scipy.special import log_softmax, softmax  # noqa: E402
from torch import nn  # noqa: E402

from t3a.base.errors import InputError  # noqa: E402
from t3a_training.baselines import Source  # noqa: E402
from t3a_training.baselines.catalogue import METHODS, load_method  # noqa: E402

IMAGES = 2 + torch.randn(8, 3, 4, 4, generator=torch.Generator().manual_seed(0))
LOGITS = np.array([[5.0, 0, 0], [0, 1, 0.5], [0, 0, 4]])  # the first and the last are above 0.9


def make(name, featurizer=None, **setting):
    torch.manual_seed(0)
    layers = (nn.Conv2d(3, 5, 3), nn.BatchNorm2d(5), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    network = nn.Sequential(featurizer or nn.Sequential(*layers), nn.Linear(5, 3)).eval().requires_grad_(False)
    kind, before = METHODS[name], copy.deepcopy(network)
    method = kind(Source(*network, 0.01, 0), **{key: values[0] for key, values in kind.grid.items()} | setting)
    return method, network, before, before[0](IMAGES) if kind.head_only else IMAGES


@pytest.mark.parametrize(
    ("name", "setting", "changed"),
    [
        ("tent-full", {}, {"0.1"}),
        ("tent-norm", {}, {"0.1"}),
        ("shot-window", {}, {"0.0", "0.1"}),
        ("tent-bn", {}, set()),
        ("tent-c", {}, {"1"}),
        ("bn-norm", {}, set()),
        ("pl", {"threshold": 0}, {"0.0", "0.1", "1"}),
        ("pl", {"threshold": 1}, set()),
        ("pl-c", {"threshold": 0}, {"1"}),
        ("shot", {}, {"0.0", "0.1"}),
        ("shot-im", {}, {"0.0", "0.1"}),
    ],
)
def test_each_changes_only_its_own_layers(name, setting, changed):
    method, network, before, batch = make(name, **setting)
    assert method.step(batch).isfinite().all()
    old = before.state_dict()
    assert {key.rpartition(".")[0] for key, new in network.state_dict().items() if not new.equal(old[key])} == changed


def test_losses():
    entropy = -(softmax(LOGITS, 1) * log_softmax(LOGITS, 1)).sum(1).mean()
    pseudo, shares = -log_softmax(LOGITS, 1)[[0, 2], [0, 2]].mean(), softmax(LOGITS, 1).mean(0)
    information = entropy + shares @ np.log(shares + 1e-5)
    expected = {"tent-c": entropy, "pl-c": pseudo, "shot-im": information, "shot": information + 0.1 * pseudo}
    assert {name: make(name)[0].loss(torch.tensor(LOGITS)).item() for name in expected} == pytest.approx(expected)


def test_tent_norm_keeps_batch_statistics_and_takes_layer_norm():
    method, _, before, _ = make("tent-norm")
    torch.testing.assert_close(method.step(IMAGES[:1]), before(IMAGES[:1]))
    method, network, before, _ = make("tent-norm", nn.Sequential(nn.Flatten(), nn.Linear(48, 5), nn.LayerNorm(5)))
    method.step(IMAGES[:1])
    assert network[0][1].weight.equal(before[0][1].weight) and not network[0][2].weight.equal(before[0][2].weight)
    with pytest.raises(InputError, match="has none"):
        make("tent-norm", nn.Sequential(nn.Flatten(), nn.Linear(48, 5)))


def test_shot_window_gives_one_frame_the_gradient_that_it_has_in_a_batch():
    def gradient(method, logits):
        logits = logits.clone().requires_grad_()
        return torch.autograd.grad(method.loss(logits), logits)[0][-1] * len(logits)

    method = make("shot-window", rate=0, weight=0)[0]
    images = 5 * torch.randn(40, 3, 4, 4, generator=torch.Generator().manual_seed(1))
    earlier = torch.cat([method.step(image[None]) for image in images])
    last, batched = torch.tensor([[0, 1, 0.5]]), make("shot", weight=0)[0]
    expected = gradient(batched, torch.cat([earlier[-31:], last]))
    torch.testing.assert_close(gradient(method, last), expected, atol=1e-4, rtol=0)
    assert expected.abs().max() > 0.01 > 100 * gradient(batched, last).abs().max()


def test_the_grids_are_the_papers():
    for name in ("tent-full", "tent-bn", "tent-c", "pl", "pl-c", "shot", "shot-im"):
        assert (METHODS[name].grid["rate"], METHODS[name].grid["steps"]) == ((0.1, 1, 10), (1, 3))


@pytest.mark.parametrize("name", ["bn-norm", "tent-full"])
def test_batch_norm_uses_the_batchs_own_statistics(name):
    method, _, before, _ = make(name)
    torch.testing.assert_close(method.step(IMAGES), before.train()(IMAGES))


def test_tent_bn_standardises_features_and_learns_its_scale():
    method, _, before, features = make("tent-bn", rate=10)
    first = method.step(features)
    torch.testing.assert_close(first, before[1](nn.BatchNorm1d(5)(features)), atol=1e-4, rtol=0)
    assert method.loss(method.step(features)) < method.loss(first)
    assert method.step(features[:1]).isfinite().all()


def test_logits_are_those_before_the_last_update():
    (one, _, before, features), three = make("tent-c", rate=10), make("tent-c", rate=10, steps=3)[0]
    answers = [one.step(features) for _ in range(3)]
    torch.testing.assert_close(answers[0], before[1](features))
    torch.testing.assert_close(three.step(features), answers[2])


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="backbone has none"):
        make("tent-full", nn.Flatten())
    with pytest.raises(InputError, match="cannot be loaded: ModuleNotFoundError"):
        load_method("nowhere:Method", tmp_path)
    with pytest.raises(InputError, match="not a subclass"):
        load_method("pathlib:Path", tmp_path)
