"""The user's list of species, beside a vocabulary of the animals that camera traps see."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from t3a.base.errors import InputError
from t3a.base.names import bare, checked_label, fold, likely_slips
from t3a.model.manifest import ROLES, usual_role

MAX_SPECIES = 500
UNKNOWN = "unknown"  # the class of any animal that is not on the list
EXAMPLE = 'such as --species "deer,coyote,black bear", or a file with a name on each line'


class Animal(NamedTuple):
    names: tuple[str, ...]
    groups: tuple[str, ...]  # wider names, such as "bird"


@cache
def vocabulary() -> tuple[Animal, ...]:
    animals, groups = [], tuple[str, ...]()
    for line in (files(__package__) / "vocabulary.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            groups = tuple(line.strip("[]").split(", "))
        elif line and not line.startswith("#"):
            animals.append(Animal(tuple(line.split(", ")), groups))
    return tuple(animals)


def checked_species(typed: Sequence[str], *, check_spelling: bool = True) -> tuple[str, ...]:
    """Return each name once, as it was first typed."""
    if len(typed) > MAX_SPECIES:
        raise InputError(
            f"--species has {len(typed):,} names; expected at most {MAX_SPECIES}. List only the species that live "
            "where the cameras are: each needless name is one more way to be wrong."
        )
    names: dict[str, str] = {}
    for name in typed:
        if not any(map(str.isalpha, name)):
            raise InputError(f"--species has the name {name!r}; expected words, {EXAMPLE}")
        names.setdefault(bare(name), checked_label(name, (), new_species=True))
    names.pop(UNKNOWN, None)
    if all(map(usual_role, names.values())):
        raise InputError(f"--species names no animal; expected a list, {EXAMPLE}")
    if check_spelling and (slips := _slips(list(names.values()))):
        raise InputError(
            f"--species may be misspelt: {'; '.join(f'{name!r} for {meant!r}' for name, meant in slips.items())}. "
            "Animals are recognised by their names, so correct the list, or add --as-typed if it is right."
        )
    return tuple(names.values())


def classes_of(species: Sequence[str]) -> tuple[str, ...]:
    """The species, then each of empty, person and vehicle that none of them means, and last `UNKNOWN`."""
    meant = set(map(usual_role, species))
    return (*species, *(role for role in ROLES if role not in meant), UNKNOWN)


def unlisted(species: Sequence[str]) -> list[str]:
    """The vocabulary's animals that no listed name covers, as "deer" covers the mule deer and "bird" the raven."""
    listed = [_words(name) for name in species]

    def covered(animal: Animal) -> bool:
        return any(
            any(words <= _words(name) or _words(name) <= words for name in animal.names)
            or words - {"other", "unknown", "unidentified", "sp"} in map(_words, animal.groups)
            for words in listed
        ) or not {bare(name) for name in species}.isdisjoint(map(bare, animal.names))

    return [animal.names[0] for animal in vocabulary() if not covered(animal)]


def general(name: str, names: Sequence[str]) -> str:
    """The wider name, if `names` has that too: "bear" for "black bear", but no dog for a prairie dog."""
    last = name.rpartition(" ")[2]
    groups = {animal.names[0]: animal.groups for animal in vocabulary()}
    return last if last in names and groups[last] == groups[name] else name


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall(r"[^\W_]+", fold(name)))


def _slips(names: Sequence[str]) -> dict[str, str]:
    """Names that are one slip of the finger from the vocabulary's. A plural is none, nor is another first letter."""
    known = {bare(name): name for animal in vocabulary() for name in (*animal.names, *animal.groups)}
    strange = {word: name for name in names if not {word := bare(name), word.removesuffix("s")} & known.keys()}
    return {
        strange[one]: known[other]
        for pair in likely_slips(dict.fromkeys([*known, *strange], 1))
        for one, other in (pair, pair[::-1])
        if one in strange and other in known and one[0] == other[0] and len(other) > 3 and not usual_role(one)
    }
