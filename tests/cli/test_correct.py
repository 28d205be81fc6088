import pytest

from tests.cards import frames_of, ingest, predictions, write_clip, write_still
from tests.models import picture_of


@pytest.fixture
def out(model, tmp_path):
    for number, label in enumerate(["deer", "fox", "empty"]):
        write_still(tmp_path / f"cards/gate/{number}.jpg", label)
    write_clip(tmp_path / "cards/gate/3.avi", [picture_of("fox")] * 2, rate=1)
    (tmp_path / "cards/gate/4.jpg").touch()
    ingest(model, tmp_path / "cards", tmp_path / "out")
    (tmp_path / "out/predictions.csv").touch()
    return tmp_path / "out"


def test_one_frame_is_corrected_changed_and_withdrawn(cli, out):
    first = frames_of(out)[0].id
    steps = {(first, "Fox"): "fox", ("gate/0.jpg", "lynx", "--new-species"): "lynx", (first, "--withdraw"): "deer"}
    for arguments, label in steps.items():
        cli("correct", out, *arguments)
        assert (predictions(out)[0]["label"], predictions(out)[0]["model_label"]) == (label, "deer")


def test_a_csv_is_applied_whole_or_not_at_all(cli, out, tmp_path):
    one, other = (frame.id for frame in frames_of(out)[:2])
    sheet = tmp_path / "review.csv"
    sheet.write_text(f"id,label\n{one},deer\n{other},dear\n")
    assert "'deer'" in cli("correct", out, sheet, status=1).stderr
    assert not any(frame.correction for frame in frames_of(out))
    sheet.write_text(f"id,label\n{one},deer\n{other},deer\n")
    assert "Recorded 2" in cli("correct", out, sheet).stdout
    assert [frame.correction for frame in frames_of(out)[:3]] == ["deer", "deer", None]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("gate/0.jpg dear", 1, "Did you mean 'deer'"), ("gate/3.avi deer", 1, "several frames"),
        ("gate/4.jpg deer", 1, "could not be read"), ("f00 deer", 1, "no frame"), ("f00", 2, "label"),
    ],
)  # fmt: skip
def test_mistakes(cli, out, arguments, status, message):
    assert message in cli("correct", out, *arguments.split(), status=status).stderr
