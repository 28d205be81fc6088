import json

import pytest
from PIL import Image

from tests.models import picture_of


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One camera with ten frames of each class. Two deer are filed as foxes, elk is new, and one file is cut short."""
    root = tmp_path_factory.mktemp("data")
    shown = {"empty": ["empty"] * 10, "deer": ["deer"] * 10, "fox": ["fox"] * 8 + ["deer"] * 2, "elk": ["deer"] * 3}
    for label, pictures in shown.items():
        (root / "gate" / label).mkdir(parents=True)
        for at, picture in enumerate(pictures):
            Image.fromarray(picture_of(picture, seed=at)).save(root / "gate" / label / f"{at}.png")
    (root / "gate/deer/cut.png").write_bytes((root / "gate/deer/0.png").read_bytes()[:200])
    return root


def test_json_scores_every_adjuster_and_accounts_for_every_file(cli, model, data):
    done = cli("eval", model, data, "--domain", "gate", "--json", "--precision", "fp32")
    result = json.loads(done.stdout)
    assert (result["frames"], result["unknown_classes"], result["precision"]) == (30, {"elk": 3}, "fp32")
    assert result["unreadable"] == [str(data / "gate/deer/cut.png")]
    assert "cut.png" in done.stderr
    assert list(result["adjusters"]) == ["none", "t3a", "guarded"]
    for name in ("none", "guarded"):
        assert result["adjusters"][name]["accuracy"] == pytest.approx(28 / 30)
        assert result["adjusters"][name]["recall"] == {"empty": 1, "deer": 1, "fox": 0.8}


def test_the_table_puts_the_adjusters_side_by_side(cli, model, data):
    text = cli("eval", model, data, "--correct-every", 10).stdout
    rows = {line[:22].strip(): line[22:].split() for line in text.splitlines()}
    assert text.splitlines()[2].split() == ["plain", "head", "t3a", "guarded"]
    assert (rows["accuracy"][0], rows["fox (10)"][0]) == ("93.3%", "80.0%")
    assert len(rows["calibration error"]) == len(rows["entropy (nats)"]) == 3
    assert len(rows["confidence >= 0.9"]) == 6
    for note in ("elk (3)", "skipped: 1", "uncalibrated", "One frame in 10"):
        assert note in text


def test_the_paper_protocol_takes_four_fifths(cli, model, data):
    result = json.loads(cli("eval", model, data, "--protocol", "paper", "--json").stdout)
    assert result["frames"] + sum(result["unknown_classes"].values()) + len(result["unreadable"]) == 34 - 6


def test_mistakes_are_named(cli, model, data):
    assert "expected one of gate" in cli("eval", model, data, "--domain", "barn", status=1).stderr
    assert "--correct-every" in cli("eval", model, data, "--correct-every", 0, status=2).stderr
