"""Models to move between, and what `t3a upgrade` does, in this process."""

from datetime import timedelta

from PIL import Image

from t3a.base.progress import silent
from t3a.engine.observer import Observer
from t3a.engine.pipeline import next_precision
from t3a.engine.upgrading.reclassify import reclassify
from t3a.engine.upgrading.upgrade import upgrade
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.store import Results, adjuster_state
from tests.cards import NOON
from tests.models import HUES, picture_of


def hue(name, seed=0):
    return picture_of(name, HUES, seed=seed)


def write_hues(folder, names, first=0):
    """One still to a visit."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(names, first):
        time = NOON + timedelta(hours=seed)
        Image.fromarray(hue(name, seed)).save(folder / f"{time:%Y%m%d_%H%M%S}.png")


def move(folder, path, *, again=False, progress=silent):
    model = Model.open(path)
    with Results.open(folder) as results:
        precision = next_precision(results, model)
    with Featurizer(model, precision=precision, threads=1) as featurizer:
        observer = Observer(model, featurizer)
        done = upgrade(folder, model, observer, featurizer.precision)
        return reclassify(folder, model, observer, progress) if again else done


def state_of(folder, camera="gate"):
    with Results.open(folder) as results:
        return {
            name: array.tobytes()
            for name, array in adjuster_state.load_adjuster(results, results.camera(camera))[0].state().items()
        }


def taught(folder, camera="gate"):
    """The corrections that the saved state holds, by `seq`."""
    with Results.open(folder) as results:
        record = results.camera(camera)
        arrays, classes = (
            adjuster_state.load_adjuster(results, record)[0].state(),
            results.model_of(record.model).classes,
        )
        return {
            int(seq): classes[k] for seq, k in zip(arrays["correction_ids"], arrays["correction_labels"], strict=True)
        }
