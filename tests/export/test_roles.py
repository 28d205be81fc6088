import pytest

from t3a.base.errors import InputError
from t3a_export.roles import assign_roles

CLASSES = ("Blank", "False_Trigger", "HUMAN", "car", "caracal", "Leer", "ranger")


def test_usual_names_in_any_spelling():
    assert assign_roles(CLASSES, {}) == {
        "Blank": "empty",
        "False_Trigger": "empty",
        "HUMAN": "person",
        "car": "vehicle",
    }


def test_an_option_replaces_the_usual_names_of_its_role():
    named = {"empty": [" leer"], "person": ["human", "ranger"], "vehicle": [""]}
    assert assign_roles(CLASSES, named) == {"Leer": "empty", "HUMAN": "person", "ranger": "person"}


def test_mistakes():
    with pytest.raises(InputError, match="Did you mean 'ranger'"):
        assign_roles(CLASSES, {"person": ["rangr"]})
    with pytest.raises(InputError, match="both --empty and --person"):
        assign_roles(CLASSES, {"empty": ["Leer"], "person": ["Leer"]})
