import random
import shutil
from pathlib import PureWindowsPath

import pytest
from PIL import Image

from t3a.base.errors import InputError
from t3a.data.labelled import read_labelled
from t3a.outputs.reviewed import write_reviewed
from t3a.outputs.safe_paths import safe_name
from t3a.outputs.sorted_files import write_sorted
from t3a.store import Results
from t3a.store.visits import CameraVisits
from tests.cards import NOON
from tests.models import colour_of
from tests.runtime.outputs.survey import CLASSES, add_still


def sort(survey, folder=None, **options):
    with Results.open(survey.out) as results:
        return write_sorted(results, folder or survey.folder / "sorted", **options)


def reviewed(survey, name="data"):
    with Results.open(survey.out) as results:
        write_reviewed(results, survey.folder / name)
    return read_labelled([survey.folder / name / "labels.csv"])


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def may_link(tmp_path):
    try:
        (tmp_path / "link").symlink_to(tmp_path / "nothing")
    except OSError:
        pytest.skip("this account cannot make links")


def test_copies(survey, caplog):
    assert sort(survey) == {"new": 7, "failed": 2}
    cards, copies = tree(survey.cards), tree(survey.folder / "sorted")
    assert sorted(copies) == [
        "=hare/=süd/DCIM/IMG..2.JPG",
        "deer/north/DCIM/IMG_1.JPG",
        "deer/north/DCIM/IMG_2.JPG",
        "deer/north/DCIM/IMG_3.JPG",
        "fox/=süd/DCIM/IMG_1.JPG",
        "fox/north/CLIP.MP4",
        "person/north/DCIM/IMG_4.JPG",
    ]
    assert all(content == cards[name.partition("/")[2]] for name, content in copies.items())
    survey.settle("north/DCIM/IMG_1.JPG", "fox")
    assert sort(survey) == {"new": 3, "there": 4, "failed": 2, "stale": 3}
    assert "also lie under their earlier label" in caplog.text


def test_the_next_card_neither_overwrites_nor_passes_for_the_last(survey):
    sort(survey)
    before = tree(survey.folder / "sorted")
    add_still(survey.cards / "north/DCIM/IMG_1.JPG", "deer", 10**6)
    survey.run(survey.cards)
    sort(survey)
    after = tree(survey.folder / "sorted")
    (added,) = after.keys() - before.keys()
    assert added.startswith("deer/north/DCIM/IMG_1~")
    assert before.items() <= after.items()
    assert sort(survey, survey.folder / "afresh") == {"new": 7, "gone": 1, "failed": 2}


def test_links_and_what_stays_inside_the_folder(survey, may_link):
    survey.settle("north/DCIM/IMG_1.JPG", "../../up")
    sort(survey, links=True)
    assert (survey.folder / "sorted/fox/north/CLIP.MP4").readlink() == survey.cards / "north/CLIP.MP4"
    assert len(tree(survey.folder / "sorted")) == 7
    for name in ("other", "elsewhere"):
        (survey.folder / name).mkdir()
    (survey.folder / "other/fox").symlink_to(survey.folder / "elsewhere", target_is_directory=True)
    with pytest.raises(InputError, match="leads out of"):
        sort(survey, survey.folder / "other")
    assert not list((survey.folder / "elsewhere").iterdir())
    with pytest.raises(InputError, match="never written to"):
        sort(survey, survey.cards / "sorted")


def test_safe_names_are_single_distinct_steps():
    rng = random.Random(0)
    pieces = ["..", ".", "/", "\\", "C:", "nul", " ", "?", "a", "_", "鹿" * 40, ".jpg"]
    names = {"".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(2000)}
    safe = set(map(safe_name, names))
    assert len(safe) == len(names)
    for name in safe:
        assert PureWindowsPath("top", name).parts == ("top", name)
        assert name == name.strip(". ")
        assert name.partition(".")[0] != "nul"
        assert len(name.encode()) <= 180


def test_reviewed_frames_are_data(survey, caplog):
    with pytest.raises(InputError, match="no frame has been reviewed"):
        reviewed(survey)
    survey.correct("=süd/DCIM/IMG_1.JPG", "=hare")
    survey.correct("north/DCIM/IMG_1.JPG", "deer")
    survey.correct("north/DCIM/IMG_2.JPG", "roe/fallow")
    survey.correct("north/CLIP.MP4", "fox", at=1)
    hare, deer, roe, fox = samples = reviewed(survey)
    assert [(sample.domain, sample.label) for sample in samples] == [
        ("=süd", "=hare"), ("north", "deer"), ("north", "roe/fallow"), ("north", "fox"),
    ]  # fmt: skip
    assert deer.path.read_bytes() == (survey.cards / "north/DCIM/IMG_1.JPG").read_bytes()
    assert deer.time == NOON
    with Results.open(survey.out) as results:
        visits = [visit.id for name in ("=süd", "north") for visit in CameraVisits(results, name)]
    assert [sample.sequence for sample in (hare, deer, roe, fox)] == [visits[at] for at in (0, 2, 2, 4)]
    with Image.open(fox.path) as frame:
        assert frame.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0)) == pytest.approx(
            colour_of("fox", CLASSES), abs=15
        )
    assert len(read_labelled([survey.folder / "data"])) == 4
    assert "thumbnails" not in caplog.text
    with pytest.raises(InputError, match="is not empty"):
        reviewed(survey)

    shutil.rmtree(survey.cards)
    add_still(survey.cards / "north/DCIM/IMG_1.JPG", "person", 10**6)
    (survey.folder / "later").mkdir()
    with Results.open(survey.out) as results:
        assert all(
            sample.path.read_bytes() == results.thumbnail(sample.path.stem) for sample in reviewed(survey, "later")
        )
    assert "4 frames are only the store's small thumbnails" in caplog.text
