import os
from datetime import datetime, timedelta

import pytest

from t3a.base.errors import InputError
from t3a.media.walk import in_order
from t3a.sources.cards.scan import Source
from tests.cards import NOON, write_clip, write_still
from tests.models import picture_of


def tree(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return root


def named(*arguments):
    return {camera: in_order(paths) for camera, paths in Source.find(*arguments).named().items()}


def order(root):
    ((_, files),) = Source.find(root, "gate").survey()
    return [file.path for file in files]


def test_cameras_come_from_folders(tmp_path):
    root = tree(
        tmp_path / "cards", "a.JPG", "北 門/DCIM/100RECNX/1.jpg", "北 門/DCIM/101RECNX/1.jpg", "20240501/x.Mp4",
        "20240501/._x.Mp4", "20240501/Thumbs.db", "System Volume Information/a.jpg", ".Trashes/a.jpg", "notes/a.txt",
    )  # fmt: skip
    assert named(root) == {
        "20240501": ["20240501/x.Mp4"],
        "cards": ["a.JPG"],
        "北 門": ["北 門/DCIM/100RECNX/1.jpg", "北 門/DCIM/101RECNX/1.jpg"],
    }
    assert [len(paths) for paths in named(root, "all").values()] == [4]
    assert named(root / "a.JPG") == {"cards": ["a.JPG"]}


@pytest.mark.parametrize("inside", ["", "DCIM", "DCIM/100EK113"])
def test_a_card_is_one_camera_from_any_depth(tmp_path, inside):
    card = tree(tmp_path / "EOS", "DCIM/100EK113/1.jpg", "DCIM/101EK113/1.jpg")
    assert list(named(card / inside)) == ["EOS"]


def test_a_pattern_names_cameras_in_deeper_trees(tmp_path, caplog):
    tree(tmp_path, "oak/may/c1/DCIM/1.jpg", "oak/june/c1/DCIM/1.jpg", "elm/may/c1/1.jpg", "elm/stray.jpg")
    cameras = named(tmp_path, "{site}/*/{camera}")
    assert {name: len(paths) for name, paths in cameras.items()} == {"elm/c1": 1, "oak/c1": 2}
    assert "left out 1 files" in caplog.text
    Source.find(tmp_path)
    assert "camera oak has 2 cards" in caplog.text
    for pattern in ("{a}/{b}/{c}/{d}/{e}", "{site", "**/{camera}"):
        with pytest.raises(InputError, match="pattern"):
            Source.find(tmp_path, pattern)


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links and pipes")
def test_links_are_followed_and_loops_end(tmp_path):
    root = tree(tmp_path / "cards", "a/1.jpg", "b/1.jpg")
    tree(tmp_path / "elsewhere", "1.jpg")
    for link, target in {"a/up": "..", "a/out": "../..", "a/b": "../b", "c": "../elsewhere", "a/self": "self"}.items():
        (root / link).symlink_to(target)
    os.mkfifo(root / "a/pipe.jpg")
    assert named(root) == {"a": ["a/1.jpg"], "b": ["b/1.jpg"], "c": ["c/1.jpg"]}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_time_orders_to_the_sub_second(tmp_path, suffix):
    for number, milliseconds in enumerate([700, 50, 86_400_000 * 40, 200]):
        write_still(tmp_path / f"IMG_{number}.{suffix}", time=NOON + timedelta(milliseconds=milliseconds))
    assert order(tmp_path) == [f"IMG_{number}.{suffix}" for number in (1, 3, 0, 2)]


def test_each_time_says_where_it_came_from(tmp_path):
    write_still(tmp_path / "1.jpg", time=NOON)
    os.utime(write_still(tmp_path / "2.jpg"), (1e9, 1e9))
    write_clip(tmp_path / "3.mp4", [picture_of("fox")], metadata={"creation_time": "2024-05-04T11:00:00Z"})
    ((_, files),) = Source.find(tmp_path).survey()
    assert [(file.path, file.time, file.time_source) for file in files] == [
        ("3.mp4", datetime(2024, 5, 4, 11), "container"),
        ("1.jpg", NOON, "exif"),
        ("2.jpg", datetime.fromtimestamp(1e9), "file"),
    ]


def test_without_times_numbers_decide_and_not_when_files_were_copied(tmp_path):
    for age, name in enumerate(["IMG_9.jpg", "img_10.jpg", "IMG_100.jpg"]):
        os.utime(write_still(tmp_path / name), (1e9 - age, 1e9 - age))
    assert order(tmp_path) == ["IMG_9.jpg", "img_10.jpg", "IMG_100.jpg"]


@pytest.mark.parametrize("factory", [datetime(2017, 3, 2), datetime(2024, 1, 1)])
@pytest.mark.parametrize("later", ["100MEDIA/IMG_0003.JPG", "101MEDIA/IMG_0001.JPG"])
def test_after_a_clock_reset_numbers_decide(tmp_path, caplog, factory, later):
    names = ["100MEDIA/IMG_0001.JPG", "100MEDIA/IMG_0002.JPG", later]
    for name, time in zip(names, [NOON, NOON + timedelta(hours=1), factory], strict=True):
        write_still(tmp_path / name, time=time)
    assert order(tmp_path) == names
    assert "reset" in caplog.text


@pytest.mark.parametrize("names", [("IMG_9999.JPG", "IMG_0001.JPG"), ("spring/IMG_1.JPG", "autumn/IMG_2.JPG")])
def test_a_wrapped_counter_or_another_card_is_no_reset(tmp_path, caplog, names):
    for years, name in enumerate(names):
        write_still(tmp_path / name, time=NOON + timedelta(days=365 * years))
    assert tuple(order(tmp_path)) == names
    assert not caplog.text


def test_a_real_burst(test_data):
    ((_, files),) = Source.find(test_data / "field-files/reconyx-burst").survey()
    assert [file.path[-8:-4] for file in files] == [f"{number:04}" for number in range(31, 41)]
    assert files[1].time == datetime(2021, 4, 11, 20, 43, 10)
