"""Turns a reviewer's word on a whole visit, event or clip into corrections of its frames."""

from collections.abc import Iterable, Mapping, Sequence

from t3a.base.errors import InputError
from t3a.base.names import checked_label
from t3a.store.records import Correction, FrameRecord, ModelRecord

MOST_SPECIES = 20
MOST_ANIMALS = 100_000


def review(
    frames: Iterable[FrameRecord], animals: Mapping[str, int | None], model: ModelRecord, *, new_species: bool = False
) -> list[Correction]:
    """`animals` gives each label, as typed, its count or None. Without any, the corrections are withdrawn."""
    frames = [frame for frame in frames if frame.label]
    if not animals:
        return [Correction(frame.id, None) for frame in frames if frame.correction]
    animals = _checked_animals(animals, model, new_species)
    main = next(iter(animals))
    showing = frames_showing(frames, main, model)
    best = max(showing, key=lambda frame: (frame.label == main, frame.model_confidence or 0.0))
    counts = {name: n or max(frame.named.get(name) or 0 for frame in showing) or None for name, n in animals.items()}
    unseen = animals.keys() - {frame.label for frame in showing}
    corrections = []
    for frame in showing:
        label = frame.label if frame.label and frame.label in animals else main
        named: Mapping[str, int | None] | None = None
        if frame is best and (len(counts) > 1 or counts[main]):  # it carries the whole word
            named = counts
        elif len(counts) > 1 and (unseen or label != frame.label):  # it may show either species, so it teaches neither
            named = dict.fromkeys(counts)
        elif frame.named or not animals.keys() >= set(frame.labels[1:]):
            named = dict.fromkeys([label, *(other for other in frame.labels if other in animals)])
        corrections.append(Correction(frame.id, label, named))
    return corrections


def frames_showing(frames: Sequence[FrameRecord], label: str, model: ModelRecord) -> Sequence[FrameRecord]:
    """An animal is seldom in every frame, and the empty ones would teach the camera wrongly. So they are left out.

    Where all are empty, those that only an earlier review called so are taken, or else the least empty one.
    """
    if model.role_of(label) == "empty":
        return frames
    return (
        [frame for frame in frames if model.role_of(frame.label or "") != "empty"]
        or [frame for frame in frames if model.role_of(frame.model_label or "") != "empty"]
        or [min(frames, key=lambda frame: frame.empty_probability or 0.0)]
    )


def checked_correction(correction: Correction, model: ModelRecord, new_species: bool) -> Correction:
    """Return it with the model's spellings, or raise InputError."""
    id, typed, animals = correction
    if typed is None:
        return Correction(id, None)
    label = checked_label(typed, model.labels, new_species)
    if not animals:
        return Correction(id, label, animals)
    return Correction(id, label, _checked_animals({typed: None, **animals}, model, new_species))


def _checked_animals(typed: Mapping[str, int | None], model: ModelRecord, new_species: bool) -> dict[str, int | None]:
    animals = {checked_label(name, model.labels, new_species): count for name, count in typed.items()}
    if len(animals) > MOST_SPECIES:
        raise InputError(f"{len(animals):,} species are named together; expected at most {MOST_SPECIES}")
    for name, count in animals.items():
        if model.role_of(name) == "empty" and (len(animals) > 1 or count is not None):
            raise InputError(f"{name!r} means that nothing is there, so it takes neither a count nor another label")
        if count is not None and not (type(count) is int and 0 < count <= MOST_ANIMALS):
            raise InputError(f"the count of {name!r} is {count!r}; expected a whole number from 1 to {MOST_ANIMALS:,}")
    return animals
