from datetime import timedelta

from PIL import Image

from t3a.engine.learning import learn
from t3a.model import Model
from tests.cards import NOON, ingest, predictions, write_still
from tests.models import make_model, picture_of
from tests.runtime.engine.learning.conftest import HUES


def reviewed(model, cli, home, visits):
    """A results folder of stills an hour apart, each as (what it shows, what its review says)."""
    for number, (shown, _) in enumerate(visits):
        path = write_still(home / "cards" / "gate" / f"{number}.jpg", time=NOON + timedelta(hours=number))
        with Image.open(path) as dated:
            exif = dated.info["exif"]
        Image.fromarray(picture_of(shown, HUES, seed=number)).save(path, exif=exif)
    ingest(model, home / "cards", home / "results")
    lines = (f"gate/{number}.jpg,{said}\n" for number, (_, said) in enumerate(visits) if said)
    (home / "reviews.csv").write_text("file,label\n" + "".join(lines))
    cli("correct", home / "results", home / "reviews.csv", "--new-species")
    return home / "results"


def test_review_learn_and_run_again(model, cli, tmp_path):
    results = reviewed(model, cli, tmp_path, [("hare", "hare"), ("fox", "fox"), ("deer", "deer"), ("hare", None)] * 6)
    lines = [
        " ".join(line.split()) for line in cli("learn", model, results, "--out", tmp_path / "new").stdout.splitlines()
    ]
    assert lines[:2] == ["Reviewed frames: 18, in 18 visits.", "New classes: hare."]
    assert {"reviewed visits 18 66.7% 100.0%", "hare 6 0.0% 100.0%", "source validation rows 12 100.0% 100.0%"} < set(
        lines
    )
    cli("run", tmp_path / "new", tmp_path / "cards", "--out", tmp_path / "again")
    assert [row["label"] for row in predictions(tmp_path / "again")] == ["hare", "fox", "deer", "hare"] * 6


def test_a_worse_model_needs_force(model, cli, tmp_path):
    results = reviewed(model, cli, tmp_path, [("fox", "deer"), ("deer", "fox")] * 20)
    done = cli("learn", model, results, "--out", tmp_path / "new", status=1)
    assert "source validation rows" in done.stdout and "--force" in done.stderr and not (tmp_path / "new").exists()
    assert "worse" in cli("learn", model, results, "--out", tmp_path / "new", "--force").stderr
    assert Model.open(tmp_path / "new").manifest.ancestors == (Model.open(model).id,)


def test_a_folder_of_two_featurizers_teaches_each_only_its_own_features(model, cli, tmp_path):
    results = reviewed(model, cli, tmp_path, [("hare", "hare"), ("fox", "fox")] * 4)
    for number in range(3):
        (tmp_path / "cards" / "gate" / f"{number}.jpg").unlink()
    cli("upgrade", results, other := make_model(tmp_path / "other", seed=1))
    said = cli("learn", other, results, "--out", tmp_path / "new", "--force").stdout
    assert "Reviewed frames: 5," in said and "because their features are another featurizer's: 3." in said
    outcome = learn(Model.open(model), [results], tmp_path / "old")
    assert (outcome.frames, outcome.unusable) == (8, {})
