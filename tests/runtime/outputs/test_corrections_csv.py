import csv
import random
import shutil

import pytest

from t3a.base.errors import InputError
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import AddReviews, RenameLabel
from t3a.outputs.corrections_csv import read_corrections
from t3a.outputs.frames_csv import write_frames
from t3a.store import Results
from tests.cards import frames_of, ingest
from tests.models import make_model
from tests.runtime.outputs.survey import CLASSES, add_still

FIRST, SECOND, THIRD = (f"north/DCIM/IMG_{number}.JPG" for number in (1, 2, 3))
TIMELAPSE = "RootFolder,File,RelativePath,DateTime,Species\n"


def read(survey, text=None, **options):
    """Each review as its frame and main label, and all its animals where there is more to say."""
    return [
        (
            one.target,
            next(iter(one.animals), None),
            *[one.animals] * (len(one.animals) > 1 or any(one.animals.values())),
        )
        for one in reviews_in(survey, text, **options)
    ]


def reviews_in(survey, text=None, **options):
    path = survey.folder / "review.csv"
    if text is not None:
        path.write_text(text, encoding="utf-8")
    with Results.open(survey.out) as results:
        return read_corrections(results, path, **options)


def edit_frames(survey, changes, drop=()):
    """Export the frames, and save them again as a spreadsheet in another country does."""
    path = survey.folder / "review.csv"
    with Results.open(survey.out) as results:
        write_frames(results, path)
    edit_again(survey, changes, drop)


def edit_again(survey, changes, drop=()):
    path = survey.folder / "review.csv"
    text = path.read_text(encoding="utf-8-sig")
    saved = csv.DictReader(text.splitlines(), delimiter=text[len("camera")])
    rows = [{**row, "reviewed": row["reviewed"].upper(), **changes.get(row["file"], {})} for row in saved]
    header = [key for key in dict.fromkeys(key for row in rows for key in row) if key not in drop]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, header, delimiter=";", extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def test_a_table_of_ids_and_labels(survey):
    (first,), (second,), (third,) = map(survey.ids, (FIRST, SECOND, THIRD))
    survey.correct(THIRD, "fox")
    text = f"id,camera,file,label\n{first},north,x,deer\n{second},north,x,'=Hare\n{third},north,x,\n"
    assert read(survey, text) == [(first, "deer"), (second, "=hare"), (third, None)]


@pytest.mark.parametrize("drop", [(), ("id",), ("model_label", "source_label", "model_confidence")])
def test_only_the_edits_to_our_own_table_count(survey, drop):
    survey.correct("=süd/DCIM/IMG_1.JPG", "lynx")
    edit_frames(survey, {}, drop)
    assert read(survey) == []
    edit_frames(survey, {FIRST: {"label": "Fox"}, SECOND: {"reviewed": "x"}}, drop)
    survey.correct(THIRD, "deer")  # after the export, whose row must not undo it
    assert read(survey) == [(*survey.ids(FIRST), "fox"), (*survey.ids(SECOND), "deer")]


def classify_anew(survey):
    """The same frames, under the same ids, with other guesses."""
    shutil.rmtree(survey.out)
    ingest(make_model(survey.folder / "other", CLASSES[::-1], seed=1), survey.cards, survey.out)


def test_old_guesses_do_not_become_reviews_of_newer_results(survey):
    survey.correct(THIRD, "fox")
    edit_frames(survey, {FIRST: {"label": "person"}, SECOND: {"reviewed": "true"}})
    shutil.rmtree(survey.cards / "=süd")
    classify_anew(survey)
    assert {frame.label for frame in frames_of(survey.out) if frame.id in survey.ids(FIRST)} == {"person"}
    expected = zip((FIRST, SECOND, THIRD), ("person", "deer", "fox"), strict=True)
    assert read(survey) == [(*survey.ids(path), label) for path, label in expected]


def test_old_guesses_are_refused_where_their_column_was_deleted(survey):
    edit_frames(survey, {}, drop=("model_label", "model_confidence"))
    classify_anew(survey)
    with pytest.raises(InputError, match="from other results and has no column model_label"):
        read(survey)


def test_a_reviewed_label_can_be_edited(survey, caplog):
    survey.correct(FIRST, "fox")
    survey.correct(SECOND, "fox")
    edit_frames(survey, {FIRST: {"label": "person"}, SECOND: {"label": ""}})
    assert read(survey) == [(*survey.ids(FIRST), "person"), (*survey.ids(SECOND), None)]
    assert "Replaced earlier reviews: line 4 (person, against fox), line 5 (blank" in caplog.text


@pytest.mark.parametrize("later", ["person", "deer", None])
def test_an_old_table_keeps_later_corrections_unless_it_overrules(survey, caplog, later):
    survey.correct(FIRST, "fox")
    edit_frames(survey, {})
    survey.correct(FIRST, later)
    edit_again(survey, {SECOND: {"label": "fox"}})
    assert read(survey) == [(*survey.ids(SECOND), "fox")]
    assert f"may be later: line 4 (fox, against {later or 'a withdrawal'})" in caplog.text
    assert read(survey, overrule=True) == [(*survey.ids(FIRST), "fox"), (*survey.ids(SECOND), "fox")]


@pytest.mark.parametrize("label", ["fox", ""])
def test_an_edit_that_was_saved_before_a_correction_keeps_it(survey, label):
    edit_frames(survey, {FIRST: {"label": label}})
    survey.correct(FIRST, "person")
    assert read(survey) == []


def test_a_review_from_other_results_keeps_a_correction(survey):
    survey.correct(FIRST, "fox")
    edit_frames(survey, {})
    classify_anew(survey)
    survey.correct(FIRST, "empty")
    edit_again(survey, {})
    assert read(survey) == []


def test_no_unedited_table_ever_changes_anything(survey):
    chance, tables = random.Random(0), []
    for _ in range(25):
        survey.correct(chance.choice([FIRST, SECOND, THIRD]), chance.choice(["deer", "fox", "empty", "lynx", None]))
        edit_frames(survey, {})
        tables.append((survey.folder / "review.csv").read_text(encoding="utf-8"))
        assert all(read(survey, table) == [] for table in tables)


def test_a_column_of_the_reviewers_own(survey):
    survey.correct(THIRD, "fox")
    edit_frames(survey, {FIRST: {"checked": "deer"}})
    assert read(survey, label_column="Checked") == [(*survey.ids(FIRST), "deer")]


def test_timelapse(survey, caplog):
    survey.correct(THIRD, "fox")
    rows = [
        "survey,img_1.jpg,may\\north\\DCIM, 2024-05-04 12:00:00,Fox",
        "survey,IMG_3.JPG,may\\north\\DCIM,,",
        "survey,ELSEWHERE.JPG,may\\west,,",
        "survey,BAD.JPG,may\\north,,deer",
        "survey,CLIP.MP4,may\\north,,deer",
    ]
    clip = survey.ids("north/CLIP.MP4")
    assert read(survey, TIMELAPSE + "\n".join(rows)) == [(*survey.ids(FIRST), "fox"), (clip[0], "deer")]
    assert "could not be classified: line 5" in caplog.text
    submit(survey.out, AddReviews(reviews_in(survey)))
    assert [one.label for one in frames_of(survey.out) if one.id in clip] == ["unknown", "deer", "deer", "unknown"]
    assert read(survey) == []


def test_a_path_that_two_cameras_share(survey):
    with pytest.raises(InputError, match=r"line 2: 'DCIM/IMG_1.JPG' could be .*süd.*north.*--relative-to"):
        read(survey, TIMELAPSE + ",IMG_1.JPG,DCIM,,fox")
    expected = [(*survey.ids(FIRST), "fox")]
    assert read(survey, relative_to=survey.cards / "north") == expected
    assert read(survey, TIMELAPSE + "north,IMG_1.JPG,DCIM,,fox") == expected
    assert read(survey, "id,camera,file,label\n17,North,IMG_1.JPG,fox") == expected


def test_a_path_that_two_cards_share(survey):
    add_still(survey.cards / FIRST, "deer", 86400)
    survey.run(survey.cards)
    with pytest.raises(InputError, match="2 cards had a file at"):
        read(survey, TIMELAPSE + "may,IMG_1.JPG,north\\DCIM,,fox")
    for id, day in zip(survey.ids(FIRST), (4, 5), strict=True):
        assert read(survey, TIMELAPSE + f"may,IMG_1.JPG,north\\DCIM,2024-05-0{day} 12:00:00,fox") == [(id, "fox")]


def test_every_faulty_row_is_named(survey):
    rows = [f",{FIRST},,foxx", f"f{'0' * 19},,,fox", ",MG_2.JPG,,fox", ",north/CLIP.MP4,7,fox", ",,,fox"]
    with pytest.raises(InputError) as caught:
        read(survey, "\n".join(["id,file,frame,label", *rows, f",{SECOND},,fox", f",{SECOND},,deer"]))
    expected = ["Did you mean 'fox'", "no frame has the id", "no file 'MG_2.JPG'", "no frame 7", "neither an id nor"]
    faults = str(caught.value).splitlines()[1:]
    assert [fault.split(":")[0].strip() for fault in faults] == [f"line {line}" for line in (2, 3, 4, 5, 6, 8)]
    assert all(part in fault for part, fault in zip([*expected, "that line 7 gives 'fox'"], faults, strict=True))
    assert read(survey, f"file,label\n{FIRST},lynx", new_species=True) == [(*survey.ids(FIRST), "lynx")]


def picture_rows(*cells, header="Species,Count"):
    return "\n".join([f"File,RelativePath,{header}", *(f"IMG_2.JPG,north\\DCIM,{cell}" for cell in cells)])


def test_timelapse_has_a_row_for_each_species_or_group(survey, caplog):
    (id,) = survey.ids(SECOND)
    assert read(survey, picture_rows("Fox,0", "deer,")) == [(id, "fox", {"fox": None, "deer": None})]
    assert read(survey, picture_rows("deer,2", "fox,1", "deer,3.0", ",0")) == [(id, "deer", {"deer": 5, "fox": 1})]
    assert read(survey, picture_rows("wild\xa0cat,"), new_species=True) == [(id, "wild cat")]
    assert read(survey, picture_rows("Lynx,1", "lynx,1"), new_species=True) == [(id, "Lynx", {"Lynx": 2})]
    assert read(survey, f"file,species\n{SECOND},fox\n{SECOND},deer") == [(id, "fox", {"fox": None, "deer": None})]
    assert read(survey, picture_rows("empty,1", "empty,0")) == [(id, "empty")]
    assert not caplog.text
    assert read(survey, picture_rows("fox,many")) == [(id, "fox")]
    assert "no whole numbers: line 2" in caplog.text
    for cells in (("fox,1", "empty,0"), ("empty,0", "fox,1")):
        with pytest.raises(InputError, match="Keep one"):
            read(survey, picture_rows(*cells))


def test_a_species_that_is_added_beside_the_models_guess_keeps_it(survey):
    (id,) = survey.ids(SECOND)
    guess = next(frame.label for frame in frames_of(survey.out) if frame.id == id)
    assert guess == "deer"
    assert read(survey, picture_rows("deer,false", header="Species,Reviewed")) == []
    both = picture_rows("deer,false", "fox,false", header="Species,Reviewed")
    assert read(survey, both) == [(id, "deer", {"fox": None, "deer": None})]


def test_a_second_species_in_its_own_column(survey, caplog):
    (id,), header = survey.ids(SECOND), "Species1,Count1,Species2,Count2"
    assert read(survey, picture_rows("deer,2,fox,1", header=header)) == [(id, "deer", {"deer": 2, "fox": 1})]
    assert read(survey, picture_rows("deer,0,empty,0", header=header)) == [(id, "deer")]
    assert read(survey, picture_rows("deer,fox,rain", header="Species,Other animal,Weather")) == [(id, "deer")]
    assert "the labels under 'Other animal' are not used" in caplog.text


def test_details_in_timelapses_columns(survey, caplog):
    def said(*cells):
        (one,) = reviews_in(survey, picture_rows(*cells, header="Species,Sex,Age class,Behaviour,Notes,Reviewer"))
        return one.by, one.details

    details = {"sex": "female", "lifeStage": "juvenile", "behavior": "running", "observationComments": "wet"}
    assert said("deer,F,Juv.,running,wet,AB") == ("AB", details)
    assert said("deer,Unknown,NA,,,") == (None, {})
    assert not caplog.text
    assert said("deer,mixed,adult,,,") == said("deer,m,adult,,,", "deer,f,adult,,,") == (None, {"lifeStage": "adult"})
    assert "line 2 (mixed)" in caplog.text


def test_our_own_table_after_reviews_of_visits_and_a_rename(survey):
    survey.settle(FIRST, {"deer": 3, "fox": 1}, by="one", details={"sex": "male"})
    survey.settle("north/CLIP.MP4", {"fox": 2}, details={"behavior": "running"})
    survey.correct("=süd/DCIM/IMG_1.JPG", {"fox": 2}, details={"sex": "male"})
    edit_frames(survey, {})
    submit(survey.out, RenameLabel("fox", "red fox"))
    assert read(survey) == []
    edit_again(survey, {"'=süd/DCIM/IMG_1.JPG": {"count": "4", "sex": ""}, "north/DCIM/IMG_4.JPG": {"sex": "f"}})
    assert [(one.animals, one.details) for one in reviews_in(survey)] == [
        ({"red fox": 4}, {}),
        ({"person": None}, {"sex": "female"}),
    ]
