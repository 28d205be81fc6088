"""A folder's one list of labels. What changes it belongs inside a transaction."""

from collections.abc import Iterable

from t3a.base.errors import InputError
from t3a.base.names import checked_label, checked_name, fold, tidy, unknown
from t3a.domain.records import KINDS, UNKNOWN, FrameRecord, role_by_name
from t3a.store.reader import Reader


def add(results: Reader, labels: Iterable[str], role: str | None = None) -> None:
    """Those that are new get the role that their name tells, or else this one."""
    if new := [label for label in labels if label not in results.model.labels and label not in results.spellings]:
        rows = [(label, role_by_name(label) or role) for label in new]
        results.connection.executemany("INSERT OR IGNORE INTO labels (name, role) VALUES (?, ?)", rows)
        results.refresh()


def add_those_of(results: Reader, frames: Iterable[FrameRecord]) -> None:
    """Another tool may have named a species that no model has."""
    tops = (top for frame in frames if frame.subjects for top in (frame.top, *(one.top for one in frame.subjects)))
    add(results, dict.fromkeys(label for top in tops for label, _ in top), "animal")


def describe(results: Reader, typed: str, kind: str | None, scientific: str | None) -> bool:
    """Return whether visits have to be counted again. An empty `scientific` takes that name back."""
    model, label = results.model, _known(results, typed)
    if kind not in (None, *KINDS):
        raise InputError(unknown("kind", str(kind), KINDS))
    changed = kind not in (None, model.role_of(label))
    if changed and label not in model.others and (role_by_name(label) or "empty" in (kind, model.role_of(label))):
        raise InputError(f"{label!r} stays of the kind {model.role_of(label)}, since the model's answers rest on that")
    if scientific is None:
        scientific = model.scientific.get(label)
    name = tidy(checked_name("species", scientific)) if scientific else None
    _put(results, label, kind or model.kind_of(label), name)
    return changed


def rename(results: Reader, typed: str, new: str) -> None:
    """No frame or review is rewritten: they are read under the new name. So a merged label can be parted again, by
    giving it its own name."""
    model, old, execute = results.model, _known(results, typed), results.connection.execute
    former = next((name for name in model.spellings if fold(name) == fold(typed) != fold(old)), None)
    if former and fold(new) == fold(former):
        execute("UPDATE labels SET becomes = NULL WHERE name = ?", (former,))
        return
    if former:
        raise InputError(f"{former!r} has become {old!r}. Rename that, or part them by renaming {former!r} to itself.")
    found = model.find(checked_label(new, (), True))
    if found in (None, old):
        if old == UNKNOWN or role_by_name(new) not in (None, model.role_of(old)):
            raise InputError(f"{old!r} is of the kind {model.role_of(old)}, so it cannot be called {new!r}")
        found = tidy(new)
    elif any(fold(name) == fold(new) != fold(found) for name in model.spellings):
        raise InputError(f"{new!r} has become {found!r}, so that name is taken. Choose another.")
    kind, theirs = model.kind_of(old), model.kind_of(found) if found in model.labels else None
    if kind and theirs and kind != theirs and (kind, theirs) != ("animal", UNKNOWN):
        raise InputError(f"{old!r} is of the kind {kind}, and {found!r} of the kind {theirs}, so they cannot be merged")
    _put(results, old, kind, model.scientific.get(old))
    _put(results, found, theirs or kind, model.scientific.get(found, model.scientific.get(old)))
    names = [old, found, *(name for name, shown in model.spellings.items() if shown == old)]
    results.connection.executemany("UPDATE labels SET becomes = ? WHERE name = ?", [(found, name) for name in names])


def _known(results: Reader, typed: str) -> str:
    if (label := results.model.find(typed)) is None:
        raise InputError(unknown("label", typed, results.model.labels))
    return label


def _put(results: Reader, label: str, role: str | None, scientific: str | None) -> None:
    query = """INSERT INTO labels (name, role, scientific) VALUES (?1, ?2, ?3)
        ON CONFLICT (name) DO UPDATE SET role = ?2, scientific = ?3"""
    results.connection.execute(query, (label, role, scientific))
    results.refresh()
