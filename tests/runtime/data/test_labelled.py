import json
import logging
import shutil
from collections import Counter
from datetime import datetime

import pytest

from t3a.base.errors import InputError
from t3a.data.labelled import Columns, in_capture_order, read_labelled


@pytest.fixture(autouse=True)
def _hear_everything(caplog):
    caplog.set_level(logging.INFO)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def brief(samples, folder):
    return [(sample.path.relative_to(folder).as_posix(), sample.label, sample.domain) for sample in samples]


def test_real_datasets(test_data, caplog):
    folder = test_data / "pacs-sample" / "PACS"
    pacs = read_labelled([folder])
    assert [sample.path for sample in pacs] == sorted(folder.glob("*/*/*"), key=lambda path: path.parts)
    assert set(Counter((sample.domain, sample.label) for sample in pacs).values()) == {20}
    camera = read_labelled([test_data / "camera-trap" / "labels.csv"])
    assert len(camera) == 1660
    assert in_capture_order(camera) == camera
    assert not caplog.records


def test_folders_pass_over_what_is_not_a_labelled_image(tmp_path, caplog):
    touch(tmp_path, "n/fox/b.JPG", "n/fox/a.png", "n/fox/100MEDIA/a.jpg", "s/deer/a.jpg", "s/stray.jpg", "map.png")
    touch(tmp_path, "n/fox/._a.png", "n/fox/Thumbs.db", "__MACOSX/n/fox/a.png", "n/.thumbnails/a.png", "n/fox/a.txt")
    assert brief(read_labelled([tmp_path]), tmp_path) == [
        ("n/fox/a.png", "fox", "n"),
        ("n/fox/b.JPG", "fox", "n"),
        ("n/fox/100MEDIA/a.jpg", "fox", "n"),
        ("s/deer/a.jpg", "deer", "s"),
    ]
    assert "stray.jpg" in caplog.text
    assert "map.png" in caplog.text


def test_a_flat_folder_is_one_domain_and_link_loops_end(tmp_path, monkeypatch):
    touch(tmp_path, "garden/fox/a.jpg", "garden/deer/b.jpg")
    try:
        (tmp_path / "garden/fox/again").symlink_to(tmp_path / "garden", target_is_directory=True)
    except OSError:
        pytest.skip("this account cannot make links")
    monkeypatch.chdir(tmp_path / "garden")
    assert brief(read_labelled(["."]), tmp_path / "garden") == [
        ("deer/b.jpg", "deer", "garden"),
        ("fox/a.jpg", "fox", "garden"),
    ]


def test_a_folder_without_classes_points_to_its_table(tmp_path):
    touch(tmp_path, "a.jpg", "labels.csv")
    with pytest.raises(InputError, match=r"no folder for each class.*If labels\.csv holds the labels"):
        read_labelled([tmp_path])


def test_exif_gives_times_to_folders(test_data, tmp_path):
    burst = sorted((test_data / "field-files" / "reconyx-burst").glob("*.[jJ][pP][gG]"))
    for at, path in enumerate(burst):
        (tmp_path / f"kind{at % 2}").mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / f"kind{at % 2}")
    times = [sample.time for sample in in_capture_order(read_labelled([tmp_path]))]
    assert len(times) == 10
    assert times == sorted(times)
    assert 0 < (times[-1] - times[0]).total_seconds() < 60


def test_a_users_own_spreadsheet(tmp_path, caplog):
    touch(tmp_path, "photos/n/1.jpg", "photos/n/2.jpg", "photos/e\u0301/3.jpg")
    sheet = write(
        tmp_path / "survey.csv",
        "Survey 2024\n\nBild;Tier;Ort;Date;Time\n"
        "D:\\Survey\\n\\1.jpg;Red deer;North;31.01.2024;18:05\n"
        "D:\\Survey\\n\\2.jpg;red\u00a0deer ;north;01.02.2024;06:00\n"
        "D:\\Survey\\n\\4.jpg;;North;;\nD:\\Survey\\n\\5.jpg;NA;North;;\n"
        "D:\\Survey\\é\\3.jpg;Red dear;South;;\n",
    )
    columns = Columns(file="bild", label="TIER", domain="Ort")
    samples = read_labelled([sheet], columns=columns, root=tmp_path / "photos")
    assert [(sample.path.name, sample.label, sample.domain, sample.time) for sample in samples] == [
        ("1.jpg", "Red deer", "North", datetime(2024, 1, 31, 18, 5)),
        ("2.jpg", "Red deer", "North", datetime(2024, 2, 1, 6)),
        ("3.jpg", "Red dear", "South", None),
    ]
    assert all(sample.path.is_file() for sample in samples)
    assert "without a label, on lines 6, 7" in caplog.text
    assert "'Red dear' (1) looks like a misspelling of 'Red deer' (2)" in caplog.text
    with pytest.raises(InputError, match=r"none of the images.*--image-root"):
        read_labelled([sheet], columns=columns)
    with pytest.raises(InputError, match=r"no 'Platz' column.*--domain-column"):
        read_labelled([sheet], columns=Columns("Bild", "Tier", "Platz"))


def test_timelapses_csv_with_an_image_for_each_animal(tmp_path, caplog):
    touch(tmp_path, "n/May/1.jpg")
    rows = "x,1.jpg,n\\May,fox\nx,1.jpg,n\\May,fox\nx,2.jpg,n,fox\nx,2.jpg,n,deer\nx,3.jpg,,deer\n"
    sheet = write(tmp_path / "may.csv", "RootFolder,File,RelativePath,Species\n" + rows)
    assert brief(read_labelled([sheet]), tmp_path) == [("n/May/1.jpg", "fox", "may"), ("3.jpg", "deer", "may")]
    assert "several labels" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.jpg,fox,,\n", "line 2 has the label 'fox', but nothing under 'domain'"),
        ("a.jpg,,n,\n", "no labelled images"),
        ("a.jpg,fox,n,01/02/2024\n", "line 2: '01/02/2024' could be .*--time-column"),
        ("a.jpg,fox,n,\na.jpg,deer,n,\n", "has several labels"),
    ],
)
def test_faulty_rows(tmp_path, rows, message):
    touch(tmp_path, "a.jpg")
    with pytest.raises(InputError, match=message):
        read_labelled([write(tmp_path / "labels.csv", "file,label,domain,time\n" + rows)])


def test_a_column_can_be_left_out(tmp_path):
    touch(tmp_path, "a.jpg")
    sheet = write(tmp_path / "labels.csv", "file,label,site,date\na.jpg,fox,n,01/02/2024\n")
    (sample,) = read_labelled([sheet], columns=Columns(domain="", time=""))
    assert (sample.domain, sample.time) == ("labels", None)


def test_later_data_overrules_earlier(tmp_path):
    touch(tmp_path, "old/n/fox/1.jpg", "old/n/fox/2.jpg", "3.jpg", "4.jpg")
    own = write(tmp_path / "own.csv", "file,Tier,domain\n4.jpg,fox,s\n")
    review = write(tmp_path / "review.csv", "file,label,domain\nold/n/fox/2.jpg,deer,n\n3.jpg,Fox,s\n")
    samples = read_labelled([tmp_path / "old", own, review], columns=Columns(label="Tier"))
    assert brief(samples, tmp_path) == [
        ("old/n/fox/1.jpg", "fox", "n"),
        ("4.jpg", "fox", "s"),
        ("old/n/fox/2.jpg", "deer", "n"),
        ("3.jpg", "fox", "s"),
    ]


def test_coco_camera_traps(tmp_path, caplog):
    touch(tmp_path, "38/1.jpg")
    extras = [
        {"location": 38, "datetime": "2012-05-01 10:00:00", "seq_id": "a", "frame_num": 2},
        {"location": "38", "date_captured": "2012:05:01 10:00:00", "seq_id": "a", "frame_num": 1, "corrupt": False},
        {"location": 38.0, "datetime": "4/30/2012 9:00", "seq_id": 7},
        {"datetime": "11 11", "seq_id": float("nan")},
        {"corrupt": True},
        {},
        {},
    ]
    document = {
        "images": [{"id": at, "file_name": f"38\\{at}.jpg", **extra} for at, extra in enumerate(extras)],
        "categories": [{"id": 1, "name": "fox"}, {"id": "2", "name": "deer"}],
        "annotations": [
            {"image_id": str(image), "category_id": category}
            for image, category in [(0, 1), (0, 1), (1, 0), (2, 2), (3, 1), (4, 1), (5, 1), (5, 2)]
        ],
    }
    samples = read_labelled([write(tmp_path / "lila.JSON", json.dumps(document))])
    assert brief(in_capture_order(samples), tmp_path) == [
        ("38/2.jpg", "deer", "38"),
        ("38/1.jpg", "empty", "38"),
        ("38/0.jpg", "fox", "38"),
        ("38/3.jpg", "fox", "lila"),
    ]
    assert [sample.sequence for sample in samples] == ["a", "a", "7", None]
    assert samples[2].time == datetime(2012, 4, 30, 9)
    for said in ("marked corrupt: 38\\4.jpg", "several labels: 38\\5.jpg", "no label: 38\\6.jpg", "'11 11'"):
        assert said in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"images": [', "not valid JSON.*line 1"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ("[]", "no 'images' list"),
        ('{"images": [{"id": 1}]}', r"images\[0\] has no 'file_name'"),
        ('{"images": [], "categories": [], "annotations": [{"image_id": 1, "category_id": 4}]}', "category_id 4"),
    ],
)
def test_faulty_json(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_labelled([write(tmp_path / "data.json", text)])


def labels_of(tmp_path, header, *rows, **columns):
    lines = [f"{at}.jpg,{row}" for at, row in enumerate(rows)]
    (tmp_path / "0.jpg").touch()
    path = write(tmp_path / "labels.csv", "\n".join([f"file,{header}", *lines]))
    return [sample.label for sample in read_labelled([path], columns=Columns(**columns))]


def test_half_a_scientific_name_is_made_whole(tmp_path):
    rows = "Ursus,americanus", "Lepus,americanus", "vulpes,vulpes", ",empty"
    assert labels_of(tmp_path, "Genus,Species", *rows) == [
        "Ursus americanus",
        "Lepus americanus",
        "vulpes vulpes",
        "empty",
    ]
    assert labels_of(tmp_path, "common_name,species", "bear,americanus", "hare,americanus") == ["bear", "hare"]
    assert labels_of(tmp_path, "genus,species", "Cervus,elk", "Puma,puma", "Lynx,bobcat") == ["elk", "puma", "bobcat"]
    assert labels_of(tmp_path, "genus,species", "Lynx,Lynx rufus") == ["Lynx rufus"]


@pytest.mark.parametrize("category", ["1", "1.0", "animal"])
def test_a_detectors_category_is_no_species(tmp_path, category):
    with pytest.raises(InputError, match="--label-column: that one, or one of 'prediction'"):
        labels_of(tmp_path, "category,conf,prediction", f"{category},0.9,elk")
    assert labels_of(tmp_path, "category,prediction", f"{category},elk", label="category") == [category]
    assert labels_of(tmp_path, "category,weather", "person,wet", "empty,dry") == ["person", "empty"]


def test_a_second_species_is_never_passed_over_in_silence(tmp_path, caplog):
    rows = "fox,", "elk,fox", "elk,NA", ",elk"
    for header in ("Species,Species2", "species_1,species_2", "Species,Second species"):
        assert labels_of(tmp_path, header, *rows) == ["fox", "elk", "elk"]
        assert "several labels" in caplog.messages.pop()
    labels_of(tmp_path, "Species,Also seen", *rows)
    assert "the labels under 'Also seen' are not used" in caplog.text
