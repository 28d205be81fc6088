"""Each algorithm's own term is held to a value worked out in NumPy, on a network without hidden layers."""

import copy

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from scipy.special import log_softmax, softmax  # noqa: E402
from torch import nn  # noqa: E402

from t3a.base.errors import InputError  # noqa: E402
from t3a.data.labelled import read_labelled  # noqa: E402
from t3a_training import fine_tuning, run_folder  # noqa: E402
from t3a_training.algorithms import ALGORITHMS  # noqa: E402
from t3a_training.batches import Minibatch  # noqa: E402
from t3a_training.compute import Compute  # noqa: E402
from t3a_training.config import Options, resolve  # noqa: E402
from t3a_training.trainer import train  # noqa: E402

X = np.random.default_rng(0).normal(size=(3, 4, 6)) + np.arange(3)[:, None, None] / 2  # domain, image, feature
Y = np.array([[0, 1, 2, 0], [1, 1, 0, 2], [2, 0, 0, 0]])
BATCH = Minibatch(torch.tensor(X).float().flatten(0, 1), torch.tensor(Y).flatten(), torch.arange(3))
CPU = torch.device("cpu")


def make(name, featurizer=None, features=6, *, domains=3, half=None, rate=0.01, **settings):
    torch.manual_seed(0)
    kind = ALGORITHMS[name]
    if featurizer is None:
        featurizer = nn.Linear(6, 6, bias=False)
        nn.init.eye_(featurizer.weight)
    options = Options(protocol="paper", learning_rate=rate, settings=kind.all_settings(settings))
    config = resolve(options, domains=domains, training=100, validation=10, batch_norm=False)
    return kind(kind.network_type(featurizer, features, 3), config, torch.ones(3), Compute(CPU, half))


def apply(layer, values):
    return values @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()


def risk(logits, labels):
    return -np.take_along_axis(log_softmax(logits, -1), labels[..., None], -1)[..., 0].mean(-1)


def risks(algorithm):
    return risk(apply(algorithm.network.classifier, X), Y)


def loss(algorithm, done=0):
    return pytest.approx(algorithm.update(BATCH, done).item(), rel=1e-4)


def test_erm():
    erm = make("erm")
    assert risks(erm).mean() == loss(erm)


@pytest.mark.parametrize(("done", "weight"), [(499, 1), (500, 100)])
def test_irm_penalises_the_slope_of_each_risk_by_a_scale(done, weight):
    irm = make("irm")
    logits = apply(irm.network.classifier, X)
    even, odd = (
        (risk(1.0001 * logits[:, at::2], Y[:, at::2]) - risk(0.9999 * logits[:, at::2], Y[:, at::2])) / 0.0002
        for at in (0, 1)
    )
    assert risks(irm).mean() + weight * (even * odd).mean() == loss(irm, done)


def test_vrex_penalises_the_variance_of_risks_and_restarts_adam():
    vrex = make("vrex", anneal_steps=2)
    for done, weight in enumerate((1, 1, 10, 10)):
        assert risks(vrex).mean() + weight * risks(vrex).var() == pytest.approx(vrex.loss(BATCH, done).item(), rel=1e-4)
    for done in range(3):
        vrex.update(BATCH, done)
    assert {int(state["step"]) for state in vrex.optimizers[0].state.values()} == {1}


def test_groupdro_multiplies_its_weights_by_each_steps_risks():
    dro = make("groupdro", eta=2.0)
    for steps in (1, 2):
        assert softmax(2.0 * steps * risks(dro)) @ risks(dro) == pytest.approx(dro.loss(BATCH, 0).item(), rel=1e-4)


def test_groupdro_weighs_domains_by_name_where_a_step_sees_only_some():
    dro = make("groupdro", domains=5, eta=1.0)
    dro.loss(BATCH._replace(domains=torch.tensor([0, 2, 4])), 0)
    np.testing.assert_allclose(dro.log_weights[::2], risks(dro) - risks(dro).mean(), atol=1e-5)
    assert not dro.log_weights[1::2].any()


def test_mixup_blends_images_and_labels_alike():
    mixup, expected = make("mixup", alpha=2.0), []
    torch.manual_seed(1)
    order, shares = torch.randperm(3).tolist(), torch.distributions.Beta(2.0, 2.0).sample((3,)).tolist()
    for at, share in enumerate(shares):
        one, other = order[at], order[(at + 1) % 3]
        logits = apply(mixup.network.classifier, share * X[one] + (1 - share) * X[other])
        expected.append(share * risk(logits, Y[one]) + (1 - share) * risk(logits, Y[other]))
    torch.manual_seed(1)
    assert np.mean(expected) == loss(mixup)


def test_mldg_adds_the_gradient_after_a_real_adam_step_on_another_domain():
    mldg, two = make("mldg", domains=2, beta=3.0), Minibatch(BATCH.images[:8], BATCH.labels[:8], torch.arange(2))
    expected = torch.zeros(3, 6)
    for first, second in ((slice(4), slice(4, 8)), (slice(4, 8), slice(4))):
        trial = copy.deepcopy(mldg.network)
        adam = torch.optim.Adam(trial.parameters(), 0.01)
        for rows, weight in ((first, 1), (second, 3)):
            adam.zero_grad()
            nn.functional.cross_entropy(trial(two.images[rows]), two.labels[rows]).backward()
            expected += weight * trial.classifier.weight.grad / 2
            adam.step()
    before = mldg.network.classifier.weight.detach().clone()
    mldg.update(two, 0)
    torch.testing.assert_close(mldg.network.classifier.weight.grad, expected)
    torch.testing.assert_close(mldg.network.classifier.weight, before - 0.01 * expected.sign())


def coral_distance(one, other):
    return ((one.mean(0) - other.mean(0)) ** 2).mean() + ((np.cov(one.T) - np.cov(other.T)) ** 2).mean()


def mmd_distance(one, other):
    def kernel(these, those):
        squares = np.array([((a - b) ** 2).sum() for a in these for b in those])
        return sum(np.exp(-(10.0**power) * squares).mean() for power in range(-3, 4))

    return kernel(one, one) + kernel(other, other) - 2 * kernel(one, other)


@pytest.mark.parametrize(("name", "distance"), [("coral", coral_distance), ("mmd", mmd_distance)])
def test_alignment_penalises_the_mean_distance_between_domains(name, distance):
    algorithm = make(name, gamma=5.0)
    penalty = np.mean([distance(X[0], X[1]), distance(X[0], X[2]), distance(X[1], X[2])])
    assert risks(algorithm).mean() + 5 * penalty == loss(algorithm)


@pytest.mark.parametrize("name", ["dann", "cdann"])
def test_adversaries_subtract_the_discriminators_loss_and_take_turns(name):
    dann = make(name, depth=2, width=5, gradient_penalty=40.0, **{"lambda": 2.0})
    seen, weights, domains = X.reshape(12, 6), np.full(12, 1 / 12), np.repeat([0, 1, 2], 4)
    if name == "cdann":
        seen, weights = (
            seen + dann.embedding.weight.detach().numpy()[Y.ravel()],
            1 / (3 * np.array([6, 3, 3]))[Y.ravel()],
        )

    def own_domain(values):
        hidden = apply(dann.discriminator[0], values).clip(0)
        return log_softmax(apply(dann.discriminator[-1], hidden), 1)[np.arange(12), domains]

    slopes = np.array([(own_domain(seen + 1e-6 * step) - own_domain(seen)) / 1e-6 for step in np.eye(6)])
    confusion = -weights @ own_domain(seen) + 40 * (slopes**2).sum(0).mean()
    assert risks(dann).mean() - 2 * confusion == loss(copy.deepcopy(dann))
    for done, moving in ((0, [True, False]), (1, [False, True])):
        watched = (dann.network.featurizer.weight, dann.discriminator[0].weight)
        before = [one.clone() for one in watched]
        dann.update(BATCH, done)
        assert [not torch.equal(*pair) for pair in zip(before, watched, strict=True)] == moving


def test_mtl_gives_the_head_a_moving_mean_of_the_domain():
    mtl = make("mtl", ema=0.9)
    for share in (0.9, 0.99):
        both = np.concatenate([X, share * X.mean(1, keepdims=True).repeat(4, 1)], 2)
        assert risk(apply(mtl.network.classifier, both), Y).sum() == pytest.approx(mtl.loss(BATCH, 0).item(), rel=1e-4)
    both = np.concatenate([X[0], X[0].mean(0, keepdims=True).repeat(4, 0)], 1)
    np.testing.assert_allclose(mtl.network(BATCH.images[:4]).detach(), apply(mtl.network.classifier, both), atol=1e-5)


def test_arm_adds_each_domains_mean_context_as_a_channel():
    arm = make("arm", nn.Sequential(nn.Conv2d(3, 6, 1), nn.Flatten()))
    arm.network.context = nn.Conv2d(3, 1, 1)
    pixels, stem = X[..., :3], arm.network.featurizer[0]
    context = pixels.mean(1) @ arm.network.context.weight.detach().numpy().ravel() + arm.network.context.bias.item()
    both = np.concatenate([pixels, context[:, None, None].repeat(4, 1)], 2)
    features = both @ stem.weight.detach().numpy()[:, :, 0, 0].T + stem.bias.detach().numpy()
    found = arm.loss(BATCH._replace(images=BATCH.images[:, :3, None, None]), 0).item()
    assert found == pytest.approx(risk(apply(arm.network.classifier, features), Y).mean(), rel=1e-4)


def test_sagnet_swaps_styles_and_contents():
    sagnet, rows = make("sagnet", adversarial_weight=0.5), X.reshape(12, 6)
    mean, variance = rows.mean(1, keepdims=True), rows.var(1, ddof=1, keepdims=True)
    content = (rows - mean) / np.sqrt(variance + 1e-5)
    torch.manual_seed(1)
    share, other, third = torch.rand(12, 1).numpy(), torch.randperm(12).numpy(), torch.randperm(12).numpy()
    styled = content * np.sqrt(share * variance + (1 - share) * variance[other] + 1e-5)
    styled += share * mean + (1 - share) * mean[other]
    styles = content[third] * np.sqrt(variance + 1e-5) + mean
    torch.manual_seed(1)
    np.testing.assert_allclose(sagnet.with_random_style(BATCH.images), styled, atol=1e-5)
    found = sagnet.adversarial_loss(sagnet.with_random_content(BATCH.images)).item()
    assert found == pytest.approx(-0.5 * log_softmax(apply(sagnet.style_head, styles), 1).mean(), rel=1e-4)
    torch.manual_seed(1)
    assert risk(apply(sagnet.network.classifier, styled), Y.ravel()) == loss(sagnet)


def test_rsc_mutes_the_top_features_of_the_images_that_rely_on_them():
    rsc, rows, labels = make("rsc"), X.reshape(12, 6), Y.ravel()
    head, muted = rsc.network.classifier, rows.copy()
    np.put_along_axis(muted, np.argsort(head.weight.detach().numpy()[labels])[:, -2:], 0, 1)  # a third of six
    lost = (softmax(apply(head, rows), 1) - softmax(apply(head, muted), 1))[np.arange(12), labels]
    spared = np.argsort(lost)[:8]
    muted[spared] = rows[spared]
    assert risk(apply(head, muted), labels) == loss(rsc)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_learns_colours_that_hold_in_an_unseen_domain(name):
    featurizer = nn.Sequential(nn.Conv2d(3, 16, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    algorithm, labels = make(name, featurizer, 16, rate=0.03), torch.arange(6) % 3

    def images(brightness):
        return torch.eye(3)[labels, :, None, None] + brightness + 0.3 * torch.randn(6, 3, 2, 2)

    for done in range(80):
        batch = Minibatch(torch.cat([images(-0.3), images(0), images(0.3)]), labels.repeat(3), torch.arange(3))
        algorithm.train().update(batch, done)
    right = torch.cat([algorithm.network.eval()(images(0.15)).argmax(1) == labels for _ in range(10)])
    assert right.float().mean() > 0.9


@pytest.mark.parametrize("name", ["mldg", "cdann", "sagnet", "irm", "mmd"])
def test_fp16_with_loss_scaling_takes_the_same_steps(name):
    plain, scaled = make(name), make(name, half=torch.float16)
    scaled.compute.scaler = torch.amp.GradScaler("cpu", init_scale=64.0)
    for algorithm in (plain, scaled):
        torch.manual_seed(1)
        for done in range(2):
            algorithm.update(BATCH, done)
    torch.testing.assert_close(scaled.network.classifier.weight, plain.network.classifier.weight, atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_trains_a_real_network_and_resumes_exactly(name, folders, tiny, tmp_path, monkeypatch):
    settings = {"anneal_steps": 2} if name in ("irm", "vrex") else {}
    options = tiny(algorithm=name, steps=3, batch_size=2, image_size=16, dropout=0.1, settings=settings)
    samples = read_labelled([folders])[::3]
    monkeypatch.setattr(fine_tuning, "CHECKPOINT_SECONDS", 0)
    train(samples, tmp_path / "whole", options)

    def stop(stage, done, total):
        if (stage, done) == ("training", 1):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(samples, tmp_path / "resumed", options, progress=stop)
    assert (tmp_path / "resumed" / run_folder.RESUME).exists()
    train(samples, tmp_path / "resumed", options)
    whole, resumed = (run_folder.load_run(tmp_path / one).network.state_dict() for one in ("whole", "resumed"))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": "CORAL", "settings": {"gama": 1}}, "Did you mean 'gamma'"),
        ({"algorithm": "dann", "settings": {"depth": 2.5}}, "a whole number from 2"),
        ({"algorithm": "coral", "batch_size": 1}, "two images from each domain"),
        ({"algorithm": "coral", "freeze_backbone": True}, "by ERM alone"),
        ({"algorithm": "Group-DRO", "target": "east"}, "there is only one"),
    ],
)
def test_what_cannot_work_is_refused(folders, tiny, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        train(read_labelled([folders / "east", folders / "west"]), tmp_path, tiny(**changes))


def test_every_draw_of_the_search_is_a_valid_setting():
    random = np.random.default_rng(0)
    for kind in ALGORITHMS.values():
        for _ in range(50):
            drawn = {name: setting.draw(random) for name, setting in kind.SETTINGS.items()}
            assert kind.all_settings(drawn) == drawn
