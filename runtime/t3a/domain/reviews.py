"""What a review means for each frame that it covers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from t3a.base.errors import InputError
from t3a.base.names import UNPRINTABLE, bare, checked_label, checked_name, match, tidy, unknown
from t3a.domain.records import UNKNOWN, Animals, FrameRecord, ModelRecord, Review
from t3a.domain.tally import IN_A_ROW, Tally, Visit

MOST_SPECIES = 20
MOST_ANIMALS = 100_000
LONGEST_DETAIL = 2000  # characters
# By Camtrap DP's names, each with the values that it allows. Without any, it is free text.
DETAILS = {
    "sex": ("female", "male"),
    "lifeStage": ("adult", "subadult", "juvenile"),
    "behavior": (),
    "observationComments": (),
}


class StaleReviewError(InputError):
    """The log has a review of the same frames that this one's maker had not seen."""


@dataclass(frozen=True)
class NewReview:
    """What a person says, before it has its place in the log."""

    target: str  # the id of a visit or a frame
    animals: Animals  # each label as typed, the main one first, with its count or None; none withdraws
    by: str | None = None
    details: Mapping[str, str] = field(default_factory=dict)  # DETAILS of the main label; "" takes one back
    clip: bool = False  # it is of the frame's whole clip, and settles that as one of a visit does
    shown: str | None = None  # in a visit: the id of a frame on which the reviewer saw the animal
    versions: Sequence[str] = ()  # of the target, one of which the reviewer saw; without any, the last word counts
    complete: bool = False  # counts and details that it does not repeat are taken back, and not kept
    source: str | None = None  # the table that it was read from


class Correction(NamedTuple):
    """What a review makes of one frame."""

    label: str | None  # None withdraws
    animals: Animals  # where the label is not all: each species that it shows, or may show, with any count
    alone: bool  # someone has said so of this very frame

    @classmethod
    def on(cls, frame: FrameRecord) -> "Correction":
        return cls(frame.correction, frame.named, frame.reviewed_alone)


def version_of(target: FrameRecord | Visit) -> str:
    """How far the log had got with it and, for a visit, how many frames it had."""
    return f"{target.revision}.{target.frames}" if isinstance(target, Visit) else str(target.revision)


def checked_animals(typed: Animals, model: ModelRecord, new_species: bool) -> dict[str, int | None]:
    """Return them in the folder's spellings, or raise InputError."""
    if len(typed) > MOST_SPECIES:
        raise InputError(f"{len(typed):,} species are named together; expected at most {MOST_SPECIES}")
    animals: dict[str, int | None] = {}
    for name, count in typed.items():
        label = model.find(checked_name("label", name)) or checked_label(name, model.labels, new_species)
        animals[match(label, animals) or label] = count
    for label, count in animals.items():
        if model.role_of(label) == "empty" and (len(animals) > 1 or count is not None):
            raise InputError(f"{label!r} means that nothing is there, so it takes neither a count nor another label")
        if count is not None and not (type(count) is int and 0 < count <= MOST_ANIMALS):
            raise InputError(f"the count of {label!r} is {count!r}; expected a whole number from 1 to {MOST_ANIMALS:,}")
    return animals


def details_of(*texts: str | None) -> dict[str, str]:
    """From a text, or None, for each of DETAILS."""
    return {name: text for name, text in zip(DETAILS, texts, strict=True) if text is not None}


def checked_detail(name: str, typed: str) -> str:
    """Return it as Camtrap DP spells it: "F" is "female", and a sex that is "unknown" is none."""
    if name not in DETAILS:
        raise InputError(unknown("detail", name, DETAILS))
    if not isinstance(typed, str) or len(typed) > LONGEST_DETAIL or UNPRINTABLE.search(text := tidy(typed)):
        raise InputError(f"{name} is {str(typed)[:40]!r}; expected at most {LONGEST_DETAIL:,} printable characters")
    if not (text and DETAILS[name]):
        return text
    if found := [value for value in (*DETAILS[name], UNKNOWN) if bare(text) and value.startswith(bare(text))]:
        return found[0].removesuffix(UNKNOWN)
    raise InputError(f"{name} is {typed!r}; expected {' or '.join(DETAILS[name])}")


def meaning(
    new: NewReview, frames: Sequence[FrameRecord], visit: Visit, time: str, model: ModelRecord
) -> tuple[Review, list[tuple[FrameRecord, Correction]]]:
    """Return the entry for the log, yet without a revision, and what it makes of the frames that it touches."""
    whole = new.target[0] == "v" or (new.clip and len(frames) > 1)
    tally = Tally(frames[0], model)
    for frame in frames:
        tally.add(frame)
    sightings, main = tally.visit().sightings, next(iter(new.animals), None)
    animals, details = dict(new.animals), {name: checked_detail(name, text) for name, text in new.details.items()}
    if not new.complete:  # to confirm a label takes nothing back
        if not whole and animals == {frames[0].correction: None}:
            animals |= frames[0].named
        for label, count in tally.counts().items():
            animals |= {label: animals[label] or count} if label in animals else {}
        details = dict(next((one.details for one in sightings if one.label == main), {})) | details
    details = {name: text for name, text in details.items() if text}
    best = next((one.best for one in sightings if one.label == main), sightings[0].best)
    # A later review, as of the count, leaves the animal on the frame where it was found.
    found = best.id if best.correction and model.role_of(best.correction) not in ("empty", UNKNOWN) else None
    corrections = _of_visit(frames, animals, new.shown or found, model) if whole else [_of_frame(animals)]
    touched = [pair for pair in zip(frames, corrections, strict=True) if animals or pair[0].correction]
    showing = [frame.id for frame, correction in touched if correction.label == main]
    shown = best.id if best.id in showing or not showing else showing[0]
    by = new.by and checked_name("reviewer", new.by)
    return Review(0, time, by, visit.id, shown, whole, animals, details if main else {}, new.source, None), touched


def in_place(review: Review, touched: Sequence[tuple[FrameRecord, Correction]], *, by_anyone: bool) -> bool:
    """Whether the same has been said already."""

    def gist(one: Review | None) -> object:
        return one and (one.whole, [*one.animals.items()], one.details, by_anyone or one.by)

    return all(Correction.on(frame) == said and gist(frame.review) == gist(review) for frame, said in touched)


def _of_frame(animals: Animals) -> Correction:
    plain = len(animals) < 2 and not any(animals.values())
    return Correction(next(iter(animals), None), {} if plain else animals, bool(animals))


def _of_visit(
    frames: Sequence[FrameRecord], animals: Animals, shown: str | None, model: ModelRecord
) -> list[Correction]:
    """An animal is seldom in every frame of its visit, so only those in which the model saw something get its label.

    The others are of unknown content, except the one that was `shown`.
    """
    if not animals or len(frames) == 1:
        return [_of_frame(animals)._replace(alone=False)] * len(frames)
    main = next(iter(animals))
    guessed = Counter(frame.model_label for frame in frames)
    told_apart = animals.keys() <= guessed.keys()

    def meaning(frame: FrameRecord) -> Correction:
        guess = frame.model_label or ""
        if model.role_of(main) == "empty":
            return Correction(main, {}, frame.reviewed_alone and frame.correction == main)
        if frame.reviewed_alone and frame.id != shown and model.role_of(frame.correction or "") == "empty":
            return Correction.on(frame)
        if frame.reviewed_alone and animals.keys() >= {frame.correction, *frame.named}:
            return Correction.on(frame)
        # Where every label is a state, one that lasted is not taken for a slip, nor is one that a stream saw at all.
        lasted = guessed[guess] >= IN_A_ROW or frame.time_source == "clock"
        beside_main = guessed[guess] < max(guessed.values()) or guessed[main] >= IN_A_ROW
        other_state = not model.has_empty and frame.subjects is None and guess not in animals and lasted and beside_main
        if (model.role_of(guess) == "empty" or other_state) and frame.id != shown:
            return Correction(UNKNOWN, {}, False)
        either = len(animals) > 1 and not (told_apart and guess in animals)
        return Correction(guess if guess in animals else main, dict.fromkeys(animals) if either else {}, False)

    return [meaning(frame) for frame in frames]
