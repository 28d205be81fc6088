"""The tables of Wildlife Insights, camtrapR and Camtrap DP as DATA."""

from datetime import datetime

import pytest

from t3a.base.errors import InputError
from t3a.data.labelled import Columns, read_labelled
from t3a.media.box import Box
from tests.cards import write_still
from tests.runtime.data.test_labelled import brief, touch, write

IMAGES = """deployment_id,image_id,filename,location,is_blank,identified_by,genus,species,common_name,timestamp
ridge,a,1.JPG,gs://b/deployment/71/a.JPG,0,Ann,Ursus,americanus,American Black Bear,2024-05-01 06:00:00
ridge,b,2.JPG,gs://b/deployment/71/b.JPG,0,Ann,Lepus,americanus,,2024-05-02 06:00:00
creek,c,1.JPG,gs://b/deployment/72/c.JPG,1,Computer vision,,,Blank,2024-05-03 06:00:00
creek,d,2.JPG,gs://b/deployment/72/d.JPG,TRUE,Ann,,,,2024-05-04 06:00:00
creek,e,3.JPG,gs://b/deployment/72/e.JPG,0,Computer vision,No CV Result,No CV Result,No CV Result,2024-05-05 06:00:00
"""
LABELS = ["American Black Bear", "Lepus americanus", "empty", "empty"]
DOMAINS = ["ridge", "ridge", "creek", "creek"]


@pytest.mark.parametrize(
    "paths",
    [
        ["ridge/1.JPG", "ridge/2.JPG", "creek/1.JPG", "creek/2.JPG"],
        ["may/Ridge/DCIM/1.jpg", "may/Ridge/DCIM/2.jpg", "may/Creek/1.jpg", "may/Creek/2.jpg"],
        ["deployment/71/a.JPG", "deployment/71/b.JPG", "deployment/72/c.JPG", "deployment/72/d.JPG"],
        ["a.JPG", "b.JPG", "c.JPG", "d.JPG"],
        ["card 1/1.JPG", "card 1/2.JPG", "card 2/1.JPG", "card 2/2.JPG"],
    ],
)
def test_wildlife_insights_wherever_its_pictures_lie(tmp_path, caplog, paths):
    for day, path in enumerate(paths, 1):
        write_still(tmp_path / path, time=datetime(2024, 5, day, 6) if "card" in path else None)
    samples = read_labelled([write(tmp_path / "images.csv", IMAGES)])
    assert brief(samples, tmp_path) == list(zip(paths, LABELS, DOMAINS, strict=True))
    assert [sample.time for sample in samples] == [datetime(2024, 5, day, 6) for day in (1, 2, 3, 4)]
    assert "1 labels are a model's" in caplog.text


def test_a_picture_never_takes_the_label_of_its_namesake(tmp_path, caplog):
    path = write(tmp_path / "images.csv", IMAGES)
    touch(tmp_path, "1.JPG", "2.JPG")
    with pytest.raises(InputError, match="--image-root"):
        read_labelled([path])
    touch(tmp_path, "ridge/1.JPG", "creek/100MEDIA/2.JPG", "creek/101MEDIA/2.JPG")
    assert brief(read_labelled([path]), tmp_path) == [("ridge/1.JPG", "American Black Bear", "ridge")]
    assert "ridge/2.JPG, creek/1.JPG, creek/2.JPG" in caplog.text


def test_a_species_comes_with_its_genus(tmp_path):
    touch(tmp_path, "a.JPG", "b.JPG", "c.JPG", "e.JPG")
    samples = read_labelled([write(tmp_path / "images.csv", IMAGES)], columns=Columns(label="species"))
    assert [sample.label for sample in samples] == ["Ursus americanus", "Lepus americanus", "empty"]


def test_camtrap_rs_cameras_belong_to_their_stations(tmp_path):
    touch(tmp_path, "ridge/A/bear/1.JPG", "creek/A/hare/1.JPG")
    text = """"","Station","Camera","Species","DateTimeOriginal","Directory","FileName"
"1","ridge","A","bear",2024-05-01 06:00:00,"D:\\survey\\ridge\\A\\bear","1.JPG"
"2","creek","A","hare",2024-05-02 06:00:00,"D:\\survey\\creek\\A\\hare","1.JPG"
"""
    path = write(tmp_path / "records.csv", text)
    assert brief(read_labelled([path], root=tmp_path), tmp_path) == [
        ("ridge/A/bear/1.JPG", "bear", "ridge/A"),
        ("creek/A/hare/1.JPG", "hare", "creek/A"),
    ]
    assert [one.domain for one in read_labelled([path], root=tmp_path, columns=Columns(domain="Station"))] == DOMAINS[
        1:3
    ]


def test_a_directory_that_is_no_path_is_ignored(tmp_path):
    touch(tmp_path, "1.JPG")
    path = write(tmp_path / "a.csv", "directory,file,label\nspring,1.JPG,fox\n")
    assert brief(read_labelled([path]), tmp_path) == [("1.JPG", "fox", "a")]


@pytest.fixture
def package(tmp_path):
    names = [f"{number}.JPG" for number in range(7)]
    touch(tmp_path, *(f"media/{name}" for name in names), "media/7.AVI", "datapackage.json")
    rows = [f"m{at},d{at // 6},2024-05-01T06:0{at}:00+02:00,media/{name}," for at, name in enumerate([*names, "7.AVI"])]
    rows[1] = rows[1].replace("media/1.JPG,", "https://example.org/assets/8f3/file,1.JPG")
    write(tmp_path / "media.csv", "\n".join(["mediaID,deploymentID,timestamp,filePath,fileName", *rows]))
    write(tmp_path / "deployments.csv", "deploymentID,locationName\nd0,ridge\nd1,ridge\n")
    write(
        tmp_path / "observations.csv",
        """deploymentID,mediaID,eventID,eventStart,eventEnd,observationType,scientificName,classificationMethod,\
bboxX,bboxY,bboxWidth,bboxHeight
d0,,e1,2024-05-01T04:00:00Z,2024-05-01T04:02:00Z,animal,Vulpes vulpes,human
d0,m0,e1,,,blank,,human
d0,m1,e1,,,animal,Canis lupus,machine
d0,m2,e1,,,blank,,machine
d0,m3,,,,animal,Sus scrofa,machine,0.1,0.2,0.3,0.4
d0,m3,,,,animal,Sus scrofa,machine,0.5,0.5,0.25,0.5
d0,m4,,,,unknown
d0,m5,,,,animal,Sus scrofa
d0,m5,,,,human,Homo sapiens
d1,,e2,2024-05-01T06:00:00+02:00,2024-05-01T06:09:00+02:00,human,Homo sapiens
""",
    )
    return tmp_path


@pytest.mark.parametrize("given", ["", "datapackage.json", "observations.csv"])
def test_camtrap_dp(package, caplog, given):
    samples = read_labelled([package / given])
    assert [(one.path.name, one.label, one.domain, one.sequence) for one in samples] == [
        ("0.JPG", "empty", "d0", "e1"),
        ("1.JPG", "Vulpes vulpes", "d0", "e1"),
        ("3.JPG", "Sus scrofa", "d0", None),
        ("6.JPG", "human", "d1", "e2"),
    ]
    assert samples[2].time == datetime(2024, 5, 1, 6, 3)
    assert samples[2].boxes == (Box(0.1, 0.2, 0.3, 0.4), Box(0.5, 0.5, 0.25, 0.5))
    assert "1 labels are a model's" in caplog.text


def test_deployments_at_one_place_can_be_one_domain(package):
    assert {one.domain for one in read_labelled([package], columns=Columns(domain="locationName"))} == {"ridge"}
    with pytest.raises(InputError, match="no 'site' column"):
        read_labelled([package], columns=Columns(domain="site"))


COMMON = ["American Black Bear", "Snowshoe Hare", "American Black Bear", "empty"]
SCIENTIFIC = ["Ursus americanus", "Lepus americanus", "Ursus americanus", "empty"]


@pytest.mark.parametrize(
    ("data", "root", "labels"),
    [
        ("wildlife-insights/images.csv", "photos", COMMON),
        ("wildlife-insights/images.csv", ".", COMMON),
        ("camtrapr/recordTable.csv", "photos", COMMON[:3]),
        ("camtrapr/recordTable.csv", ".", COMMON[:3]),
        ("camtrap-dp", ".", SCIENTIFIC),
        ("camtrap-dp", None, SCIENTIFIC),
    ],
)
def test_field_cases(test_data, data, root, labels):
    folder = test_data / "field-cases/labels"
    samples = read_labelled([folder / data], root=root and folder / root)
    assert brief(samples, folder) == [
        (f"photos/{DOMAINS[at]}/IMG_000{at}.JPG", label, DOMAINS[at]) for at, label in enumerate(labels)
    ]
    assert [sample.time for sample in samples] == [datetime(2024, 5, at + 1, 6) for at in range(len(labels))]
