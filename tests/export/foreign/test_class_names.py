import pytest

from t3a.base.errors import InputError
from t3a_export.foreign.class_names import class_names

NAMES = ("red fox", "Reh", "empty")


@pytest.mark.parametrize(
    "text",
    [
        "red fox\nReh\nempty",
        "\ufeffred fox \r\n\r\nReh\r\nempty\r\n\r\n",
        "red fox; Reh; empty\n",
        "red fox\tReh\tempty",
        'Our model,\n,\nid,Label\n0,"red fox"\n1,Reh\n2,empty\n,\n',
        "Name;Remarks;ID\nReh;seen;1.0\nred fox;;0.0\nempty;;2.0",
        "2: Reh\n1: red fox\n3: empty",
        '["red fox", "Reh", "empty"]',
        '{"id2label": {"2": "empty", "0": "red fox", "1": "Reh"}, "other": true}',
        '{"0": ["n01", "red fox"], "1": ["n02", "Reh"], "2": ["n03", "empty"]}',
        "{0: 'red fox',\n 1: 'Reh',\n 2: 'empty'}",
        '{"Reh": 1, "empty": 2, "red fox": 0}',
    ],
)
def test_files_as_people_save_them(text, tmp_path):
    (tmp_path / "names").write_bytes(text.encode())
    assert class_names(str(tmp_path / "names"), None, 3) == NAMES


def test_names_that_repeat_or_hold_commas_or_are_too_long_for_a_path():
    assert class_names(None, ["crane", "tench, Tinca", "Crane"], 3) == ("crane (0)", "tench, Tinca", "Crane (2)")
    assert class_names(",".join(f"class {at}" for at in range(900)), None, 900)[-1] == "class 899"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("gone.txt", "cannot be read"),
        ('{"0": "a", "2": "b"}', "no list of class names"),
        ("A title\na\nb", "'A title'"),
    ],
)
def test_what_is_unclear_is_named(given, message):
    with pytest.raises(InputError, match=message):
        class_names(given, None, 2)
