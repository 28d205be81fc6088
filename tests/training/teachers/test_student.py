"""On made-up features: four that the names read, with much noise, and eight in which the classes lie apart."""

import pytest

torch = pytest.importorskip("torch")

from t3a_training.teachers.student import Evidence, Names, Student  # noqa: E402

DEER, FOX, LYNX, EMPTY, UNKNOWN = range(5)
NAMES = Names(30 * torch.eye(5)[:4], torch.zeros(4), 30 * torch.eye(5)[4:])


def pictures(labels, noise):
    labels = torch.tensor(labels)
    named = 0.3 * torch.eye(5)[labels] + noise * torch.randn(len(labels), 5)
    seen = 0.8 * torch.eye(40)[labels] + 0.12 * torch.randn(len(labels), 40)
    return torch.cat([named, seen], 1), labels


def taught(features, scores):
    nothing = torch.zeros(len(features), 5)
    student = Student(NAMES, features, Evidence(scores, torch.arange(len(features)), nothing, nothing), EMPTY)
    weight, bias = student.head(torch.ones(len(features), dtype=torch.bool))
    return lambda others: (NAMES(others) @ weight.T + bias).argmax(1)


def test_the_student_beats_the_names_and_still_finds_what_it_was_never_shown():
    torch.manual_seed(0)
    features, labels = pictures([DEER, FOX, EMPTY] * 100, noise=0.13)
    answer = taught(features, torch.where(labels == EMPTY, 0.1, 0.95))
    features, labels = pictures([DEER, FOX, EMPTY] * 100, noise=0.13)
    by_names = (NAMES.logits(features)[0].argmax(1) == labels).float().mean()
    assert (answer(features) == labels).float().mean() > by_names + 0.05
    features, labels = pictures([LYNX, UNKNOWN] * 20, noise=0.02)
    assert (answer(features) == labels).all()


def test_a_box_that_many_visits_repeat_is_background_although_the_detector_half_believes_it():
    torch.manual_seed(0)
    animals, stump = pictures([DEER, FOX] * 20, noise=0.05)[0], pictures([DEER], noise=0)[0]
    stump[0, :5], stump[0, 5:] = 0.1, torch.eye(40)[20]
    stumps = stump + 0.01 * torch.randn(60, 45)
    answer = taught(torch.cat([animals, stumps]), torch.cat([torch.full((40,), 0.95), torch.full((60,), 0.5)]))
    assert (answer(stumps) == EMPTY).all() and (answer(animals) != EMPTY).all()
