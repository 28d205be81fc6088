import pytest

from t3a.base.names import likely_slips, match, nearest


@pytest.mark.parametrize(
    ("counts", "pairs"),
    [
        ({"raccoon": 50, "racoon": 40}, [("racoon", "raccoon")]),
        ({"coyote": 9, "coyoet": 1, "fox": 4, "foxx": 1}, [("coyoet", "coyote"), ("foxx", "fox")]),
        ({"deer": 90, "dear": 2}, [("dear", "deer")]),
        ({"red deer": 5, "red_deer": 4}, [("red_deer", "red deer")]),
        ({"horse": 816, "house": 943, "cat": 90, "rat": 1, "bat": 3}, []),
        ({"class1": 90, "class2": 1, "class12": 1, "1": 1, "-": 1, "?": 1}, []),
    ],
)
def test_slips(counts, pairs):
    assert likely_slips(counts) == pairs


def test_names_match_whatever_their_case_but_never_by_a_guess():
    assert match("Red  Deer", ["red_deer", "fox"]) == "red_deer"
    assert match("E\u0301LAN", ["élan"]) == "élan"
    assert match("FOX", ["fox", "Fox"]) is None
    assert match("?", ["-"]) is None
    assert match("foxx", ["fox"]) is None
    assert nearest("Foxx", ["deer", "fox"]) == "fox"
