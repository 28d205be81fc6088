"""Makes the labelled images of `--calibrate` the source images of a network that has none."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from t3a.base.errors import InputError
from t3a.base.names import listing, match
from t3a.data.labelled import Sample, by_domain, read_labelled
from t3a.data.splits import find_bursts, paper_split
from t3a_export.network import Network, Trial

log = logging.getLogger(__name__)


def is_labelled(data: Path, classes: Sequence[str]) -> bool:
    """A CSV or JSON file is, and so is a folder in which a folder, one or two levels down, is named after a class."""
    folders = {path.name for pattern in ("*", "*/*") for path in data.glob(pattern) if path.is_dir()}
    return data.is_file() or any(match(name, classes) for name in folders)


def with_labelled(network: Network, data: Path, image_root: Path | None) -> Network:
    samples = read_labelled([data], root=image_root)
    marked = _as_domainbed_did(samples, network.trial) or _halves(samples)
    names = {label: match(label, network.classes) for label in sorted({sample.label for sample, _ in marked})}
    if strangers := [label for label, name in names.items() if name is None]:
        if len(strangers) == len(names):
            raise InputError(
                f"None of the labels in {data} ({listing(names, len(names))}) is a class of the model "
                f"({listing(network.classes, len(network.classes))}). Classes are matched by name."
            )
        log.warning("Skipped the images of labels that the model lacks: %s", listing(strangers, len(strangers)))
    if unseen := sorted(set(network.classes) - set(names.values())):
        log.warning(
            "%s has no image of %s. --keep drops classes that cannot occur.", data, listing(unseen, len(unseen))
        )
    known = [(replace(sample, label=name), out) for sample, out in marked if (name := names[sample.label])]
    return replace(network, samples=[sample for sample, _ in known], held_out=[out for _, out in known], turns=None)


def _as_domainbed_did(samples: Sequence[Sample], trial: Trial | None) -> list[tuple[Sample, bool]]:
    """Given a checkpoint's whole dataset: its own validation images, and never its target's labels."""
    domains, marked = sorted(by_domain(samples), key=lambda domain: domain[0].domain), []
    if trial is None or len(domains) != trial.domains:
        return []
    for index, domain in enumerate(domains):
        if index in trial.targets:
            log.info("Left out %s, which has the place of the checkpoint's target domain.", domain[0].domain)
        else:
            out = set(paper_split(len(domain), trial.seed, index)[1].tolist())
            marked += [(sample, at in out) for at, sample in enumerate(domain)]
    return marked


def _halves(samples: Sequence[Sample]) -> list[tuple[Sample, bool]]:
    """Each class's bursts go in turn to the statistics and to validation."""
    rng, turns, marked = np.random.default_rng(0), Counter[str](), []
    for domain in by_domain(samples):
        bursts, out = find_bursts(domain), set[int]()
        for burst in (bursts[at] for at in rng.permutation(len(bursts))):
            turns[label := domain[burst[0]].label] += 1
            out.update(burst if turns[label] % 2 == 0 else ())
        marked += [(sample, at in out) for at, sample in enumerate(domain)]
    return marked
