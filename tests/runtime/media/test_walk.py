import os

import pytest

from t3a.media.walk import image_files, media_files


def tree(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return root


def test_cards_go_by_number_and_datasets_by_plain_name(tmp_path):
    tree(tmp_path, "z.jpg", "a/9.jpg", "a/10.jpg", "a/5.avi", "a/0/1.jpg", "a b/1.jpg", "B/1.jpg", "a/notes.txt")
    tree(tmp_path, "#recycle/1.jpg", "a/@Recycle/1.jpg", "@eaDir/z.jpg/small.jpg")
    assert list(media_files(tmp_path)) == [
        "z.jpg",
        "a/5.avi",
        "a/9.jpg",
        "a/10.jpg",
        "a/0/1.jpg",
        "a b/1.jpg",
        "B/1.jpg",
    ]
    listed = ["z.jpg", "B/1.jpg", "a/10.jpg", "a/9.jpg", "a/0/1.jpg", "a b/1.jpg"]
    assert image_files(tmp_path) == [tmp_path / path for path in listed]


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_only_a_dataset_may_list_one_folder_twice(tmp_path):
    root = tree(tmp_path / "data", "b/1.jpg")
    for link, target in {"a": "b", "b/up": "..", "b/out": "../.."}.items():
        (root / link).symlink_to(target)
    assert list(media_files(root)) == ["b/1.jpg"]
    assert image_files(root) == [root / "a/1.jpg", root / "b/1.jpg"]
