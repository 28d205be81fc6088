import pytest

from t3a.base.errors import InputError
from t3a_training.teachers.species import checked_species, classes_of, general, unlisted, vocabulary


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ([], "names no animal"),
        (["empty", "Human"], "names no animal"),
        (["deer", "17"], "has the name '17'"),
        (["deer", "coyotte", "Blak Bear"], "'Blak Bear' for 'black bear'"),
        (["bobact"], "'bobact' for 'bobcat'"),
        ([f"species {number}" for number in range(5000)], "5,000 names; expected at most 500"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(typed, message):
    with pytest.raises(InputError, match=message):
        checked_species(typed)


def test_names_stay_as_typed_and_real_ones_are_not_taken_for_slips():
    real = ["Red_Fox", "coyotes", "zorilla", "loon", "Hase", "Martes martes", "dikDik", "gazelleThomsons", "crake"]
    assert checked_species([*real, "red fox", "unknown"]) == tuple(real)
    assert checked_species(["coyotte"], check_spelling=False) == ("coyotte",)
    names = [name for animal in vocabulary() for name in animal.names]
    assert checked_species(names)


def test_a_listed_name_for_a_role_is_its_class():
    assert classes_of(["deer", "Human"]) == ("deer", "Human", "empty", "vehicle", "unknown")


def test_a_listed_name_covers_its_synonyms_its_kinds_and_its_group():
    others = unlisted(["deer", "Mountain_Lion", "birds", "black bear", "dikdik"])
    assert {"moose", "brown bear", "bobcat"} <= set(others)
    assert {"mule deer", "cougar", "crow", "bear", "dik-dik"}.isdisjoint(others)
    everything = unlisted(["fox"])
    assert [general(name, everything) for name in ("black bear", "prairie dog")] == ["bear", "prairie dog"]
