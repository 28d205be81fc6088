"""From a config to its jobs. Every mistake that can be seen before a job runs is refused here."""

import inspect
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from t3a.adjusters import ADJUSTERS
from t3a.base.errors import InputError
from t3a.base.names import match, unknown
from t3a.data.labelled import read_labelled
from t3a.model.folder import checksum
from t3a_experiments.config import Sweep
from t3a_experiments.jobs import Adaptation, Fold, Job, Transfer, stamped
from t3a_training.algorithms import ALGORITHMS, find_algorithm
from t3a_training.backbones import checked_backbone
from t3a_training.baselines.catalogue import GUARDED, METHODS, load_method, method_name
from t3a_training.config import Options
from t3a_training.datasets.catalogue import DATASETS
from t3a_training.search import draw_recipe

MOST_JOBS = 500_000
Item = TypeVar("Item")


@dataclass(frozen=True)
class _Data:
    name: str
    path: Path
    domains: Sequence[str]


def plan(sweep: Sweep, root: Path, out: Path, home: Path, *, needs_data: bool = True) -> list[Job]:
    """Each fold's jobs, each after the one that it needs. `home` is the config's folder."""
    datasets = [_find_data(name, root, home, needs_data) for name in _distinct(sweep.datasets)]
    if len({data.name for data in datasets}) < len(datasets):
        raise InputError(f"two of the datasets have one name: {[data.name for data in datasets]}; rename a folder")
    domains = _distinct(domain for data in datasets for domain in data.domains)
    for typed in sweep.targets or ():
        if not match(typed, domains):
            raise InputError(f"targets: {unknown('domain', typed, domains)}")
    targets = {match(typed, domains) for typed in sweep.targets or domains}
    pairs = [(data, domain) for data in datasets for domain in data.domains if domain in targets]
    algorithms = _distinct(map(find_algorithm, sweep.algorithms))
    adapted = algorithms if sweep.adapt is None else list(map(find_algorithm, sweep.adapt))
    settings = {find_algorithm(name): own for name, own in sweep.settings.items()}
    for name, own in settings.items():
        ALGORITHMS[name].all_settings(own)
    backbones = _distinct(map(checked_backbone, sweep.backbones))
    tasks = list(_adaptations(sweep, home))
    axes: tuple[Sequence[Any], ...] = (algorithms, backbones, _distinct(sweep.seeds), range(sweep.trials), pairs)
    if math.prod(len(axis) for axis in axes) * (2 + len(tasks) if adapted == algorithms else 3) > MOST_JOBS:
        raise InputError(f"the config comes to more than {MOST_JOBS:,} jobs; split it into several")
    jobs: list[Job] = []
    for algorithm, backbone, seed, trial, (data, target) in product(*axes):
        drawn, own = _draw(algorithm, seed, trial)
        fixed = {"algorithm": algorithm, "backbone": backbone, "seed": seed, "target": target}
        options = Options.model_validate(
            drawn | sweep.training | fixed | {"settings": own | settings.get(algorithm, {})}
        )
        jobs += _fold_jobs(Fold(data.name, data.path, trial, options, out), sweep, tasks, algorithm in adapted, home)
    return jobs


def _distinct(items: Iterable[Item]) -> list[Item]:
    return list(dict.fromkeys(items))


def _find_data(typed: str, root: Path, home: Path, needed: bool) -> _Data:
    if "/" not in typed and (name := match(typed, DATASETS)):
        known = DATASETS[name]
        if needed and not (root / known.folder).is_dir():
            raise InputError(
                f"{root / known.folder} does not exist. Run `t3a datasets download {name}`, or give --data FOLDER."
            )
        return _Data(name, root / known.folder, known.domains)
    path = home / typed
    if not path.exists():
        raise InputError(f"datasets: {unknown('dataset', typed, DATASETS)} Nor is {path} there.")
    domains = sorted({sample.domain for sample in read_labelled([path])})
    if len(domains) < 2:
        raise InputError(f"{path} has one domain; a sweep leaves one out, so it needs at least two")
    return _Data(path.resolve().stem, path, domains)


def _draw(algorithm: str, seed: int, trial: int) -> tuple[dict[str, Any], dict[str, float]]:
    """A trial's options and settings. They do not depend on the other trials, so more can be added later."""
    if trial == 0:
        return {}, {}
    kind, random = ALGORITHMS[algorithm], np.random.default_rng([zlib.crc32(algorithm.encode()), seed, trial])
    recipe = draw_recipe(random) | ({"batch_size": kind.batch_size} if kind.batch_size else {})
    return recipe, {name: setting.draw(random) for name, setting in kind.SETTINGS.items()}


def _adaptations(sweep: Sweep, home: Path) -> Iterator[tuple[str, Adaptation]]:
    """What is done to one fold's model, with each method's title."""
    methods = _distinct(["none", *map(method_name, sweep.methods)])
    grids = {method_name(name): grid for name, grid in sweep.grids.items()}
    for name in grids.keys() - methods:
        raise InputError(f"grids: {name} is not among the methods; add it there, or drop its grid")
    for name in methods:
        kind = None if name == GUARDED else load_method(name, home)
        grid = {key: list(values) for key, values in kind.grid.items()} if kind else {}
        for key in grids.get(name, {}).keys() - grid.keys():
            raise InputError(f"grids.{name}: {unknown('key', key, grid)}")
        grid |= grids.get(name, {})
        if not all(
            values and all(isinstance(one, int | float | str | None) for one in values) for values in grid.values()
        ):
            raise InputError(f"the grid of {name} is {grid}; expected lists of numbers, text, booleans or None")
        title = vars(kind).get("title") or kind.__name__ if kind else "Guarded T3A"
        code = checksum(Path(inspect.getfile(kind))) if kind and name not in METHODS else None
        for stream in _distinct(sweep.streams):
            task = Adaptation(name, stream=stream, frames=sweep.frames)
            if "pytorch" in sweep.engines or name not in ADJUSTERS or name == "none":
                yield title, replace(task, grid=grid, code=code)
                if sweep.oracle and math.prod(map(len, grid.values())) > 1:
                    yield title, replace(task, grid=grid, code=code, oracle=True)
            if "runtime" in sweep.engines and name in ADJUSTERS:
                yield title, replace(task, engine="runtime", precision=sweep.precision)


def _fold_jobs(fold: Fold, sweep: Sweep, tasks: list[tuple[str, Adaptation]], adapted: bool, home: Path) -> list[Job]:
    # A network whose answers depend on the batch has no features of its own, to adapt on or to export.
    adapted = adapted and not ALGORITHMS[fold.options.algorithm].network_type.batch_dependent
    train = Job("train", fold, "train")
    features = {"pytorch": Job("features", fold, "features", train)}
    if adapted and "runtime" in sweep.engines:
        features["runtime"] = Job("export", fold, f"export-{sweep.precision}", train, sweep.precision)
    jobs = [train, *features.values()]
    for title, task in tasks:
        if adapted or (task.method, task.engine) == ("none", "pytorch"):
            name = stamped(f"{task.method}-{task.engine}-{task.stream}", asdict(task))
            jobs.append(Job("adapt", fold, name, features[task.engine], task, title, home))
    for part, steps in sweep.fine_tune.items() if adapted else ():
        transfer = Transfer(part, steps, sweep.frames)
        jobs.append(
            Job("fine-tune", fold, stamped(f"fine-tune-{part}", asdict(transfer)), features["pytorch"], transfer)
        )
    return jobs
