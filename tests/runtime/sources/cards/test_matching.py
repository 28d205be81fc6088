import random
from collections import Counter

import pytest

from t3a.domain.records import FileRecord
from t3a.sources.cards.files import CardFile
from t3a.sources.cards.matching import match

PATHS = [f"{folder}/{number}.jpg" for folder in "abc" for number in range(5)]


def card(rng):
    """Few pictures under few names, so that copies, swaps and reused names abound."""
    return {path: f"{rng.randrange(8):028x}" for path in rng.sample(PATHS, rng.randrange(len(PATHS)))}


@pytest.mark.parametrize("seed", range(4))
def test_every_picture_keeps_as_many_rows_as_it_can(seed):
    rng = random.Random(seed)
    for _ in range(100):
        before, elsewhere, now = card(rng), card(rng), card(rng)
        rows = [
            FileRecord("gate", f"{top}{path}", f"9-{picture}", key, None, None, "ok", digest=picture)
            for key, top, files in ((1, "", before), (2, "other/", elsewhere))
            for path, picture in files.items()
        ]
        files = [CardFile(path, "7-tagged", digest=picture) for path, picture in now.items()]
        there = rng.choice([False, None])  # the other card holds its files, or is not mounted
        found = match(files, rows, lambda row, there=there: row.import_key == 1 or there, lambda file, row: False)
        assert not found.earlier
        assert len({row.id for row in found.same.values()}) == len(found.same)
        assert all(row.digest == now[path] and row.import_key == 1 for path, row in found.same.items())
        assert all(found.same[path].path == path for path, _ in before.items() & now.items())
        assert Counter(now[path] for path in found.same) == Counter(before.values()) & Counter(now.values())


def test_a_card_that_is_not_mounted_is_known_by_the_files_that_kept_their_paths():
    rows = [FileRecord("gate", f"{n}.jpg", f"9-{n}", 1, None, None, "ok", digest=n * 28) for n in "ab"]
    kept, renamed = CardFile("a.jpg", "9-a", digest="a" * 28), CardFile("c.jpg", "9-b", digest="b" * 28)
    assert not match([renamed], rows, lambda row: None, lambda file, row: False).same
    assert match([kept, renamed], rows, lambda row: None, lambda file, row: False).same["c.jpg"] == rows[1]
