import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import t3a
from t3a.engine.cameras import submit, submitting
from t3a.engine.cameras.commands import Freeze, Reset, Restore, Save
from t3a.store import Results, command_queue
from t3a.store.visits import CameraVisits
from t3a.store.writer import Writer
from tests.cards import blend, frames_of
from tests.models import picture_of
from tests.reviews import review
from tests.runtime.engine.upgrading.moving import move, taught

FRAMES = [blend(seed) for seed in range(30)]
ODD = (0.55 * picture_of("deer") + 0.45 * picture_of("fox")).astype("uint8")


@pytest.fixture(params=["stored", "in memory"])
def runtime(request, model, tmp_path):
    with t3a.Runtime(model, state=tmp_path if request.param == "stored" else None) as runtime:
        yield runtime


def answers(stream, frames=FRAMES):
    return [stream.classify(frame).probabilities for frame in frames]


def test_freezing_stops_learning_and_a_reset_forgets(runtime):
    gate, expected = runtime.stream("gate"), answers(runtime.stream("barn"))
    seen = answers(gate, FRAMES[:15])
    gate.freeze()
    assert answers(gate) == answers(gate, FRAMES[::-1])[::-1]
    gate.unfreeze()
    assert seen + answers(gate, FRAMES[15:]) == expected
    gate.reset()
    assert answers(gate) == expected


def test_a_correction_teaches_its_camera_and_can_be_changed_or_withdrawn(runtime):
    gate, barn = runtime.stream("gate"), runtime.stream("barn")
    seen = gate.classify(ODD)
    barn.classify(ODD)
    gate.freeze()
    barn.freeze()
    untaught = gate.classify(ODD).probabilities
    for label, typed in (("fox", " Fox"), ("empty", "empty"), ("deer", "deer")):
        gate.correct(seen, typed)
        assert gate.classify(ODD).probabilities[label] > untaught[label]
    assert barn.classify(ODD).probabilities == untaught
    gate.correct(seen, None)
    assert gate.classify(ODD).probabilities == pytest.approx(untaught, abs=1e-5)


def test_wrong_corrections_are_refused(runtime):
    gate = runtime.stream("gate")
    seen = gate.classify(ODD)
    with pytest.raises(t3a.InputError, match="Did you mean 'deer'"):
        gate.correct(seen, "dear")
    with pytest.raises(t3a.InputError, match="from camera 'gate'"):
        runtime.stream("barn").correct(seen, "deer")
    with pytest.raises(t3a.InputError, match="id"):
        gate.correct("f123", "deer")


def test_corrections_survive_a_restart_beside_the_models_answer(model, tmp_path):
    with t3a.Runtime(model) as runtime:
        gate = runtime.stream("gate")
        gate.correct(gate.classify(ODD), "empty")
        gate.classify(FRAMES[0])
        expected = answers(gate, [ODD, *FRAMES])
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate")
        seen = gate.classify(ODD)
        gate.correct(seen.id, "empty")
        gate.correct(gate.classify(FRAMES[0]), "lynx", new_species=True)
    with t3a.Runtime(model, state=tmp_path) as runtime:
        assert answers(runtime.stream("gate"), [ODD, *FRAMES]) == expected
    first, second, *_ = frames_of(tmp_path)
    assert (first.label, first.model_label, second.label) == ("empty", seen.label, "lynx")


def test_one_wrong_row_applies_none(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        ids = [runtime.stream("gate").classify(frame).id for frame in FRAMES[:2]]
    with pytest.raises(t3a.InputError, match="lynx"):
        review(tmp_path, [(ids[0], "fox"), (ids[1], "lynx")])
    assert [frame.correction for frame in frames_of(tmp_path)] == [None, None]


def test_a_running_writer_applies_other_peoples_commands(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate")
        answers(gate)
        runtime._pipeline.cameras.commit()
        submit(tmp_path, Save("gate", "winter"))
        expected = answers(gate)
        assert answers(gate) != expected
        submit(tmp_path, Reset("gate", "none"))
        submit(tmp_path, Restore("gate", "winter"))
        assert answers(gate) == expected
        with pytest.raises(t3a.InputError, match="already has a snapshot"):
            submit(tmp_path, Save("gate", "winter"))
        with pytest.raises(t3a.InputError, match="Did you mean 'winter'"):
            submit(tmp_path, Restore("gate", "wintr"))
    assert len(frames_of(tmp_path)) == 120


def test_a_snapshot_does_not_bring_back_a_withdrawn_correction(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate")
        seen = gate.classify(ODD)
        gate.freeze()
        untaught = gate.classify(ODD).probabilities
        gate.correct(seen, "empty")
        submit(tmp_path, Save("gate", "taught"))
        gate.correct(seen, None)
        submit(tmp_path, Restore("gate", "taught"))
        assert gate.classify(ODD).probabilities == pytest.approx(untaught, abs=1e-5)


def test_a_command_that_nobody_answers_waits_for_the_next_writer(model, tmp_path, monkeypatch):
    monkeypatch.setattr(submitting, "PATIENCE", 0)
    with t3a.Runtime(model, state=tmp_path) as runtime:
        runtime.stream("gate")
    silent = Writer(tmp_path)
    with pytest.raises(submitting.QueuedError):
        submit(tmp_path, Freeze("gate"))
    silent.close()
    t3a.Runtime(model, state=tmp_path).close()
    with Results.open(tmp_path) as results:
        assert results.camera("gate").frozen


@pytest.mark.parametrize(
    "text",
    [
        '["Paint", {"camera": "gate"}]', "[]", "{", '["AddReviews", {"reviews": [1]}]', '["Freeze", {}]',
        '["Reset", {"camera": "gate", "adjuster": [1]}]',
    ],
)  # fmt: skip
def test_a_command_that_cannot_be_read_is_refused_and_the_writer_goes_on(model, tmp_path, text):
    with t3a.Runtime(model, state=tmp_path) as runtime, Results.latest(tmp_path) as results:
        runtime.stream("gate").unfreeze()
        key = command_queue.add(results, text)
        submit(tmp_path, Freeze("gate"))
        assert results.camera("gate").frozen and "cannot be applied" in command_queue.outcome(results, key)
        assert runtime._pipeline.cameras.committer.failure is None


def test_answers_go_on_while_a_commit_waits_for_the_disk(model, tmp_path):
    flushing, flushed = threading.Event(), threading.Event()

    def slow_disk(statement):
        if statement == "COMMIT":
            flushing.set()
            assert flushed.wait(60)

    with t3a.Runtime(model, state=tmp_path) as runtime, ThreadPoolExecutor(1) as pool:
        runtime.stream("barn").close()  # so that it has to be loaded
        gate, cameras = runtime.stream("gate"), runtime._pipeline.cameras
        cameras.committer.writer.connection.set_trace_callback(slow_disk)
        seen = answers(gate, FRAMES[:10])
        cameras.committer._hurried.set()
        assert flushing.wait(60)
        try:
            seen += pool.submit(answers, gate, FRAMES[10:]).result(30)
            assert pool.submit(lambda: answers(runtime.stream("barn"))).result(30) == seen
        finally:
            flushed.set()
    assert len(frames_of(tmp_path)) == 60


def test_rows_that_the_store_refuses_go_back_to_their_camera_and_block_no_others(model, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        cameras, gate, barn = runtime._pipeline.cameras, runtime.stream("gate"), runtime.stream("barn")
        cameras.committer.stop()
        first = gate.classify(FRAMES[0])
        cameras.commit()
        cameras._cache.loaded["gate"].record.next_seq = 0  # so that its next row collides
        gate.classify(FRAMES[1])
        kept = [first.id, barn.classify(FRAMES[2]).id]
        cameras.commit(asked=False)
        kept.append(barn.classify(FRAMES[3]).id)
        with pytest.raises(t3a.StoreError, match="refused a row"):
            gate.classify(FRAMES[4])
        kept.append(gate.classify(FRAMES[4]).id)
    assert sorted(frame.id for frame in frames_of(tmp_path)) == sorted(kept)


@pytest.mark.parametrize("typed", ["RIVIÈRE  Nord", " rivie\u0300re nord", "Ｒivière\u00a0nord"])  # noqa: RUF001
def test_a_name_is_the_same_whatever_its_case_spacing_or_unicode_form(runtime, typed):
    expected = answers(runtime.stream("barn"), FRAMES[:10])
    first = answers(runtime.stream("Rivière nord"), FRAMES[:5])
    assert (again := runtime.stream(typed)).name == "Rivière nord"
    assert first + answers(again, FRAMES[5:10]) == expected


def test_a_new_label_is_the_same_whatever_its_spelling_also_once_it_is_a_class(model, wider, tmp_path):
    with t3a.Runtime(model, state=tmp_path) as runtime:
        gate = runtime.stream("gate")
        gate.correct(gate.classify(FRAMES[0]), " HARE", new_species=True)
        gate.correct(gate.classify(FRAMES[1]), "Hare")
    assert [frame.label for frame in frames_of(tmp_path)] == ["HARE", "HARE"]
    move(tmp_path, wider)
    submit(tmp_path, Freeze("gate"))
    assert taught(tmp_path) == {0: "hare", 1: "hare"}
    with Results.open(tmp_path) as results:
        assert [visit.labels for visit in CameraVisits(results, "gate")] == [["hare"]]
