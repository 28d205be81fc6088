"""From labelled images to what a run learns from: source domains, cut into training and validation."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from t3a.base.errors import InputError
from t3a.base.names import match, unknown
from t3a.data.labelled import Sample
from t3a.data.splits import split_domain
from t3a.media.box import Box
from t3a.model.manifest import usual_role
from t3a_training.config import Options


@dataclass(frozen=True)
class Sources:
    """The source domains' images in the order of DATA, and for each whether it is held out for validation."""

    samples: tuple[Sample, ...]
    held_out: tuple[bool, ...]

    @cached_property
    def training(self) -> list[Sample]:
        return [sample for sample, out in zip(self.samples, self.held_out, strict=True) if not out]

    @cached_property
    def validation(self) -> list[Sample]:
        return [sample for sample, out in zip(self.samples, self.held_out, strict=True) if out]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({sample.label for sample in self.training}))

    def labels(self, samples: Sequence[Sample]) -> list[int]:
        index = {name: number for number, name in enumerate(self.classes)}
        return [index[sample.label] for sample in samples]

    def without(self, positions: Collection[int]) -> "Sources":
        kept = sorted(set(range(len(self.samples))) - set(positions))
        return Sources(tuple(self.samples[i] for i in kept), tuple(self.held_out[i] for i in kept))


def find_target(samples: Sequence[Sample], typed: str | None) -> str | None:
    """The domain that `typed` names, whatever its case and spacing."""
    if typed is None:
        return None
    domains = sorted({sample.domain for sample in samples})
    target = match(typed, domains)
    if target is None:
        raise InputError(f"--target: {unknown('domain', typed, domains)}")
    if domains == [target]:
        raise InputError(f"{target!r} is DATA's only domain, so nothing is left to train on; drop --target")
    return target


def split_sources(samples: Sequence[Sample], options: Options) -> Sources:
    """Leave the target out, and hold out a fifth of each other domain."""
    paper = options.protocol == "paper"
    members = defaultdict(list)
    for position, sample in enumerate(samples):
        members[sample.domain].append(position)
    held_out: set[int] = set()
    # The target keeps its place in the numbering, so a domain is cut the same way whichever one is left out.
    for index, (domain, own) in enumerate(sorted(members.items())):
        if domain != options.target:
            _, out = split_domain([samples[i] for i in own], options.seed, index, bursts=not paper)
            held_out.update(own[i] for i in out)
    kept = [i for i, sample in enumerate(samples) if sample.domain != options.target]
    if not paper:  # a class of one or two images may fall wholly in validation, and is better learned than checked
        trained = {samples[i].label for i in kept if i not in held_out}
        held_out = {i for i in held_out if samples[i].label in trained}
    return Sources(tuple(samples[i] for i in kept), tuple(i in held_out for i in kept))


def is_empty(label: str) -> bool:
    return usual_role(label) == "empty"


def useful_boxes(sample: Sample) -> tuple[Box, ...]:
    """Those that say where something is: neither a detector's mistake on an empty frame, nor the whole picture."""
    boxes = tuple(box for box in sample.boxes if 0 < box.width * box.height < 1)
    return () if boxes and is_empty(sample.label) else boxes


def fingerprint(sources: Sources, *, boxes: bool) -> str:
    """Changes with the images' names, sizes, labels, domains, split or `boxes`, but not when their folder moves."""
    digest = hashlib.sha256()
    for sample, out in zip(sources.samples, sources.held_out, strict=True):
        try:
            size = sample.path.stat().st_size
        except OSError:
            size = None
        facts = [sample.path.name, size, sample.label, sample.domain, out, *(sample.boxes if boxes else ())]
        digest.update(json.dumps(facts).encode())
    return digest.hexdigest()


def learnable(sources: Sources) -> Sources:
    """Drop the classes that have no training image, and insist on two that have."""
    if len(sources.classes) < 2:
        found = f"only the class {sources.classes[0]!r} has" if sources.classes else "no class has"
        raise InputError(f"{found} readable training images; a classifier needs at least two such classes")
    known = set(sources.classes)
    return sources.without([i for i, sample in enumerate(sources.samples) if sample.label not in known])
