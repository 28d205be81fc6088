"""From cards to a run folder. Teachers are a source of labels: a backbone learns from them as from any DATA."""

import logging
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from t3a.base.errors import InputError
from t3a.base.names import listing
from t3a.base.progress import Progress, silent
from t3a.data.detections import Detections
from t3a.sources.cards.scan import Source
from t3a_training import run_folder
from t3a_training.backbones import checked_backbone, create_featurizer
from t3a_training.compute import Compute
from t3a_training.config import Options
from t3a_training.left_out import TURNS, Turns
from t3a_training.recipes import DEFAULT
from t3a_training.run_folder import BEST, FEATURES, LAST, LEFT_OUT, METRICS, RECORD, RESUME, SPLIT
from t3a_training.sources import Sources
from t3a_training.teachers import finder, hub
from t3a_training.teachers.labelling import Labelled, by_names, by_tool
from t3a_training.teachers.record import STUDENT_HEAD, TEACHING, Course, Teaching
from t3a_training.teachers.sampling import choose
from t3a_training.teachers.species import UNKNOWN
from t3a_training.trainer import train

log = logging.getLogger(__name__)

SEEN = "seen"  # the folder of what the teachers made of each picture
BELIEFS = 6  # labels that are kept for each picture
OWN = (STUDENT_HEAD, LAST, BEST, RESUME, LEFT_OUT, METRICS, SPLIT, RECORD, FEATURES)


def teach(
    source: Source,
    folder: Path,
    course: Course,
    detections: Path | None = None,
    *,
    options: Options | None = None,
    device: str = "auto",
    anew: bool = False,
    progress: Progress = silent,
) -> Teaching:
    """Called again, it goes on where it stopped. With `anew`, a run for another list or other cards is replaced.

    `options` are for the backbone's training; without them it stays frozen.
    """
    compute, before = Compute.choose(device), _begun(folder)
    backbone = course.backbone or (None if course.species else DEFAULT)
    told = source.detected(Detections.read(detections)) if detections else {}
    if backbone:
        options = (options or Options(freeze_backbone=True)).model_copy(update={"backbone": checked_backbone(backbone)})
        create_featurizer(options)  # every download comes before the long work
    if course.species:
        create_featurizer(Options(backbone=course.student))
        hub.fetch(course.finder)
        hub.fetch(course.namer)
    chosen = choose(source, told, course.sample, folder.absolute() / SEEN / "clips", progress)
    if not chosen:
        raise InputError(f"none of the {source.count:,} files in {source.root} can be read")
    labelled = by_names(chosen, course, folder / SEEN, compute, progress) if course.species else by_tool(chosen)
    teachers = [course.finder, course.namer] * bool(course.species) + [detections.name] if detections and told else None
    labelled = _for_backbone(labelled) if backbone else labelled
    teaching = Teaching(
        course=course,
        taught_by=" and ".join(Path(name).name for name in teachers or (course.finder, course.namer)),
        classes=labelled.classes,
        beliefs={
            sample.path: _likeliest(row, labelled.classes)
            for sample, row in zip(labelled.samples, labelled.beliefs, strict=True)
        },
        missing=labelled.missing,
    )
    if before and (before.course, before.labels) != (course, teaching.labels):
        if not anew:
            raise InputError(f"{folder} holds a run for other cards or options. Repeat those, or choose another --out")
        for path in (folder / name for name in OWN):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    teaching.write(folder)
    if backbone:
        assert options
        train(labelled.samples, folder, options, device=device, progress=progress)
    else:
        _write_student(labelled, folder)
    return teaching


def _begun(folder: Path) -> Teaching | None:
    if folder.is_file():
        raise InputError(f"{folder} is a file; expected a folder for --out")
    if not (folder / TEACHING).exists() and (there := [name for name in OWN if (folder / name).exists()]):
        raise InputError(f"{folder} holds {there[0]} from other training, which would be lost; choose another --out")
    return Teaching.read(folder)


def _likeliest(beliefs: torch.Tensor, classes: tuple[str, ...]) -> dict[str, float]:
    order = beliefs.argsort(descending=True, stable=True)[:BELIEFS].tolist()
    return {classes[at]: round(float(beliefs[at]), 4) for at in order}


def _for_backbone(labelled: Labelled) -> Labelled:
    """A backbone learns only the classes that the cards show, and where to look only from boxes that are believed."""
    kept = [at for at, sample in enumerate(labelled.samples) if sample.label != UNKNOWN]
    least = finder.THRESHOLD if labelled.student else 0
    samples = [
        replace(labelled.samples[at], boxes=()) if labelled.scores[at] < least else labelled.samples[at] for at in kept
    ]
    counts = Counter(sample.label for sample in samples)
    if len(counts) < 2:
        found = f"only {next(iter(counts))!r}" if counts else "nothing"
        raise InputError(
            f"the teacher found {found} on these cards, and a backbone needs two classes to learn. "
            "Give more cards, or --species without --backbone"
        )
    if absent := [name for name in labelled.classes if name not in (*counts, UNKNOWN)]:
        log.warning(
            "this model runs without its teacher, so it cannot find what the cards have not shown: %s",
            listing(absent, len(absent), 12),
        )
    return replace(labelled, samples=samples, beliefs=labelled.beliefs[kept], scores=labelled.scores[kept])


def _write_student(labelled: Labelled, folder: Path) -> None:
    """Visits are left out in turn, and not cameras: this head is used where it learned."""
    student, samples = labelled.student, labelled.samples
    assert student
    of = np.unique([sample.sequence or "" for sample in samples], return_inverse=True)[1]
    of = of % TURNS if of.max() else of - 1
    heads = [student.head(torch.tensor(of != turn)) for turn in range(max(of.max() + 1, 1))]
    weight, bias = student.head(torch.ones(len(samples), dtype=torch.bool))
    run_folder.write_split(folder, Sources(tuple(samples), (False,) * len(samples)))
    run_folder.write_left_out(folder, student.features, Turns(of, of >= 0, by_domain=False), heads)
    run_folder.write_tensors(folder / STUDENT_HEAD, {"weight": weight, "bias": bias, **student.names.state_dict()})
