from dataclasses import replace
from datetime import timedelta
from itertools import count

import pytest

import t3a
from t3a.adjusters import Head
from t3a.model import Model
from t3a.model.manifest import HEAD, SOURCE
from t3a.model.writing import seal
from tests.cards import NOON
from tests.models import picture_of

# The colour model knows every other one. It takes a hare for a deer or a fox, and a stoat for nothing or a deer.
HUES = ("empty", "stoat", "deer", "hare", "fox", "lynx")


@pytest.fixture
def record():
    """Add visits to a results folder, each as (what it shows, its review or None, frames). Returns the ids."""
    hours = count()

    def add(model, folder, visits, camera="gate"):
        ids = []
        with t3a.Runtime(getattr(model, "folder", model), state=folder, precision="fp32") as runtime:
            stream = runtime.stream(camera, adjuster="none")
            for shown, said, frames in visits:
                hour = next(hours)
                for second in range(frames):
                    time = NOON + timedelta(hours=hour, seconds=second)
                    ids.append(stream.classify(picture_of(shown, HUES, size=(32, 32), seed=hour), time=time).id)
                    if said:
                        stream.correct(ids[-1], said, new_species=True)
        return ids

    return add


def truthful(*shown, each=4):
    return [(name, name, 1) for _ in range(each) for name in shown]


def answers(model, *shown):
    """What the model's head calls ten unseen pictures of each."""
    with t3a.Runtime(model.folder, precision="fp32") as runtime:
        plain = runtime.stream("plain", adjuster="none")
        return [{plain.classify(picture_of(one, HUES, seed=9000 + n)).label for n in range(10)} for one in shown]


def without_source(folder):
    """Make it someone else's model."""
    model = Model.open(folder)
    for name in (SOURCE, "manifest.json"):
        (folder / name).unlink()
    seal(folder, replace(model.manifest), {HEAD: Head(model.head.weight, model.head.bias, empty=0).to_arrays()})
    return Model.open(folder)
