"""Files in the shapes that other tools write, against the right values in their folder's README."""

from datetime import datetime

import pytest

from t3a import InputError
from t3a.data.detections import Detections
from t3a.data.labelled import read_labelled
from t3a.media.capture import capture_time
from t3a.media.clips import Clip
from t3a.media.walk import is_video


@pytest.fixture
def cases(test_data):
    return test_data / "field-cases-2"


@pytest.mark.parametrize(
    ("file", "right"),
    [
        ("negative-confidence/detections.json", "a,,,a,a"),
        ("older-detector/detections.json", "a,,,a,a"),
        ("categories-unlisted/detections.json", "a,,,a,a"),
        ("other-json/list.json", "a,,,a,a"),
        ("speciesnet/predictions.json", "a,,p,aa,a"),
    ],
)
def test_detections(cases, file, right):
    paths = sorted(cases.glob("cards/*/*.JPG"))
    found = Detections.read(cases / file).match(paths, cases / "cards")
    assert ",".join("".join(one.role[0] for one in found[path].frames[None]) for path in paths) == right


def test_labels(cases):
    def labels(name):
        return [f"{one.domain} {one.label}" for one in read_labelled([cases / name], root=cases / "cards")]

    assert len(set(labels("genus-and-species/labels.csv"))) == 4
    assert labels("tags-in-photos/photos") == ["north bobcat", "north skunk", "south elk", "south bobcat"]
    with pytest.raises(InputError, match="--label-column"):
        labels("numbered-category/labels.csv")


def test_clips(cases):
    offset, xmp, tls = (next(cases.glob(f"{kind}/cards/north/*")) for kind in ("clip-offset", "xmp-time", "tls"))
    assert capture_time(offset) == capture_time(xmp) == (datetime(2024, 5, 1, 6, 30), "container")
    assert is_video(tls.name) and len(list(Clip(tls, float("inf")))) == 5
