"""Labels and camera names as people type them."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations, islice

from t3a.base.errors import InputError

MAX_NAME = 200  # characters in the name of a camera, a snapshot or a new species
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
PERSON_NAMES = (
    "person", "persons", "people", "peoples", "human", "humans", "homo sapiens", "pedestrian", "pedestrians", "hiker",
    "hikers", "cyclist", "cyclists", "man", "men", "woman", "women", "child", "children", "personen", "mensch",
    "menschen", "personne", "personnes", "humain", "humains", "persona", "personas", "persone", "humano", "humanos",
    "pessoa", "pessoas", "persoon", "mens", "mensen",
)  # fmt: skip
ROLE_WORDS = {
    "empty": "empty",
    "blank": "empty",
    **{name.replace(" ", ""): "person" for name in PERSON_NAMES},
    "vehicle": "vehicle",
}
# What our own tables, R or pandas read as a missing value.
NO_LABELS = frozenset({"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None"})
SHORT = 5  # up to this length, real words differ by one letter: horse and house, moose and mouse
LONGEST = 64  # longer names are not searched for slips


def tidy(name: str) -> str:
    """Compose accents, and make every run of white space one plain space."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def fold(name: str) -> str:
    """What two spellings share when they differ only in letter case, spacing or character width."""
    return tidy(unicodedata.normalize("NFKC", name).casefold())


def bare(name: str) -> str:
    """Fold, and drop spaces and punctuation too: `File name` and `file_name` are one header."""
    return "".join(letter for letter in fold(name) if unicodedata.category(letter)[0] in "LNM")


def mentions_person(label: str) -> bool:
    """Whether any of its words means a person, as in "Human (staff)", "people_on_foot" and "PersonOnHorse"."""
    text = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))
    words = re.findall(r"[^\W\d_]+", re.sub(r"\b(?:non|no|not)[\W_]?(?:human|person|people)", "", text))
    return any(word == "sapiens" or ROLE_WORDS.get(word) == "person" for word in (bare(label), *words))


def match(name: str, known: Iterable[str]) -> str | None:
    """The one known name that `name` stands for, whatever its case and spacing."""
    names = list(known)
    if name in names:
        return name
    for key in (fold, bare):
        found = [other for other in names if key(other) == key(name) != ""]
        if len(found) == 1:
            return found[0]
    return None


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name to suggest in place of an unknown one."""
    folded = {fold(other): other for other in known}
    close = difflib.get_close_matches(fold(name), folded, n=1, cutoff=0.5)
    return folded[close[0]] if close else None


def listing(items: Iterable[object], total: int, shown: int = 5) -> str:
    """The first few of `total` items, for a message."""
    text = ", ".join(map(str, islice(items, shown)))
    return f"{text} and {total - shown:,} more" if total > shown else text


def commonest_spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each name to the commonest of those that fold as it does."""
    counts = Counter(names)
    chosen: dict[str, str] = {}
    for name, _ in counts.most_common():
        chosen.setdefault(fold(name), tidy(name))
    return {name: chosen[fold(name)] for name in counts}


def likely_slips(counts: Mapping[str, int], *, letters: bool = True) -> list[tuple[str, str]]:
    """Pairs (rarer, commoner) that differ in punctuation alone or, with `letters`, by one slip of the finger."""
    # Two names are one slip apart when dropping a letter from one, or from each, makes them equal.
    alike = defaultdict(set)
    for name in counts:
        word = bare(name)
        alike[word].add(name)
        if letters and 4 <= len(word) <= LONGEST:
            for at, letter in enumerate(word):
                if not letter.isdigit():
                    alike[word[:at] + word[at + 1 :]].add(name)
    alike.pop("", None)
    pairs = {pair for names in alike.values() for pair in combinations(sorted(names, key=lambda n: (counts[n], n)), 2)}
    return sorted(pair for pair in pairs if _is_slip(*pair, lopsided=3 * counts[pair[0]] <= counts[pair[1]]))


def _is_slip(one: str, other: str, *, lopsided: bool) -> bool:
    if _numbers(one) != _numbers(other):
        return False
    one, other = bare(one), bare(other)
    return lopsided or len(one) != len(other) or len(one) > SHORT or sorted(one) == sorted(other)


def _numbers(name: str) -> list[str]:
    return "".join(letter if letter.isdigit() else " " for letter in name).split()


def unknown(kind: str, name: str, known: Collection[str]) -> str:
    """Word the error for a name that is not among `known`."""
    suggestion = f" Did you mean {close!r}?" if (close := nearest(name, known)) else ""
    expected = f" Expected one of: {listing(known, len(known), 12)}." if known else ""
    return f"there is no {kind} {name!r}.{suggestion}{expected}"


def checked_name(kind: str, name: object) -> str:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME or UNPRINTABLE.search(name):
        raise InputError(f"the {kind} is named {str(name)[:MAX_NAME]!r}; expected 1 to {MAX_NAME} printable characters")
    return name


def checked_label(label: str, classes: Sequence[str], new_species: bool) -> str:
    """Return the class that a typed label means or, if it may be a new species, the label itself."""
    if found := match(checked_name("label", label), classes):
        return found
    if label.strip() in NO_LABELS:
        raise InputError(f"tables read {label!r} as a missing value, so it cannot be a label. Try 'unknown'.")
    if not new_species:
        raise InputError(f"{unknown('class', label, classes)} To record a new species, use the new-species option.")
    return tidy(label)
