import csv
import io
import random
from datetime import date, datetime, time

import openpyxl
import pytest

from t3a.base.errors import InputError
from t3a.base.tables import Column, as_text, read_table

COLUMNS = {
    "file": Column(("file", "file name"), required=True),
    "label": Column(("label",), required=True, option="--label-column"),
    "note": Column(("note",)),
}


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with read_table(path, COLUMNS) as table:
        return [(row.line, row["file"], row["label"]) for row in table.rows]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("file,label\na.jpg,élan\nb.jpg,fox\n", [2, 3]),
        ("\ufefffile,label\r\na.jpg,élan\r\nb.jpg,fox", [2, 3]),
        ("file,label\ra.jpg,élan\rb.jpg,fox\r", [2, 3]),
        ("sep=;\nfile;label;note\na.jpg;élan;1,5, or 2\nb.jpg;fox;\n;;\n", [3, 4]),
        ("LABEL \t File_Name\nélan\ta.jpg\n \n\nfox\tb.jpg\n", [2, 5]),
        ('"file", "label",\n"a.jpg", "élan",,\n b.jpg , fox \n', [2, 3]),
        ("Survey, spring\nFile,labels.xlsx\n\nfile,label\na.jpg,élan\nb.jpg,fox\n", [5, 6]),
        ('"file\nname",label,note\na.jpg,élan,"two\nlines"\nb.jpg,fox\n', [3, 5]),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, text, lines):
    assert read(tmp_path, text) == [(lines[0], "a.jpg", "élan"), (lines[1], "b.jpg", "fox")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table; expected a header such as file,label"),
        ("Survey\nfile;animal\na.jpg;fox\n", r"no 'label' column.*line 2, has 'file', 'animal'.*--label-column"),
        ("Survey\nphoto;animal\na.jpg;fox\n", r"no 'file' column.*line 2, has 'photo', 'animal'"),
        ("file,label,Label\na.jpg,fox,deer\n", "2 columns are called 'label'"),
        ("file,label\na.jpg,fox\nb.jpg,deer, red\n", "line 3 has 3 cells, but the header has 2"),
        ('file,label\na.jpg,fox\nb.jpg,"deer\nc.jpg,fox\n', "line 3 is not valid CSV.*stray quote"),
        ("file,label\na.jpg,élan\n".encode("cp1252"), 'not UTF-8.*"CSV UTF-8"'),
        ("file,label\n".encode("utf-16"), 'not UTF-8.*"CSV UTF-8"'),
        pytest.param(("file,label\n" + "a.jpg,fox\n" * 5000 + "b.jpg,élan\n").encode("cp1252"), "not UTF-8", id="late"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_text_is_never_a_formula_and_comes_back_unchanged(tmp_path):
    rng = random.Random(0)
    names = ["".join(rng.choices("=+-@'\",;a", k=rng.randint(1, 4))) for _ in range(500)]
    assert not any(as_text(name).startswith(tuple("=+-@")) for name in names)
    with (tmp_path / "ours.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "label"), *((as_text(name), "fox") for name in names)])
    assert [name for _, name, _ in read(tmp_path, (tmp_path / "ours.csv").read_bytes())] == names


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path, caplog):
    values = [date(2024, 5, 1), datetime(2024, 5, 1, 6, 30), time(6, 30), 12, -1.5, 'a "b",\nc']
    rows = [["Spring"], [], ["File", "Label"], *([value, "élan", None, "aside"] for value in values)]
    found = read(tmp_path, workbook(about=[["label", "what it shows"]], photos=rows))
    texts = ["2024-05-01", "2024-05-01 06:30:00", "06:30:00", "12", "-1.5", 'a "b", c']
    assert found == [(line, text, "élan") for line, text in enumerate(texts, 4)]
    assert "read the sheet 'photos', and not 'about'" in caplog.text


def test_a_damaged_workbook_is_named(tmp_path):
    whole = workbook(photos=[["file", "label"], ["a.jpg", "fox"]])
    for end in range(4, len(whole) - 30, 500):
        with pytest.raises(InputError, match=r"cannot be read as \.xlsx"):
            read(tmp_path, whole[:end])


def test_numbered_and_unused_columns(tmp_path, caplog):
    (path := tmp_path / "a.csv").write_text("Label 1,label_3,Second label,n,n,blank\nfox,elk,,1,x,NA\nfox,,cat,2,y,\n")
    caplog.set_level("INFO")
    with read_table(path, {"label": Column(("label",), True, numbered=True)}) as table:
        rows = [[row[key] for key in sorted(table.numbered("label"))] for row in table.rows]
    assert rows == [["fox", "", "elk"], ["fox", "cat", ""]]
    assert table.unused_with(str.isdigit) == ["'n (column 4)'"]
    table.note_unused()
    assert caplog.messages[0].endswith("'Second label', and not 'n (column 4)', 'n (column 5)'")
