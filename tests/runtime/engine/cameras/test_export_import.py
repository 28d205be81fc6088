"""A camera's learning goes to another folder bit for bit, and a file that does not fit changes nothing."""

import base64
import io
import json

import numpy as np
import pytest

import t3a
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import Import, Reset
from t3a.engine.cameras.export_import import Learning
from t3a.store import Results, adjuster_state
from tests.cards import frames_of
from tests.models import CLASSES, make_model, picture_of
from tests.reviews import review
from tests.runtime.engine.cameras.test_commands import FRAMES, ODD, answers


def exported(folder, camera="gate"):
    with Results.open(folder) as results:
        return Learning.of(results, camera).to_bytes()


def take(folder, content, camera="gate"):
    submit(folder, Import(camera, base64.b64encode(content).decode(), "before"))


def state(folder, camera="gate", snapshot=""):
    with Results.open(folder) as results:
        return {
            name: array.tobytes()
            for name, array in adjuster_state.load_adjuster(results, results.camera(camera), snapshot)[0]
            .state()
            .items()
        }


def taught(model, folder, adjuster="guarded"):
    with t3a.Runtime(model, state=folder) as runtime:
        gate = runtime.stream("gate", adjuster=adjuster)
        gate.correct(gate.classify(ODD), "fox")
        answers(gate, FRAMES[:20])
    return exported(folder)


def later(model, folder, camera="gate"):
    with t3a.Runtime(model, state=folder) as runtime:
        return answers(runtime.stream(camera, adjuster=None), [ODD, *FRAMES[20:]])


@pytest.mark.parametrize("adjuster", ["guarded", "t3a", "none"])
def test_a_camera_goes_on_bit_for_bit_beside_a_running_writer(model, tmp_path, adjuster):
    content = taught(model, tmp_path / "a", adjuster)
    with t3a.Runtime(model, state=tmp_path / "b"):
        take(tmp_path / "b", content, "barn")
    assert state(tmp_path / "b", "barn") == state(tmp_path / "a")
    assert later(model, tmp_path / "b", "barn") == later(model, tmp_path / "a")


def test_a_camera_that_is_replaced_keeps_a_snapshot_and_its_frames_are_not_taken_for_the_others(model, tmp_path):
    content = taught(model, tmp_path / "a")
    with t3a.Runtime(model, state=tmp_path / "b") as runtime:
        answers(runtime.stream("gate"), FRAMES[:5])
    before = state(tmp_path / "b")
    take(tmp_path / "b", content)
    first = frames_of(tmp_path / "b")[0].id  # which has the seq of the frame that was corrected in the other folder
    for label in ("deer", None):
        review(tmp_path / "b", [(first, label)])
    assert state(tmp_path / "b", snapshot="before") == before
    assert later(model, tmp_path / "b") == later(model, tmp_path / "a")


@pytest.mark.parametrize("withdrawn", [False, True])
def test_in_its_own_folder_it_is_a_snapshot(model, tmp_path, withdrawn):
    content, before = taught(model, tmp_path), state(tmp_path)
    if withdrawn:
        review(tmp_path, [(frames_of(tmp_path)[0].id, None)])
        before = state(tmp_path)
    submit(tmp_path, Reset("gate"))
    take(tmp_path, content)
    assert state(tmp_path) == before


def test_under_another_head_its_classes_go_by_name(model, tmp_path):
    content = taught(model, tmp_path / "a")
    other = make_model(tmp_path / "model", CLASSES[::-1])  # the same featurizer, which calls red pictures fox
    with t3a.Runtime(other, state=tmp_path / "b") as runtime:
        take(tmp_path / "b", content)
        gate, barn = (runtime.stream(name).classify(ODD).probabilities for name in ("gate", "barn"))
    assert gate["fox"] > barn["fox"] + 0.2
    with Results.open(tmp_path / "a") as one, Results.open(tmp_path / "b") as two:
        before, after = (adjuster_state.supports(results, "gate") for results in (one, two))
        assert all(set(ids) <= set(after[name]) for name, ids in before.items())


def changed(content, **about):
    arrays, file = dict(np.load(io.BytesIO(content))), io.BytesIO()
    arrays["camera"] = np.frombuffer(json.dumps(json.loads(arrays["camera"].tobytes()) | about).encode(), np.uint8)
    np.savez(file, **arrays)
    return file.getvalue()


def test_a_file_that_does_not_fit_changes_nothing(model, tmp_path):
    content, before = taught(model, tmp_path / "a"), state(tmp_path / "a")
    middle = len(content) // 2
    for bad, words in (
        (taught(make_model(tmp_path / "other", seed=1), tmp_path / "b"), "has another featurizer"),
        (content[:middle], "damaged"),
        (
            content[:middle] + bytes(byte ^ 1 for byte in content[middle : middle + 400]) + content[middle + 400 :],
            "dam",
        ),
        (picture_of("fox").tobytes(), "not one that"),
        (changed(content, version=2), "Upgrade t3a"),
        (changed(content, camera={}), "damaged"),
    ):
        with pytest.raises(t3a.InputError, match=words):
            take(tmp_path / "a", bad)
    assert state(tmp_path / "a") == before


def test_the_commands_make_a_folder_and_overwrite_only_their_own_files(model, tmp_path, cli):
    taught(model, tmp_path / "a")
    file, store = tmp_path / "gate.npz", tmp_path / "a/results.sqlite"
    assert "export" in cli("streams", "a", "save", "gate", "gate.npz", cwd=tmp_path).stderr and not file.exists()
    assert "Choose another name" in cli("streams", tmp_path / "a", "export", "gate", store, status=1).stderr
    cli("streams", tmp_path / "a", "export", "gate", file)
    cli("streams", tmp_path / "b", "import", "gate", file)
    assert later(model, tmp_path / "b") == later(model, tmp_path / "a")
