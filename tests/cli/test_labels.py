import csv
import shutil
from datetime import timedelta

import pytest

from t3a import Runtime
from t3a.base.errors import InputError
from t3a.domain.privacy import is_private_label
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import DescribeLabel, RenameLabel
from t3a.store import Results
from t3a.store.adjuster_state import load_adjuster
from t3a.store.reviews import log
from t3a.store.visits import CameraVisits
from tests.cards import NOON, frames_of
from tests.models import picture_of
from tests.reviews import review
from tests.runtime.web.report.stores import Shot, hourly, make_store


def model_of(folder):
    with Results.open(folder) as results:
        return results.model


def visits_of(folder):
    with Results.open(folder) as results:
        return [visit.labels for visit in CameraVisits(results, "gate")]


def test_a_new_label_is_withheld_until_it_has_a_kind_and_can_be_merged(cli, tmp_path):
    make_store(tmp_path, {"gate": (shots := hourly("deer", "deer", "fox"))})
    details = ("--by", "A. B.", "--sex", "Male", "--life-stage", "adult", "--behavior", "running", "--comment", "wet")
    assert "withheld" in cli("correct", tmp_path, shots[0].id, "Cougars", "--new-species", *details).stderr
    cli("correct", tmp_path, shots[1].id, "mountain_lion", "--kind", "animal")
    assert [is_private_label(label, model_of(tmp_path)) for label in ("Cougars", "mountain_lion")] == [True, False]
    cli("labels", tmp_path, "scientific", "cougars", "Puma concolor")
    shown = cli("labels", tmp_path, "rename", "cougars", "Mountain lion").stdout
    assert shown.splitlines()[-1].split() == ["mountain_lion", "animal", "2", "2", "Puma", "concolor", "Cougars"]
    first, _ = csv.DictReader(cli("results", tmp_path, "--format", "reviews").stdout.splitlines())
    keys = ("label", "by", "sex", "lifeStage", "behavior", "observationComments")
    assert [first[key] for key in keys] == ["mountain_lion", "A. B.", "male", "adult", "running", "wet"]
    (tmp_path / "names.csv").write_text("Label;Scientific name\nFox;Vulpes vulpes\nelk;Alces alces\n")
    assert "Vulpes vulpes" in cli("labels", tmp_path, "scientific", tmp_path / "names.csv").stdout


def test_a_renamed_class_holds_for_later_frames_and_still_learns(model, tmp_path):
    with Runtime(model, state=tmp_path) as runtime:
        stream = runtime.stream("gate")
        stream.classify(picture_of("deer"), time=NOON)
        submit(tmp_path, RenameLabel("deer", "roe"))
        submit(tmp_path, RenameLabel("empty", "nothing"))
        for hour, label in enumerate(["deer", "empty", "fox"], 1):
            last = stream.classify(picture_of(label), time=NOON + timedelta(hours=hour))
        stream.correct(last, "Deer", by="a program", sex="f", comment="far")
    Runtime(model, state=tmp_path).close()
    assert visits_of(tmp_path) == [["roe"], ["roe"], ["nothing"], ["roe"]]
    with Results.open(tmp_path) as results:
        ((_, entry),) = log(results)
        taught = load_adjuster(results, results.camera("gate"))[0].state()["correction_labels"].tolist()
    assert (entry.by, entry.details) == ("a program", {"sex": "female", "observationComments": "far"})
    assert (taught, model_of(tmp_path).role_of("nothing")) == ([1], "empty")


def test_merged_classes_add_up_and_can_be_parted_again(tmp_path):
    shots = [Shot("deer", 0, confidence=0.5, top=(("deer", 0.5), ("fox", 0.4))), Shot("fox", 900), Shot("fox", 1800)]
    review(make_store(tmp_path, {"gate": shots}), [(shots[2].id, {"deer": 2, "fox": 1})])
    before = frames_of(tmp_path), visits_of(tmp_path)
    submit(tmp_path, RenameLabel("fox", "deer"))
    submit(tmp_path, RenameLabel("deer", "DEER"))
    first, _, last = frames_of(tmp_path)
    assert (visits_of(tmp_path), first.confidence, last.named) == ([["DEER"]] * 3, 0.9, {"DEER": 3})
    submit(tmp_path, RenameLabel("fox", "fox"))
    submit(tmp_path, RenameLabel("DEER", "roe"))
    submit(tmp_path, RenameLabel("roe", "deer"))
    assert (frames_of(tmp_path), visits_of(tmp_path), model_of(tmp_path).others) == (*before, ())


def test_a_kind_outlasts_the_models_return(model, tmp_path):
    Runtime(model, state=tmp_path).close()
    submit(tmp_path, DescribeLabel("fox", "person"))
    moved = tmp_path / "moved"
    shutil.copytree(model, moved)
    Runtime(moved, state=tmp_path).close()
    assert model_of(tmp_path).role_of("fox") == "person"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (RenameLabel("dear", "roe"), "Did you mean 'deer'"),
        (RenameLabel("person", "deer"), "cannot be merged"),
        (RenameLabel("deer", "blank"), "cannot be called"),
        (RenameLabel("unknown", "other"), "cannot be called"),
        (RenameLabel("deer", "NA"), "missing value"),
        (RenameLabel("deer", "fox"), "that name is taken"),
        (RenameLabel("fox", "dog"), "has become 'red fox'"),
        (DescribeLabel("deer", "empty"), "stays of the kind animal"),
        (DescribeLabel("person", "animal"), "stays of the kind person"),
        (DescribeLabel("deer", "bird"), "no kind 'bird'"),
    ],
)
def test_mistakes_change_nothing(tmp_path, command, message):
    submit(make_store(tmp_path, {"gate": hourly("deer", "fox")}), RenameLabel("fox", "red fox"))
    before = model_of(tmp_path)
    with pytest.raises(InputError, match=message):
        submit(tmp_path, command)
    assert model_of(tmp_path) == before
