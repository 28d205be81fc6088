import json
import shutil
import subprocess

import pytest

from t3a.base.errors import InputError
from t3a.outputs.keywords import read_keywords, write_sidecars
from t3a.outputs.options import Options
from t3a.store import Results
from tests.cards import exiftool, frames_of
from tests.runtime.outputs.survey import add_still

FIRST, SECOND, THIRD = (f"north/DCIM/IMG_{number}.JPG" for number in (1, 2, 3))


def read(survey, folder=None, new_species=False, overrule=False):
    paths = {frame.id: frame.file.path for frame in frames_of(survey.out)}
    with Results.open(survey.out) as results:
        found = read_keywords(results, folder or survey.cards, None, new_species=new_species, overrule=overrule)
    return {paths[one.target]: list(one.animals) for one in found}


def write(survey, folder):
    with Results.open(survey.out) as results:
        return write_sidecars(results, folder, Options())


def test_keywords_that_exiftool_wrote_are_reviews(survey, caplog):
    with pytest.raises(InputError, match="has a species as a keyword"):
        read(survey)
    exiftool("-HierarchicalSubject=Species|Fox", "-HierarchicalSubject=Species|deer", survey.cards / FIRST)
    exiftool("-IPTC:Keywords=rain", "-IPTC:Keywords=fox", survey.cards / SECOND)
    assert read(survey) == {FIRST: ["fox", "deer"], SECOND: ["fox"]}
    assert "no labels: rain" in caplog.text
    survey.correct(SECOND, "deer")
    assert (list(read(survey)), list(read(survey, overrule=True))) == ([FIRST], [FIRST, SECOND])
    exiftool("-TagsList=Species/lynx", survey.cards / THIRD)
    with pytest.raises(InputError, match="no class 'lynx'"):
        read(survey)
    add_still(survey.cards / FIRST, "deer", 10**6)  # next month's card
    exiftool("-Subject=deer", survey.cards / FIRST)
    assert read(survey, new_species=True) == {THIRD: ["lynx"]}


def test_sidecars_carry_reviews_to_other_results_and_no_guess(survey):
    survey.settle(FIRST, "R&D <deer>/elk")
    before = sorted(survey.cards.rglob("*"))
    tags = survey.folder / "tags"
    assert write(survey, tags) == 7
    assert (sorted(survey.cards.rglob("*")), read(survey, tags)) == (before, {})
    exiftool("-ver")
    files = [tags / f"{path}.xmp" for path in (FIRST, "north/CLIP.MP4")]
    shown = json.loads(subprocess.check_output(["exiftool", "-j", *files]))
    assert [(one["HierarchicalSubject"], one["TagsList"]) for one in shown] == [
        ("Species|R&D <deer>-elk", "Species/R&D <deer>-elk"),
        ("Guess|fox", "Guess/fox"),
    ]
    survey.settle(FIRST, "fox")
    write(survey, tags)
    shutil.rmtree(survey.out)
    survey.run(survey.cards)
    assert read(survey, tags) == {FIRST: ["fox"], SECOND: ["fox"]}


def test_a_card_is_written_to_only_when_asked_and_other_programs_keywords_stay(survey):
    with pytest.raises(InputError, match="never written to"):
        write(survey, survey.cards)
    (theirs := survey.cards / f"{FIRST}.xmp").write_text("theirs")
    exiftool("-Subject=fox", survey.cards / SECOND)
    assert (write(survey, None), write(survey, None), theirs.read_text()) == (5, 5, "theirs")
    assert read(survey) == {SECOND: ["fox"]}
