"""Random sequences of all that can be done to a results folder, held to a simple model of it."""

import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import t3a
from t3a.domain.visits import VisitRules, cut
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import Restore, Save, ShiftClock
from t3a.engine.cameras.rename_remove import Remove, Rename
from t3a.engine.cameras.submitting import submit_alone
from t3a.store import Results, reviews
from t3a.store.visits import CameraVisits, frames_between
from tests.cards import NOON, frames_of, ingest
from tests.reviews import review
from tests.runtime.engine.upgrading.moving import hue, move, taught, write_hues

NAMES = st.sampled_from(["gate", "GATE", "north", "pond"])
LABELS = st.sampled_from(["deer", "fox", "empty"])
ANY = st.integers(0, 99)


@dataclass
class Camera:
    name: str
    times: dict = field(default_factory=dict)  # by frame id
    shift: int = 0
    snapshots: dict = field(default_factory=dict)  # the featurizer of each


class Folder(RuleBasedStateMachine):
    def __init__(self, models):
        super().__init__()
        self.models, self.model, self.out = models, models[0], Path(tempfile.mkdtemp())
        self.cameras, self.names, self.labels, self.revision = [], {}, {}, 0
        self.open()

    def open(self):
        self.runtime = t3a.Runtime(self.model, state=self.out, precision="fp32", threads=1)
        self.runtime._pipeline.cameras.committer.writer.connection.execute("PRAGMA synchronous = OFF")

    def alone(self, action, *arguments):
        self.runtime.close()
        action(self.out, *arguments)

    def send(self, command):
        self.runtime._pipeline.cameras.carry_out(command)

    def teardown(self):
        self.runtime.close()
        shutil.rmtree(self.out)

    @rule(name=NAMES, frames=st.lists(st.tuples(LABELS, st.sampled_from([0, 30, 3600])), min_size=1, max_size=3))
    def classify(self, name, frames):
        if name.lower() not in self.names:
            self.cameras.append(self.names.setdefault(name.lower(), Camera(name)))
        camera = self.names[name.lower()]
        for label, second in frames:
            seen = self.runtime.stream(name).classify(hue(label), time=NOON + timedelta(seconds=second))
            assert seen.camera == camera.name and seen.id not in self.labels
            camera.times[seen.id], self.labels[seen.id] = second + camera.shift, None

    @precondition(lambda self: self.labels)
    @rule(which=ANY, label=st.one_of(st.none(), LABELS))
    def review_or_withdraw(self, which, label):
        id = list(self.labels)[which % len(self.labels)]
        self.runtime.stream(next(one.name for one in self.cameras if id in one.times)).correct(id, label)
        self.labels[id] = label

    @precondition(lambda self: self.cameras)
    @rule(which=ANY, name=NAMES)
    def rename_or_merge(self, which, name):
        camera = self.cameras[which % len(self.cameras)]
        if camera.name == name:
            return
        self.alone(submit_alone, Rename(camera.name, name))
        self.open()
        if other := next((one for one in self.cameras if one is not camera and one.name.lower() == name.lower()), None):
            other.snapshots = max((other, camera), key=lambda one: len(one.times)).snapshots
            other.times |= camera.times
            self.cameras.remove(camera)
            self.names = {key: other if one is camera else one for key, one in self.names.items()}
        else:
            camera.name, self.names[name.lower()] = name, camera

    @precondition(lambda self: self.cameras)
    @rule(which=ANY)
    def remove(self, which):
        camera = self.cameras.pop(which % len(self.cameras))
        self.alone(submit_alone, Remove(camera.name))
        self.open()
        self.names = {key: one for key, one in self.names.items() if one is not camera}
        self.labels = {id: label for id, label in self.labels.items() if id not in camera.times}

    @precondition(lambda self: self.cameras)
    @rule(which=ANY, seconds=st.sampled_from([-3600, 3570]))
    def clock(self, which, seconds):
        camera = self.cameras[which % len(self.cameras)]
        self.send(ShiftClock(camera.name, seconds, None, ("stills", "clips")))
        camera.times, camera.shift = {id: at + seconds for id, at in camera.times.items()}, camera.shift + seconds

    @precondition(lambda self: self.cameras)
    @rule(which=ANY)
    def save_or_restore(self, which):
        camera, featurizer = self.cameras[which % len(self.cameras)], self.model == self.models[2]
        if "kept" not in camera.snapshots:
            self.send(Save(camera.name, "kept"))
            camera.snapshots["kept"] = featurizer
        elif camera.snapshots["kept"] == featurizer:
            self.send(Restore(camera.name, "kept"))
        else:
            with pytest.raises(t3a.InputError, match="another featurizer"):
                self.send(Restore(camera.name, "kept"))

    @rule(which=ANY)
    def upgrade_or_reopen(self, which):
        self.model = self.models[which % 3]
        self.alone(move, self.model)
        self.open()

    @invariant()
    def the_store_agrees(self):
        self.runtime._pipeline.cameras.commit()
        with Results.open(self.out) as results:
            frames = list(results.frames())
            assert {frame.id: frame.correction for frame in frames} == self.labels
            assert [(one.name, one.seen) for one in results.cameras()] == sorted(
                (one.name, len(one.times)) for one in self.cameras
            )
            for camera in self.cameras:
                own = {frame.seq: frame for frame in frames if frame.camera == camera.name}
                assert {one.id: (one.time - NOON).total_seconds() for one in own.values()} == camera.times
                assert all(own[seq].correction == label for seq, label in taught(self.out, camera.name).items())
                whole = cut(frames_between(results, camera.name), VisitRules(), results.model)
                assert list(CameraVisits(results, camera.name)) == list(whole)
            assert reviews.revision(results) >= self.revision
            self.revision = reviews.revision(results)


def test_no_sequence_loses_doubles_or_revives_anything(model, wider, other):
    quick = settings(
        max_examples=25, stateful_step_count=25, derandomize=True, deadline=None, database=None,
        suppress_health_check=list(HealthCheck),
    )  # fmt: skip
    run_state_machine_as_test(lambda: Folder([model, wider, other]), settings=quick)


@pytest.fixture
def cards(model, tmp_path):
    for first, name in ((0, "gate"), (10, "pond")):
        write_hues(tmp_path / "cards" / name, ["deer", "fox", "empty"] * 2, first)
    ingest(model, tmp_path / "cards", tmp_path / "out")
    return tmp_path / "cards"


def test_a_former_name_leads_to_the_renamed_camera(model, cards, tmp_path):
    submit_alone(out := tmp_path / "out", Rename("gate", "north"))
    with t3a.Runtime(model, state=out) as runtime:
        assert runtime.stream("gate").name == "north"
    assert ingest(model, cards, out).frames == 0
    assert [frame.camera for frame in frames_of(out)] == ["north"] * 6 + ["pond"] * 6


def test_cameras_that_have_swapped_names_are_not_counted_twice(model, cards, tmp_path):
    for old, new in (("gate", "spare"), ("pond", "gate"), ("spare", "pond")):
        submit_alone(tmp_path / "out", Rename(old, new))
    summary = ingest(model, cards, tmp_path / "out")
    assert (summary.frames, summary.renamed) == (0, {"gate": "pond", "pond": "gate"})


@pytest.mark.parametrize("busier", ["gate", "pond"])
def test_merged_cameras_go_on_with_the_clock_of_the_one_that_keeps_its_name(model, cards, tmp_path, busier):
    submit(out := tmp_path / "out", ShiftClock("gate", -3600, None, ("stills", "clips")))
    with t3a.Runtime(model, state=out) as runtime:
        runtime.stream(busier).classify(hue("deer"))
    submit_alone(out, Rename("gate", "pond"))
    with t3a.Runtime(model, state=out) as runtime:
        id = runtime.stream("pond").classify(hue("fox"), time=NOON).id
    assert [frame.time for frame in frames_of(out) if frame.id == id] == [NOON]


def test_a_snapshot_revives_no_label_although_a_camera_with_reviews_has_gone(cards, tmp_path):
    frames = frames_of(out := tmp_path / "out")
    review(out, [(frames[0].id, "fox"), *((frame.id, "deer") for frame in frames[6:])])
    submit(out, Save("gate", "taught"))
    submit_alone(out, Remove("pond"))
    review(out, [(frames[0].id, None)])
    submit(out, Restore("gate", "taught"))
    assert taught(out) == {}
