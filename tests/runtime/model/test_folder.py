import json
import shutil

import pytest

from t3a.base.errors import InputError, ModelError
from t3a.model import Model
from t3a.model.writing import drafting, seal
from tests.models import make_model


@pytest.fixture
def folder(tmp_path):
    return make_model(tmp_path / "model")


def edit(folder, change):
    content = json.loads((folder / "manifest.json").read_text())
    change(content)
    (folder / "manifest.json").write_text(json.dumps(content))


def test_id_follows_content_and_not_place(folder, tmp_path):
    model = Model.open(folder)
    assert (model.classes, model.roles, model.size) == (("empty", "deer", "fox"), {"empty": "empty"}, (32, 32))
    assert Model.open(shutil.copytree(folder, tmp_path / "copy")).id == model.id
    assert Model.open(make_model(tmp_path / "again")).id == model.id
    assert Model.open(make_model(tmp_path / "other", seed=1)).id != model.id


def test_the_featurizer_is_known_under_another_head(folder, tmp_path):
    model = Model.open(folder)
    sibling = Model.open(make_model(tmp_path / "sibling", ("hare", "stoat")))
    assert sibling.id != model.id and model.shares_featurizer(sibling.id, sibling.featurizer_id)
    for number, options in enumerate([{"seed": 1}, {"size": (32, 48)}, {"looks": 2}]):
        other = Model.open(make_model(tmp_path / str(number), **options))
        assert not model.shares_featurizer(other.id, other.featurizer_id)
    assert model.shares_featurizer(model.id, None) and not model.shares_featurizer(sibling.id, None)
    edit(folder, lambda manifest: manifest.update(ancestors=[sibling.id]))
    assert Model.open(folder).shares_featurizer(sibling.id, None)
    edit(folder, lambda manifest: manifest["preprocessing"].update(resize="cover"))
    assert Model.open(folder).featurizer_id != model.featurizer_id


def test_manifest_saved_by_a_windows_editor(folder):
    before = Model.open(folder).id
    path = folder / "manifest.json"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert Model.open(folder).id == before


def test_missing_folder(tmp_path):
    with pytest.raises(ModelError, match="no such folder"):
        Model.open(tmp_path / "nothing")
    with pytest.raises(ModelError, match=r"no manifest\.json"):
        Model.open(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=7, classes=None), "version 7, which is newer"),
        (lambda m: m.update(format="other"), "does not describe a t3a model"),
        (lambda m: m["preprocessing"].update(resize="centre-crop"), "'centre-crop'.*Upgrade"),
        (lambda m: m["preprocessing"].update(size=[32, "32"]), "size"),
        (lambda m: m.pop("tuning"), "lacks 'tuning'"),
        (lambda m: m["tuning"].update(max_supports=0), "max_supports is 0"),
        (lambda m: m["tuning"].update(temperatures={"none": -1}), "temperatures"),
        (lambda m: m["classes"].pop(), "2 classes, and the head has 3"),
        (lambda m: m.update(classes=["empty", "fox", "fox"]), "distinct"),
        (lambda m: m.update(roles={"wolf": "empty"}), "'wolf'"),
        (lambda m: m.update(variants={}), "no featurizer"),
        (lambda m: m["variants"]["int8"].update(files=["../elsewhere.onnx"]), "not a file in the folder"),
    ],
)
def test_damaged_or_newer_manifest(folder, change, message):
    edit(folder, change)
    with pytest.raises(ModelError, match=message):
        Model.open(folder)


@pytest.mark.parametrize("name", ["manifest.json", "head.npz"])
def test_half_a_file(folder, name):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ModelError, match=f"{name} is damaged"):
        Model.open(folder)


def test_a_head_that_another_program_wrote(folder):
    model = Model.open(folder)
    (folder / "manifest.json").unlink()
    seal(folder, model.manifest, {"head.npz": {"weight": model.head.weight}})
    with pytest.raises(ModelError, match="lacks 'bias'"):
        Model.open(folder)


def test_only_the_graph_in_use_is_checked(folder):
    (folder / "featurizer.fp32.onnx").write_bytes(b"broken")
    (folder / "featurizer.fp16.onnx").unlink()
    model = Model.open(folder)
    assert model.graph("int8").name == "featurizer.int8.onnx"
    with pytest.raises(ModelError, match="checksum"):
        model.graph("fp32")
    with pytest.raises(ModelError, match="missing"):
        model.graph("fp16")


def test_a_model_replaces_a_model_and_a_failure_keeps_the_old_one(folder):
    first = Model.open(folder).id
    with pytest.raises(KeyboardInterrupt), drafting(folder) as draft:
        (draft / "half").write_text("written")
        raise KeyboardInterrupt
    assert Model.open(folder).id == first
    assert Model.open(make_model(folder, seed=1)).id != first
    assert [path.name for path in folder.parent.iterdir()] == ["model"]


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_other_files_are_never_replaced(folder, name):
    (folder / name).write_text('{"name": "my web app"}')
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match="not part of a model"):
        make_model(folder, seed=1)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
