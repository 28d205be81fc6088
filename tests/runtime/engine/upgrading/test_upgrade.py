import json
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest

import t3a
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import DescribeLabel, Freeze, Reset, Restore, Save
from t3a.engine.cameras.rename_remove import Rename
from t3a.engine.cameras.submitting import submit_alone
from t3a.engine.pipeline import Pipeline, model_in_use
from t3a.engine.upgrading import upgrade
from t3a.model import Model
from t3a.outputs.megadetector import write_megadetector
from t3a.store import Results, adjuster_state, command_queue
from t3a.store.writer import Writer
from t3a.web.report import write_report
from tests.cards import frames_of, ingest
from tests.released.conftest import RELEASED
from tests.reviews import review
from tests.runtime.engine.cameras.test_announcer import Box
from tests.runtime.engine.upgrading.moving import hue, move, state_of, taught, write_hues

SHOWN = ["deer", "hare", "fox", "empty"] * 5
KILLED = """
import os, pathlib, signal, sqlite3, sys
from tests.runtime.engine.upgrading.moving import move
connect, doomed = sqlite3.connect, []
def trace(statement):
    doomed.extend([1] * ("INTO models" in statement))
    if doomed and "COMMIT" in statement:
        os.kill(os.getpid(), signal.SIGKILL)
def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(trace)
    return connection
sqlite3.connect = traced
move(pathlib.Path(sys.argv[1]), sys.argv[2])
"""


@pytest.fixture
def out(model, tmp_path):
    """A camera with a deer corrected to a fox, and a hare recorded as a new species."""
    write_hues(tmp_path / "cards" / "gate", SHOWN)
    ingest(model, tmp_path / "cards", out := tmp_path / "out")
    ids = [frame.id for frame in frames_of(out)]
    review(out, [(ids[0], "fox"), (ids[1], "hare")], new_species=True)
    return out


def touch(out, model):
    """Have the camera follow the upgrade."""
    with t3a.Runtime(model, state=out) as runtime:
        runtime.stream("gate")


def supports(out):
    with Results.open(out) as results:
        return {name: sorted(seqs) for name, seqs in adjuster_state.supports(results, "gate").items() if seqs}


def test_with_the_same_featurizer_a_camera_keeps_its_learning_and_a_new_class_claims_its_own(out, model, wider):
    before, learned = frames_of(out), supports(out)
    shutil.rmtree(out.parent / "cards")
    done = move(out, wider)
    assert done.same_featurizer and not (done.unreachable or done.classless)
    assert frames_of(out) == before
    assert supports(out) == learned
    with t3a.Runtime(wider, state=out) as runtime:
        assert runtime.stream("gate").classify(hue("hare", 99)).label == "hare"
    kept = [(seq, SHOWN[seq]) for seqs in learned.values() for seq in seqs]
    assert {(seq, name) for name, seqs in supports(out).items() for seq in seqs} == {*kept, (20, "hare")}
    assert taught(out) == {0: "fox", 1: "hare"}
    assert [frame.model for frame in frames_of(out)] == [Model.open(model).id] * 20 + [Model.open(wider).id]
    with pytest.raises(t3a.StoreError, match="t3a upgrade"):
        t3a.Runtime(model, state=out)


def test_a_class_that_is_dropped_stays_on_record_and_teaches_again_when_it_is_back(out, model, wider):
    move(out, wider)
    touch(out, wider)
    assert move(out, model).classless == {"hare": 1}
    touch(out, model)
    assert taught(out) == {0: "fox"} and frames_of(out)[1].label == "hare"
    move(out, wider)
    touch(out, wider)
    assert taught(out) == {0: "fox", 1: "hare"}


def test_with_another_featurizer_corrections_are_relearned_from_the_originals_that_are_there(out, other):
    submit(out, Save("gate", "spring"))
    first, second = sorted((out.parent / "cards" / "gate").iterdir())[:2]
    kept = first.read_bytes()
    shutil.copy(second, first)  # another picture at the same path is no original
    done = move(out, other)
    assert (done.same_featurizer, done.unreachable, done.snapshots) == (False, {"gate": 1}, [("gate", "spring")])
    touch(out, other)
    assert (supports(out), taught(out)) == ({}, {1: "hare"})
    with pytest.raises(t3a.InputError, match="another featurizer"):
        submit(out, Restore("gate", "spring"))
    first.write_bytes(kept)
    assert not move(out, other).unreachable
    assert taught(out) == {0: "fox", 1: "hare"}


def test_a_model_that_is_put_back_finds_its_camera_as_it_was(out, model, wider, other):
    before, learned = state_of(out), sum(map(len, supports(out).values()))
    move(out, wider)
    move(out, model)
    touch(out, model)
    assert state_of(out) == before
    move(out, other)
    review(out, [(frames_of(out)[2].id, "deer")])
    submit_alone(out, Rename("gate", "pond"))
    move(out, model)
    submit(out, Freeze("pond"))
    assert taught(out, "pond") == {0: "fox", 2: "deer"}
    review(out, [(frames_of(out)[0].id, None)])
    submit(out, Restore("pond", "before-upgrade-1"))
    assert 0 not in taught(out, "pond")
    with Results.open(out) as results:
        assert sum(results.camera("pond").supports) == learned


def test_outputs_know_the_classes_of_an_earlier_model(out, model, wider):
    review(out, [(frames_of(out)[1].id, None)])
    move(out, wider, again=True)
    hares = [frame.id for frame in frames_of(out) if frame.label == "hare"]
    review(out, [(hares[0], "deer")])
    move(out, model)
    with Results.open(out) as results:
        write_megadetector(results, out / "md.json", name=lambda file: file.path)
    written = json.loads((out / "md.json").read_text())
    boxes = [box for image in written["images"] for box in image["detections"]]
    labels = [written["classification_categories"][box["classifications"][0][0]] for box in boxes]
    assert labels.count("hare") == len(hares) - 1 == 4
    review(out, [(id, "deer") for id in hares])  # now only the model's answers say hare
    submit(out, DescribeLabel("hare", "animal"))
    assert '"hare"' in write_report(out).read_text(encoding="utf-8")


def test_a_live_visits_kept_picture_stands_for_its_original(model, other, tmp_path):
    box = Box(model, tmp_path, adjuster="guarded")
    for second in range(3):
        box.show("deer", second)
    box.cameras.end_visits(["gate"])
    box.pipeline.close()
    review(tmp_path, [(frame.id, "fox") for frame in frames_of(tmp_path)])
    assert move(tmp_path, other).unreachable == {"gate": 2}
    touch(tmp_path, other)
    assert list(taught(tmp_path).values()) == ["fox"]


def test_a_snapshot_is_restored_under_a_later_head(out, wider):
    submit(out, Save("gate", "spring"))
    submit(out, Reset("gate"))
    move(out, wider)
    submit(out, Restore("gate", "spring"))
    assert len(supports(out)["hare"]) == 5 and taught(out) == {0: "fox", 1: "hare"}


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_kill_leaves_the_old_model_in_use(out, model, other):
    before = frames_of(out), state_of(out)
    killed = subprocess.run([sys.executable, "-c", KILLED, out, other], cwd=RELEASED.parents[2])
    assert killed.returncode == -signal.SIGKILL
    touch(out, model)
    assert (frames_of(out), state_of(out)) == before
    move(out, other)
    touch(out, other)
    assert taught(out) == {0: "fox", 1: "hare"}


def test_a_program_keeps_its_model_and_a_silent_writer_is_given_up(out, model, wider, monkeypatch):
    with t3a.Runtime(model, state=out), pytest.raises(t3a.InputError, match="wait for it to end"):
        move(out, wider)
    monkeypatch.setattr(upgrade, "PATIENCE", 0.1)
    with closing(Writer(out)), pytest.raises(t3a.StoreBusyError, match="does not answer"):
        move(out, wider)
    with Results.open(out) as results:
        assert (results.model.id, command_queue.waiting(results)) == (Model.open(model).id, [])


def test_a_frame_that_an_upgrade_overtakes_is_looked_at_again(out, model, other):
    with Pipeline(Model.open(model), out, threads=1) as pipeline:
        seen = pipeline.observer.observe(hue("lynx"))
        pipeline.upgrade(Model.open(other))
        assert pipeline.answer("gate", seen, lambda: hue("lynx"), None).row.label == "lynx"
    assert frames_of(out)[-1].model == Model.open(other).id


def test_a_service_that_names_an_earlier_model_gets_the_one_in_use(model, wider, other, tmp_path):
    first = shutil.copytree(model, tmp_path / "first")
    t3a.Runtime(first, state=tmp_path / "out").close()
    move(tmp_path / "out", wider)
    assert [model_in_use(tmp_path / "out", one).folder for one in (first, model, other)] == [wider, wider, other]
    shutil.rmtree(first)
    assert model_in_use(tmp_path / "out", first).folder == wider
    with pytest.raises(t3a.ModelError):
        model_in_use(tmp_path / "out", tmp_path / "slip")


def test_results_of_the_release_move_to_another_model_and_back(other, tmp_path):
    out = shutil.copytree(RELEASED / "results", tmp_path / "out")
    before = [(frame.id, frame.label, frame.model) for frame in frames_of(out)], state_of(out, "north")
    move(out, other)
    submit(out, Freeze("north", False))
    move(out, RELEASED / "model")
    assert [(frame.id, frame.label, frame.model) for frame in frames_of(out)] == before[0]
    submit(out, Restore("north", "before-upgrade-1"))
    assert state_of(out, "north")["support_rows"] == before[1]["support_rows"] != b""
