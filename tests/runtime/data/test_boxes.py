import json

import pytest
from PIL import Image

from t3a.base.errors import InputError
from t3a.data.labelled import read_labelled


@pytest.fixture
def read(tmp_path):
    for name in "ab":
        Image.new("RGB", (200, 100)).save(tmp_path / f"{name}.jpg")

    def boxes(name, text):
        (tmp_path / name).write_text(text)
        return [sample.boxes for sample in read_labelled([tmp_path / name])]

    return boxes


@pytest.mark.parametrize(
    "text",
    [
        "file,label,x,y,width,height\na.jpg,fox,0.5,0.25,0.25,0.5\nb.jpg,fox,,,,\n",
        "Season 3\n\nHeight;File;Label; X ;Y;WIDTH\n0,5;a.jpg;fox;0,5;,25;2,5E-1\nNA;b.jpg;fox;NA;NA;NA\n",
    ],
)
def test_a_spreadsheet_gives_boxes_for_some_frames(read, text):
    assert read("labels.csv", text) == [((0.5, 0.25, 0.25, 0.5),), ()]


def test_an_image_on_several_rows_has_all_their_boxes_inside_it(read):
    rows = ["a.jpg,fox,0,0,0.5,0.5", "a.jpg,fox,0.75,-0.0625,0.3125,0.5", "a.jpg,fox,0,0,0.5,0.5"]
    assert read("labels.csv", "\n".join(["file,label,x,y,width,height", *rows])) == [
        ((0, 0, 0.5, 0.5), (0.75, 0, 0.25, 0.4375))
    ]


@pytest.mark.parametrize("cells", ["100,25,50,50", "0.5,0.5,,", "0.5,0.5,-0.1,0.1", "left,0,1,1", "0,0,inf,1"])
def test_a_box_that_is_not_in_shares_is_refused_by_its_line(read, cells):
    with pytest.raises(InputError, match=r"line 2 has the box .* shares of the picture"):
        read("labels.csv", f"file,label,x,y,width,height\na.jpg,fox,{cells}\n")


@pytest.mark.parametrize("columns", ["x,y", "width,height"])
def test_a_cameras_place_or_a_pictures_size_is_no_box(read, columns):
    assert read("labels.csv", f"file,label,{columns}\na.jpg,fox,2048,1536\n") == [()]


def test_coco_boxes_are_in_pixels_of_the_stated_size_or_else_the_pictures(read, caplog):
    boxes = [(1, "bbox", [1000, 250, 500, 500]), (2, "bbox", [100, 25, 50, 50]), (2, "bbox", [900, 0, 5, 5])]
    boxes += [(2, "bbox_relative", [0, 0, 0.5, 0.5]), (1, "bbox", "none"), (1, "bbox", None)]
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 2000, "height": 1000}, {"id": 2, "file_name": "b.jpg"}],
        "categories": [{"id": 1, "name": "fox"}],
        "annotations": [{"image_id": image, "category_id": 1, key: box} for image, key, box in boxes],
    }
    box = (0.5, 0.25, 0.25, 0.5)
    assert read("labels.json", json.dumps(document)) == [(box,), (box, (0, 0, 0.5, 0.5))]
    assert "annotations[2], annotations[4]" in caplog.text
