"""Reads a model folder. A file is checked against its checksum when it is first needed, not before."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from t3a.adjusters import Head, Tuning
from t3a.base.errors import InputError, ModelError
from t3a.media import Fit
from t3a.model.looking import Shortcut, graph_widths
from t3a.model.manifest import HEAD, MANIFEST, PRECISIONS, REPAIR, SHORTCUT, Manifest, graph_name, read_manifest


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _hashed(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _verified(folder: Path, manifest: Manifest, name: str) -> Path:
    path = folder / name
    if not path.is_file():
        raise ModelError(f"{path} is missing. {REPAIR}")
    if checksum(path) != manifest.checksums.get(name):
        raise ModelError(f"{path} is damaged: its checksum differs from the one in {MANIFEST}. {REPAIR}")
    return path


def _arrays(folder: Path, manifest: Manifest, name: str) -> dict[str, np.ndarray]:
    with np.load(_verified(folder, manifest, name), allow_pickle=False) as archive:
        return dict(archive)


@dataclass(frozen=True, eq=False)
class Model:
    folder: Path
    manifest: Manifest
    head: Head

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Model":
        """Raises ModelError if the folder is missing, damaged, or newer than this release."""
        manifest = read_manifest(Path(folder))
        try:
            head = Head.from_arrays(_arrays(Path(folder), manifest, HEAD))
        except (KeyError, InputError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ModelError(f"{Path(folder) / HEAD} cannot be used: {cause}. {REPAIR}") from None
        if len(head.weight) != len(manifest.classes):
            raise ModelError(
                f"{Path(folder) / MANIFEST} is damaged: it names {len(manifest.classes)} classes, and the head has "
                f"{len(head.weight)}. {REPAIR}"
            )
        return cls(Path(folder).absolute(), manifest, head)

    @cached_property
    def id(self) -> str:
        """A hash of all that decides the model's answers, so a copy has the same id wherever it lies."""
        tuning = {name: getattr(self.tuning, name) for name in ("max_supports", "temperatures", "calibrated")}
        cuts = [(found.threshold, found.least)] if (found := self.manifest.detector) else []
        return _hashed([self.classes, asdict(self.manifest.preprocessing), tuning, self.manifest.checksums, *cuts])

    @cached_property
    def featurizer_id(self) -> str:
        """A hash of what turns a picture into features. The lesser precisions only round the most exact graph."""
        manifest = self.manifest
        exact = [manifest.checksums[name] for name in manifest.variants[manifest.most_exact].files]
        found = manifest.detector.variants if manifest.detector else {}
        detector = [manifest.checksums[found[name].files[0]] for name in PRECISIONS if name in found][:1]
        steps = asdict(replace(manifest.preprocessing, oversample=1))  # which follows from int8's calibration
        return _hashed([steps, manifest.cells, list(manifest.fp32_checksums) or exact, *detector])

    def shares_featurizer(self, model_id: str, featurizer_id: str | None) -> bool:
        """Say whether another model's features are this one's too. Some results know only their model's id."""
        return featurizer_id == self.featurizer_id or model_id in (self.id, *self.manifest.ancestors)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.manifest.classes

    @property
    def roles(self) -> dict[str, str]:
        """By class name, for those classes that mean empty, person or vehicle."""
        return self.manifest.roles

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of the first look."""
        return self.manifest.preprocessing.size

    @property
    def looks(self) -> int:
        return 2 if self.manifest.cells else 1

    @cached_property
    def widths(self) -> dict[tuple[int, int], int]:
        """How many numbers each graph gives for a picture, by the picture's size."""
        return graph_widths(self.fit, self.head.weight.shape[1], self.manifest.cells)

    @cached_property
    def fit(self) -> Fit:
        return self.manifest.fit

    @cached_property
    def shortcut(self) -> Shortcut | None:
        return Shortcut(**self.arrays(SHORTCUT)) if SHORTCUT in self.manifest.checksums else None

    @property
    def tuning(self) -> Tuning:
        return self.manifest.tuning

    def graph(self, precision: str, look: int = 0) -> Path:
        """One look's ONNX file at one precision, once it and its side files have been checked."""
        for name in self.manifest.variants[precision].files:
            if name.startswith(graph_name(precision, look)):
                self.file(name)
        return self.folder / graph_name(precision, look)

    def file(self, name: str) -> Path:
        """One of the folder's files, once it has been checked."""
        return _verified(self.folder, self.manifest, name)

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """The checked content of one of the folder's `.npz` files."""
        return _arrays(self.folder, self.manifest, name)

    def verify(self) -> None:
        """Check every file, also those that this device never loads."""
        for name in self.manifest.checksums:
            _verified(self.folder, self.manifest, name)
