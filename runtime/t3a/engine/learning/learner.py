"""From a model folder and results folders to a new model folder."""

import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from t3a.base.errors import InputError
from t3a.base.names import commonest_spellings, likely_slips, match
from t3a.engine.learning import reviews
from t3a.engine.learning.calibration import calibrate, fit_head
from t3a.engine.learning.examples import Examples
from t3a.engine.learning.judging import Comparison, why_worse
from t3a.engine.learning.origin import Origin
from t3a.engine.learning.refit import Refit
from t3a.model import Model
from t3a.model.manifest import HEAD, LEARNED, PROBES, SOURCE, usual_role
from t3a.model.writing import check_replaceable, drafting, seal

log = logging.getLogger(__name__)

FOLDS = 5
RECLASSIFY = " Learn from the model that classified them, or first run `t3a upgrade RESULTS MODEL`."


@dataclass(frozen=True)
class Outcome:
    model: Model | None  # None if it was worse, and so was not written
    classes: tuple[str, ...]
    frames: int  # reviewed, and learned from
    visits: int
    new_visits: int  # of those, the ones that the old model had not learned from
    examples: dict[str, int]  # visits, by class
    unusable: dict[str, int]  # reviewed frames, by cause
    on_reviews: Comparison | None  # on the new visits, each answered by a head that was fitted without it
    by_class: dict[str, Comparison]  # the same
    on_source: Comparison | None
    worse: str | None  # why


def learn(
    model: Model, results: Sequence[Path], out: Path, *, force: bool = False, only_reviewed: bool = False
) -> Outcome:
    """Write the model folder `out`, unless it would be worse than `model` and `force` is not set.

    With `only_reviewed`, classes that no review names are dropped.
    """
    if out.exists() and out.samefile(model.folder):
        raise InputError(f"{out} is the model to learn from, which its results still need. Name a new folder.")
    check_replaceable(out)
    model.verify()
    learned = model.arrays(LEARNED) if LEARNED in model.manifest.checksums else {}
    origin, remembered = Origin.of(model, learned), reviews.from_arrays(learned) if learned else []
    found = reviews.gather(model, remembered, results)
    if not found.reviews:
        raise InputError(_nothing_to_learn(found.unusable))
    names = _spelled([review.label for review in found.reviews], model.classes)
    old_answers = learned["source_answers"] if learned else origin.left_out_answers()
    if only_reviewed:
        origin, kept = origin.keeping(set(names))
        old_answers = old_answers[kept]
    added = sorted(set(names) - set(origin.classes), key=lambda name: (_index(name, model.classes), name))
    classes, source = (*origin.classes, *added), origin.source
    _warn_of_slips(names, classes, model.classes)
    if len(classes) < 2:
        raise InputError(f"Every review says {classes[0]!r}, and a classifier needs two classes. Review another.")
    roles = {name: role for name in classes if (role := _role(name, model))}
    places = {name: at for at, name in enumerate(classes)}
    examples = Examples.of_reviews(found.reviews, np.array([places[name] for name in names]), source.features)
    if (unshown := len(classes) - len(set(names))) and not len(source.labels) and not found.unreviewed:
        log.warning(
            "No frame shows what the %d classes without a review look like, so the others may take their place. "
            "Add results that hold some; they need no review.",
            unshown,
        )

    refit = Refit(origin, len(classes), examples, found.unreviewed)
    head = fit_head(refit, source, examples, _empty(model, classes, roles), np.ones(len(examples.labels), bool))
    tuning, answers = calibrate(head, refit, source, examples)

    renumbered = np.array([places.get(name, -1) for name in model.classes])
    fresh = _fresh(found.reviews, remembered, examples)
    old = examples.right(renumbered[model.head.logits(examples.features).argmax(1)])
    new = _right_when_left_out(refit, examples, fresh)
    out_rows = source.turns >= 0
    on_reviews = Comparison.of(old[fresh], new[fresh])
    on_source = Comparison.of(*((one == source.labels)[out_rows] for one in (renumbered[old_answers], answers)))
    by_class = {
        classes[label]: comparison
        for label in np.unique(examples.labels)
        if (comparison := Comparison.of(*(one[fresh & (examples.labels == label)] for one in (old, new))))
    }
    taught = "taught_by" in model.manifest.provenance  # reviews are right to disagree with a teacher's labels
    worse, written = why_worse(on_reviews, None if taught else on_source), None
    visits = len(np.unique(examples.visits))
    if force or not worse:
        memory = origin.to_arrays() | reviews.to_arrays(found.reviews) | {"source_answers": answers}
        archives = {HEAD: head.to_arrays(), LEARNED: memory} | ({SOURCE: vars(source)} if len(source.labels) else {})
        manifest = replace(
            model.manifest,
            classes=classes,
            roles=roles,
            tuning=tuning,
            provenance=model.manifest.provenance | {"learned": {"frames": len(names), "visits": visits}},
            ancestors=(*model.manifest.ancestors, model.id),
        )
        with drafting(out) as draft:
            for name in (PROBES, *manifest.graph_files):
                shutil.copyfile(model.folder / name, draft / name)
            seal(draft, manifest, archives)
        written = Model.open(out)
    counts = dict(zip(classes, np.bincount(examples.labels, minlength=len(classes)).tolist(), strict=True))
    return Outcome(
        written, classes, len(names), visits, len(np.unique(examples.visits[fresh])), counts, found.unusable,
        on_reviews, by_class, on_source, worse,
    )  # fmt: skip


def _nothing_to_learn(unusable: Mapping[str, int]) -> str:
    if not unusable:
        return "There is no reviewed frame to learn from. Review some with `t3a serve` or `t3a correct`."
    causes = "; ".join(f"{count:,} because {cause}" for cause, count in unusable.items())
    return f"None of the reviewed frames can be used: {causes}.{RECLASSIFY * (reviews.OTHER_FEATURIZER in unusable)}"


def _spelled(labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    """A new species is recorded as it was typed, which may differ from one review to the next."""
    spellings = {typed: match(typed, classes) or usual for typed, usual in commonest_spellings(labels).items()}
    return [spellings[label] for label in labels]


def _warn_of_slips(names: Sequence[str], classes: Sequence[str], before: Sequence[str]) -> None:
    for rarer, commoner in likely_slips(Counter(names) + Counter(classes)):
        if rarer not in before or commoner not in before:
            log.warning("%r and %r become two classes. If they are one, correct those reviews.", rarer, commoner)


def _index(name: str, classes: Sequence[str]) -> int:
    return classes.index(name) if name in classes else len(classes)


def _role(name: str, model: Model) -> str | None:
    return model.roles.get(name) if name in model.classes else usual_role(name)


def _empty(model: Model, classes: Sequence[str], roles: Mapping[str, str]) -> int | None:
    before = [] if model.head.empty is None else [model.classes[model.head.empty]]
    return next((classes.index(name) for name in (*before, *roles) if roles.get(name) == "empty"), None)


def _fresh(now: Sequence[reviews.Review], remembered: Sequence[reviews.Review], examples: Examples) -> np.ndarray:
    """Mark the examples of the visits of which the old model has learned no frame, or only under another label."""
    seen = {(review.features.tobytes(), review.label) for review in remembered}
    known = np.array([(review.features.tobytes(), review.label) in seen for review in now])
    return ~np.isin(examples.visits, examples.visits[examples.of[known]])


def _right_when_left_out(refit: Refit, examples: Examples, chosen: np.ndarray) -> np.ndarray:
    folds, answers = examples.folds(chosen, FOLDS), np.full(len(examples.of), -1)
    for fold in range(folds.max() + 1):
        weight, bias = refit(folds != fold)
        frames = folds[examples.of] == fold
        answers[frames] = (examples.features[frames] @ weight.T + bias).argmax(1)
    return examples.right(answers)
