"""Keywords and times as ExifTool, which camtrapR also uses, writes them."""

import shutil
import subprocess
from datetime import datetime

import pytest
from PIL import Image

from t3a.data.labelled import Columns, read_labelled
from t3a.media.capture import capture_time
from t3a.media.xmp import species_keywords
from tests.cards import write_clip
from tests.models import picture_of

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")


def picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8)).save(path)
    return path


def exiftool(*arguments):
    subprocess.run(["exiftool", "-q", "-overwrite_original", *map(str, arguments)], check=True)


def sidecar(path, name, *words):
    items = "".join(f"<rdf:li>{word}</rdf:li>" for word in words)
    about = f"<rdf:Description><x:{name}><rdf:Bag>{items}</rdf:Bag></x:{name}></rdf:Description>"
    path.with_suffix(".xmp").write_text(f'<rdf:RDF xmlns:rdf="r" xmlns:x="x">{about}</rdf:RDF>', encoding="utf-8")


@needs_exiftool
@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("a.jpg", ["-HierarchicalSubject=Sex|male", "-HierarchicalSubject=Species|élan", "-Subject=night"]),
        ("a.png", ["-TagsList=Tags/species/Cervidae", "-TagsList=Tags/species/Cervidae/élan"]),
        ("a.tif", ["-HierarchicalSubject=Sex|male", "-Subject=male", "-Subject=élan"]),
        ("a.jpg", ["-IPTC:Keywords=élan"]),
        ("a.jpg", ["-IPTC:CodedCharacterSet=UTF8", "-IPTC:Keywords=Species|élan", "-IPTC:Keywords=night"]),
    ],
)
def test_species_are_found_wherever_they_are_kept(tmp_path, name, tags):
    exiftool(*tags, path := picture(tmp_path / name))
    assert species_keywords(path) == ["élan"]
    sidecar(path, "hierarchicalSubject", "Species|fox", "Species|elk")
    assert species_keywords(path) == ["fox", "elk"]


@needs_exiftool
def test_a_time_that_only_xmp_has(tmp_path):
    paths = [
        picture(tmp_path / "a.jpg"),
        *(write_clip(tmp_path / name, [picture_of("fox")]) for name in ("b.mp4", "c.mov")),
    ]
    exiftool("-XMP:DateTimeOriginal=2024:05:01 06:30:00+02:00", *paths)
    assert [capture_time(path)[0] for path in paths] == [datetime(2024, 5, 1, 6, 30)] * 3


@pytest.mark.parametrize(
    ("name", "words", "column", "right"),
    [
        ("hierarchicalSubject", [["Species|fox"], ["Species|elk", "Sex|male"], []], None, "north fox, north elk"),
        ("TagsList", [["Art/fox"], ["Art/elk"], ["Art/elk"]], "art", "north fox, north elk, south elk"),
        ("subject", [["fox"], ["elk"], []], None, "north fox, north elk"),
        ("subject", [["fox"], ["elk"], []], "", None),
        ("TagsList", [["Art/fox"], ["Art/elk"], ["Art/elk"]], None, None),
        ("subject", [["survey"]] * 3, None, None),
        ("subject", [["fox", "night"], ["elk", "day"], ["elk"]], None, None),
        ("hierarchicalSubject", [["Species|North"], [], []], None, None),
    ],
)
def test_keywords_are_the_labels_where_the_folders_are_not(tmp_path, caplog, name, words, column, right):
    for file, its in zip(("north/1.jpg", "north/2.jpg", "south/1.jpg"), words, strict=True):
        sidecar(picture(tmp_path / "all" / file), name, *its)
    samples = read_labelled([tmp_path / "all"], columns=Columns(label=column))
    assert ", ".join(f"{one.domain} {one.label}" for one in samples) == (right or "all north, all north, all south")
    assert ("keywords" in caplog.text) == (column != "" and words[0] != ["Species|North"])
