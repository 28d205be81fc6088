"""Which classes mean empty, person and vehicle."""

from collections import Counter
from collections.abc import Mapping, Sequence

from t3a.base.errors import InputError
from t3a.base.names import match, unknown
from t3a.data.samples import Sample
from t3a.model.manifest import usual_role


def assign_roles(classes: Sequence[str], named: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return a role by class name. Naming classes for a role replaces its usual names, and naming "" gives it none."""
    roles = {name: role for name in classes if (role := usual_role(name)) and not named.get(role)}
    chosen: dict[str, str] = {}
    for role, names in named.items():
        for typed in filter(str.strip, names):
            name = match(typed, classes)
            if name is None:
                raise InputError(f"--{role}: {unknown('class', typed, classes)}")
            if chosen.setdefault(name, role) != role:
                raise InputError(f"{name!r} is given as both --{chosen[name]} and --{role}; a class has one role.")
    return roles | chosen


def empty_class(classes: Sequence[str], roles: Mapping[str, str], samples: Sequence[Sample]) -> int | None:
    """The index that the adjusters take for "nothing there": of several such classes, the commonest."""
    counts = Counter(sample.label for sample in samples)
    empties = [name for name, role in roles.items() if role == "empty"]
    return classes.index(max(empties, key=counts.__getitem__)) if empties else None
