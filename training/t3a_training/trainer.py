"""Starts a run in a folder, or resumes the one that is there."""

import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from t3a.base.errors import InputError
from t3a.base.progress import Progress, silent
from t3a.data.labelled import Sample
from t3a_training import run_folder
from t3a_training.algorithms import ALGORITHMS, find_algorithm
from t3a_training.backbones import Network, checked_backbone, create_featurizer, has_batch_norm
from t3a_training.compute import Compute
from t3a_training.config import Options, resolve
from t3a_training.fine_tuning import fine_tune
from t3a_training.frozen import fit_frozen
from t3a_training.left_out import plan_turns
from t3a_training.looking import has_enough_boxes
from t3a_training.readable import find_unreadable
from t3a_training.recipes import find_recipe
from t3a_training.run_folder import BEST, FEATURES, LAST, LEFT_OUT, METRICS, RESUME, SPLIT, Record
from t3a_training.scores import Score
from t3a_training.sources import Sources, find_target, fingerprint, learnable, split_sources

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """A finished run: the best weights' score, and the number of images of each class."""

    record: Record
    score: Score
    training: Counter[str]
    validation: Counter[str]


def train(
    samples: Sequence[Sample], folder: Path, options: Options, *, device: str = "auto", progress: Progress = silent
) -> Outcome:
    """Train on `samples` into `folder`. Called again with the same arguments, it goes on where it stopped."""
    compute = Compute.choose(device)
    options = _effective(options, samples)
    listed = split_sources(samples, options)
    record = run_folder.read_record(folder)
    network = None
    if record is None:
        record, sources, network = _start(listed, options, folder, progress)
    else:
        _check_same(record, listed, options, folder)
        for position in record.unreadable:
            log.warning("skipped %s: it was unreadable when the run began", listed.samples[position].path)
        sources = learnable(listed.without(record.unreadable))
    for label in sorted({sample.label for sample in samples} - set(record.classes)):
        log.warning("the model lacks the class %r, which has no readable training image in a source domain", label)
    run_folder.write_split(folder, sources)  # on every call, so that the run follows images that have moved
    if (folder / LAST).exists():
        log.info("the run in %s is already finished", folder)
    else:
        if record.backbone.recipe and not has_batch_norm(network := network or _rebuild(record, folder)):
            compute = compute.for_inference()
        _announce(record, sources, compute)
        fit = fit_frozen if record.config.freeze_backbone else fine_tune
        fit(network or _rebuild(record, folder), sources, record, folder, compute, progress)
        record = run_folder.read_record(folder) or record
    (folder / RESUME).unlink(missing_ok=True)
    if record.config.freeze_backbone:
        shutil.rmtree(folder / FEATURES, ignore_errors=True)
    score = run_folder.read_score(folder / BEST)
    training = sources.samples if record.config.trains_on_all else sources.training
    parts = training, sources.samples if score.left_out else sources.validation
    return Outcome(record, score, *(Counter(sample.label for sample in part) for part in parts))


def _effective(options: Options, samples: Sequence[Sample]) -> Options:
    """Spell names in one way, and drop what has no effect, so that neither can stand in the way of a resume."""
    algorithm = find_algorithm(options.algorithm)
    ALGORITHMS[algorithm].all_settings(options.settings)  # refuses a wrong one before anything is downloaded
    changes: dict[str, object] = {"target": find_target(samples, options.target), "algorithm": algorithm}
    if find_recipe(options.backbone):
        changes["backbone"] = checked_backbone(options.backbone)
    frozen_by = {
        "--freeze-backbone": options.freeze_backbone,
        f"--backbone {options.backbone}": "backbone" in changes,
        "a second look": options.looks == 2,
    }
    if cause := next(filter(frozen_by.get, frozen_by), None):
        if algorithm != "erm":
            raise InputError(f"{cause} fits the head by ERM alone; drop it, or drop --algorithm {algorithm}")
        for name in ("steps", "batch_size", "learning_rate", "validate_every", "weight_decay", "dropout"):
            if getattr(options, name):
                log.info("%s has no effect with %s, which fits only the head, to convergence", _flag(name), cause)
            changes[name] = Options.model_fields[name].default
        changes |= {"augment": False, "freeze_backbone": True}
    return options.model_copy(update=changes)


def _start(listed: Sources, options: Options, folder: Path, progress: Progress) -> tuple[Record, Sources, Network]:
    if folder.is_file():
        raise InputError(f"{folder} is a file; expected a folder for --out")
    for name in (SPLIT, METRICS, BEST, LAST, RESUME, LEFT_OUT, FEATURES):
        if (folder / name).exists():
            raise InputError(f"{folder} is not a run folder, and its {name} would be overwritten; choose another --out")
    torch.manual_seed(options.seed)
    featurizer, backbone = create_featurizer(options)
    unreadable = find_unreadable(listed.samples, progress)
    sources = learnable(listed.without(unreadable))
    if (options.looks or _looks(sources, options)) == 2:
        backbone = backbone.looking_twice(featurizer, find_recipe(options.backbone))
    algorithm = ALGORITHMS[options.algorithm]
    recipe = {
        "settings": algorithm.all_settings(options.settings),
        "batch_size": options.batch_size or algorithm.batch_size,
    }
    config = resolve(
        options.model_copy(update=recipe),
        domains=len({sample.domain for sample in sources.training}),
        training=len(sources.training),
        validation=len(sources.validation),
        batch_norm=has_batch_norm(featurizer),
    )
    if config.domains < algorithm.fewest_domains:
        raise InputError(
            f"{options.algorithm} compares source domains, and there is only one; give DATA with several, or use erm"
        )
    if config.batch_size < algorithm.smallest_batch:
        raise InputError(f"{options.algorithm} needs two images from each domain in a step; raise --batch-size")
    if config.batch_size * config.step_domains == 1 and has_batch_norm(featurizer) and not config.freeze_backbone:
        raise InputError("a step would hold one image, and batch norm needs at least two; raise --batch-size")
    record = Record(
        options=options,
        config=config,
        backbone=backbone,
        classes=sources.classes,
        data=fingerprint(listed, boxes=backbone.takes_boxes),
        unreadable=tuple(unreadable),
        packages={name: version(name) for name in ("t3a", "torch", "timm")},
    )
    folder.mkdir(parents=True, exist_ok=True)
    run_folder.write_record(folder, record)
    return record, sources, record.network(featurizer)


def _looks(sources: Sources, options: Options) -> int:
    """A recipe looks twice if it has boxes to learn from, or domains on which to try whether it can do without."""
    if not find_recipe(options.backbone):
        return 1
    can_try = plan_turns(sources, by_domain=options.protocol != "paper").by_domain
    return 2 if can_try or has_enough_boxes(sources) else 1


def _rebuild(record: Record, folder: Path) -> Network:
    if (folder / RESUME).exists():
        return record.network()
    torch.manual_seed(record.config.seed)
    return record.network(create_featurizer(record.options)[0])


def _check_same(record: Record, listed: Sources, options: Options, folder: Path) -> None:
    before, now = record.options.model_dump(), options.model_dump()
    changes = [
        f"{_flag(name)} was {_shown(before[name])} and is now {_shown(value)}"
        for name, value in now.items()
        if value != before[name]
    ]
    if changes:
        raise InputError(
            f"{folder} holds a run with other options: {'; '.join(changes)}. "
            "Repeat its options to resume it, or choose another --out"
        )
    if fingerprint(listed, boxes=record.backbone.takes_boxes) != record.data:
        raise InputError(
            f"{folder} holds a run on other data: source images, labels or boxes have been added, removed or changed. "
            "Give the same DATA to resume it, or choose another --out"
        )


def _flag(name: str) -> str:
    return "--set" if name == "settings" else "--" + name.replace("_", "-")


def _shown(value: object) -> str:
    return "unset" if value is None else ("on" if value else "off") if isinstance(value, bool) else str(value)


def _announce(record: Record, sources: Sources, compute: Compute) -> None:
    config = record.config
    plan = (
        "frozen" if config.freeze_backbone else f"{config.steps:,} steps of {config.batch_size * config.step_domains}"
    )
    parts = f"{len(sources.training)} to train and {len(sources.validation)} to validate"
    log.info(
        "%s (%s) on %s; classes: %d, source domains: %d, images: %s",
        record.backbone.name,
        plan,
        compute,
        len(record.classes),
        len({sample.domain for sample in sources.samples}),
        len(sources.samples) if config.trains_on_all else parts,
    )
    if not sources.validation and not config.trains_on_all:
        log.warning("too few images or bursts to hold any out: nothing is validated, and the last weights are kept")
