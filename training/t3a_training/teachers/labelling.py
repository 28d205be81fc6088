"""Labels a sample of the cards: by a detector and names, or by another tool's species alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from t3a.base.errors import InputError
from t3a.base.progress import Progress
from t3a.data.samples import Sample
from t3a.media import Picture
from t3a.media.box import WHOLE, Detection
from t3a.model.manifest import usual_role
from t3a_training.batches import normalise
from t3a_training.compute import Compute
from t3a_training.run_folder import read_tensors, write_tensors
from t3a_training.teachers import finder
from t3a_training.teachers.cache import cached, digest
from t3a_training.teachers.namer import EMPTY_PROMPTS, PROMPTS, Namer, prompts
from t3a_training.teachers.record import Course, Missing
from t3a_training.teachers.sampling import Chosen
from t3a_training.teachers.species import classes_of, general, unlisted
from t3a_training.teachers.student import BYSTANDER, Evidence, Names, Student

LIKELY = 0.5  # another tool's score from which its species is a label
FEWEST_TOLD = 2  # pictures from which another tool's species joins the list
MOST_MISSING = 5
NOTHING = Detection(WHOLE, score=0.0)


@dataclass(frozen=True)
class Labelled:
    classes: tuple[str, ...]
    samples: list[Sample]  # each with its likeliest label, and the box that was looked at
    beliefs: torch.Tensor  # (samples, classes)
    scores: torch.Tensor  # (samples,): of those boxes
    student: Student | None = None
    missing: tuple[Missing, ...] = ()


def by_tool(chosen: Sequence[Chosen]) -> Labelled:
    """A picture whose animal the tool has not named is left out."""
    named = [one for one in chosen if one.told is not None]
    species = _told_species(named, (), fewest=1)
    if not species:
        raise InputError(
            "the detections name no species for these cards. Give the output of SpeciesNet or of another classifier, "
            "or add --species with the animals to expect"
        )
    classes = classes_of(species)[:-1]
    told = torch.stack([_shares(one.told, classes) for one in named])
    kept = (told.amax(1) >= LIKELY).nonzero()[:, 0].tolist()
    beliefs = (told + (1 - told.sum(1, keepdim=True)).clamp_min(0) / len(classes))[kept]
    boxes = [_best(named[at].told or ()) for at in kept]
    return _labelled(classes, [named[at].sample for at in kept], boxes, beliefs)


def by_names(chosen: Sequence[Chosen], course: Course, folder: Path, compute: Compute, progress: Progress) -> Labelled:
    """Another tool's boxes and species, where there are any, come before the teachers'. `folder` keeps their work."""
    compute, namer = compute.for_inference(), cache(lambda: Namer(course.namer, course.student).to(compute.device))
    size, told = namer().backbone.size, {one.sample.path: one.told for one in chosen}
    unboxed = [path for path, found in told.items() if not found]
    found = finder.find_boxes(unboxed, folder / "boxes", compute, progress, name=course.finder)
    boxes = {path: _best(own) if own else next(iter(found.get(path, ())), NOTHING) for path, own in told.items()}

    def look(pictures: dict[Path, Picture]) -> torch.Tensor:
        pixels = np.stack([next(picture.parts([boxes[path].box])).pixels for path, picture in pictures.items()])
        with torch.no_grad(), compute.autocast():
            return namer()(normalise(pixels, namer().backbone, compute.device)).cpu()

    paths = [path for path, own in told.items() if own or path in found]
    seen = cached(
        paths, size, look, folder / "features", "naming animals", progress,
        about=lambda path: (course.namer, course.student, boxes[path].box),
    )  # fmt: skip
    if not seen:
        raise InputError(f"none of the pictures can be read, such as {chosen[0].sample.path}")
    species = (*course.species, *_told_species(chosen, course.species, fewest=FEWEST_TOLD))
    classes, others = classes_of(species), unlisted(species)
    names = _names(classes, others, namer(), course.namer, folder, compute, progress)
    samples = [one.sample for one in chosen if one.sample.path in seen]
    best, features = [boxes[one.path] for one in samples], torch.stack([seen[one.path] for one in samples])
    evidence = Evidence(
        torch.tensor([one.score for one in best]),
        torch.tensor(np.unique([one.sequence or "" for one in samples], return_inverse=True)[1]),
        torch.stack([_shares([one] if one.score >= finder.THRESHOLD else None, classes) for one in best]),
        torch.stack([_shares(told[one.path], classes) for one in samples]),
    )
    student = Student(names, features, evidence, _index("empty", classes))
    clear = [at for at, one in enumerate(best) if one.role == "animal" and one.score >= finder.THRESHOLD]
    missing = _missing(names, others, features[clear], [samples[at].path for at in clear])
    return replace(_labelled(classes, samples, best, student.beliefs), student=student, missing=missing)


def _labelled(
    classes: tuple[str, ...], samples: list[Sample], boxes: list[Detection], beliefs: torch.Tensor
) -> Labelled:
    samples = [
        replace(sample, label=classes[label], boxes=(found.box,))
        for sample, found, label in zip(samples, boxes, beliefs.argmax(1).tolist(), strict=True)
    ]
    return Labelled(classes, samples, beliefs, torch.tensor([one.score for one in boxes]))


def _best(found: Sequence[Detection]) -> Detection:
    """The one that labels a frame: the likeliest animal, or else the likeliest of the others."""
    return min(found, key=lambda one: (one.role, -one.score), default=NOTHING)


def _index(role: str, classes: Sequence[str]) -> int:
    return list(map(usual_role, classes)).index(role)


def _shares(found: Sequence[Detection] | None, classes: tuple[str, ...]) -> torch.Tensor:
    """What a picture's detections settle of its class."""
    shares, best = torch.zeros(len(classes)), _best(found or ())
    if found is not None and not found:
        shares[_index("empty", classes)] = 1
    elif best.role != "animal":
        shares[_index(best.role, classes)] = best.score
    for one in best.species:
        if (name := one.among(classes)) in classes:
            shares[classes.index(name)] += one.score
    return shares


def _told_species(chosen: Sequence[Chosen], listed: tuple[str, ...], *, fewest: int) -> list[str]:
    """Those of another tool that are not on the list."""
    firsts = (first for one in chosen for first in _best(one.told or ()).species[:1] if first.score >= LIKELY)
    counts = Counter(first.among(listed) for first in firsts)
    return sorted(name for name, count in counts.items() if count >= fewest and name not in (*listed, "unknown"))


def _names(
    classes: Sequence[str],
    others: Sequence[str],
    namer: Namer,
    name: str,
    folder: Path,
    compute: Compute,
    progress: Progress,
) -> Names:
    """A class's row is the mean of its prompts. An unlisted animal has one prompt, since there are hundreds."""
    own = [EMPTY_PROMPTS if usual_role(one) == "empty" else prompts(one, PROMPTS) for one in classes[:-1]]
    wanted = [*own, *(prompts(one, ["a camera trap photo of {}."]) for one in others)]
    path = folder / f"names-{digest(name)}.safetensors"
    known = read_tensors(path)[0] if path.exists() else {}
    if due := sorted({text for texts in wanted for text in texts} - known.keys()):
        known.update(zip(due, namer.embed(due, compute, progress), strict=True))
        write_tensors(path, known)
    rows = functional.normalize(torch.stack([torch.stack([known[text] for text in texts]).mean(0) for texts in wanted]))
    rows *= namer.scale
    offsets = torch.tensor([-BYSTANDER * (usual_role(one) in ("person", "vehicle")) for one in classes[:-1]])
    return Names(rows[: len(own)], offsets, rows[len(own) :] if others else -rows[:1])


def _missing(names: Names, others: Sequence[str], features: torch.Tensor, paths: Sequence[Path]) -> tuple[Missing, ...]:
    """The unlisted animals that win on clear boxes, by how clearly they do in all. One picture must be very clear."""
    leads = defaultdict(list)
    for path, row in zip(paths, features, strict=True):
        logits, of_others = names.logits(row[None])
        if others and (lead := float(logits[0, -1] - logits[0, :-1].max())) > 0:
            leads[general(others[int(of_others.argmax())], others)].append((lead, path))
    totals = {name: sum(lead for lead, _ in own) for name, own in leads.items()}
    likely = sorted(
        (name for name in totals if totals[name] >= (1 if len(leads[name]) > 1 else 3)), key=lambda name: -totals[name]
    )[:MOST_MISSING]
    return tuple(Missing(name=name, pictures=tuple(path for _, path in sorted(leads[name])[::-1])) for name in likely)
