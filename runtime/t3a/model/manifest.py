"""What `manifest.json` holds. Plain dataclasses, because importing pydantic would add a fifth to start-up."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from t3a.adjusters import Tuning
from t3a.base.errors import ModelError
from t3a.base.names import PERSON_NAMES, bare
from t3a.media.fit import INTERPOLATIONS, RESIZES, Fit

FORMAT = "t3a-model"
FORMAT_VERSION = 3
PRECISIONS = ("fp32", "fp16", "int8")
USUAL_NAMES = {
    "empty": ("empty", "blank", "nothing", "none", "background", "ghost", "misfire", "false trigger", "no animal"),
    "person": PERSON_NAMES,
    "vehicle": ("vehicle", "vehicles", "car", "truck", "motorcycle", "motorbike", "atv"),
}
ROLES = tuple(USUAL_NAMES)

MANIFEST = "manifest.json"
HEAD = "head.npz"
PROBES = "probes.npz"
SOURCE = "source.npz"
LEARNED = "learned.npz"
SHORTCUT = "shortcut.npz"

REPAIR = "Copy the whole model folder again, or export it again with `t3a export`."


def usual_role(label: str) -> str | None:
    return next((role for role, usual in USUAL_NAMES.items() if bare(label) in map(bare, usual)), None)


def graph_name(precision: str, look: int = 0) -> str:
    return f"{'second_look' if look else 'featurizer'}.{precision}.onnx"


@dataclass(frozen=True)
class Preprocessing:
    """How a picture becomes the graph's input. `mean` and `std` are a record: the graph applies them itself."""

    size: tuple[int, int]  # height, width
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resize: str = "stretch"
    interpolation: str = "bilinear"
    crop_fraction: float = 1.0
    oversample: int = 1

    @property
    def fit(self) -> Fit:
        return Fit(self.size, self.resize, self.interpolation, self.crop_fraction, self.oversample)


@dataclass(frozen=True)
class Variant:
    """The featurizer at one precision."""

    files: tuple[str, ...]  # each graph, and after it any side files that hold its weights
    probe_error: float = 0.0  # relative error on the probe pictures, on the machine that exported it
    rejected: str | None = None  # why `auto` never picks it
    parity: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Detecting:
    """The detector that a model carries."""

    name: str
    size: tuple[int, int]  # height, width
    letterbox: bool  # else a picture is stretched
    threshold: float  # the score from which a box counts
    least: float  # if lower, the detector is doubtful: the head checks its boxes, and its best one from this score
    variants: dict[str, Variant]

    def __post_init__(self) -> None:
        if not (Fit(self.size) and 0 <= self.least <= self.threshold <= 1 and self.variants.keys() & PRECISIONS):
            raise ValueError("its detector lacks a graph, or thresholds from 0 to 1")


@dataclass(frozen=True)
class Manifest:
    classes: tuple[str, ...]
    roles: dict[str, str]
    preprocessing: Preprocessing
    tuning: Tuning
    variants: dict[str, Variant]
    provenance: dict[str, Any] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256, by file name
    cells: int = 0  # for which the graph says where to look again; 0 in a model of one look
    second_size: tuple[int, int] | None = None  # of a second look that has a graph of its own
    detail: int = 0  # see `Fit`
    ancestors: tuple[str, ...] = ()  # the ids of the models that `t3a learn` made this one from, the oldest first
    fp32_checksums: tuple[str, ...] = ()  # where export left that graph out: they still say which network this is
    multiply_adds: int = 0  # at least, in the first look
    detector: Detecting | None = None

    @property
    def graph_files(self) -> list[str]:
        variants = *self.variants.values(), *(self.detector.variants.values() if self.detector else ())
        return [name for variant in variants for name in variant.files]

    @property
    def fit(self) -> Fit:
        return replace(self.preprocessing.fit, part_size=self.second_size, detail=self.detail)

    @property
    def most_exact(self) -> str:
        return next((name for name in PRECISIONS if name in self.variants), min(self.variants))

    def to_json(self) -> str:
        content = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(self)}
        return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise ModelError(f"{folder} is not a model folder: {cause}. Make one with `t3a export RUN --out MODEL`.")
    try:
        return _parse(json.loads(path.read_bytes()), path)
    except ModelError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ModelError(f"{path} is damaged: {cause}. {REPAIR}") from None


def _parse(content: Any, path: Path) -> Manifest:
    if content.get("format") != FORMAT:
        raise ModelError(f"{path} does not describe a t3a model. Make one with `t3a export RUN --out MODEL`.")
    if content["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"{path} has format version {content['format_version']}, which is newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade t3a."
        )
    steps, found = content["preprocessing"], content.get("detector")
    if steps["resize"] not in RESIZES or steps["interpolation"] not in INTERPOLATIONS:
        raise ModelError(
            f"{path} asks for {steps['resize']!r} resizing with {steps['interpolation']!r} interpolation, which this "
            "release does not know. Upgrade t3a."
        )
    manifest = Manifest(
        classes=tuple(content["classes"]),
        roles=dict(content["roles"]),
        preprocessing=Preprocessing(**steps | {name: tuple(steps[name]) for name in ("size", "mean", "std")}),
        tuning=Tuning(**content["tuning"]),
        variants=_variants(content),
        provenance=dict(content["provenance"]),
        checksums=dict(content["checksums"]),
        cells=content.get("cells", 0),
        second_size=content.get("second_size") and tuple(content["second_size"]),
        detail=int(content.get("detail", 0)),
        ancestors=tuple(content.get("ancestors", ())),
        fp32_checksums=tuple(content.get("fp32_checksums", ())),
        multiply_adds=int(content.get("multiply_adds", 0)),
        detector=found and Detecting(**found | {"size": tuple(found["size"]), "variants": _variants(found)}),
    )
    _check(manifest)
    return manifest


def _variants(content: Any) -> dict[str, Variant]:
    return {
        name: Variant(tuple(entry["files"]), float(entry["probe_error"]), entry["rejected"], dict(entry["parity"]))
        for name, entry in content["variants"].items()
    }


def _check(manifest: Manifest) -> None:
    classes, tuning = manifest.classes, manifest.tuning
    if not all(isinstance(name, str) for name in classes) or len(set(classes)) != len(classes):
        raise ValueError("its classes are not distinct names")
    for name, role in manifest.roles.items():
        if name not in classes or role not in ROLES:
            raise ValueError(f"it gives {name!r} the role {role!r}; expected a class, and one of {', '.join(ROLES)}")
    _ = manifest.fit  # which checks itself
    if tuning.max_supports is not None and not (isinstance(tuning.max_supports, int) and tuning.max_supports > 0):
        raise ValueError(f"its max_supports is {tuning.max_supports!r}; expected a positive whole number or null")
    if not all(0 < value < float("inf") for value in tuning.temperatures.values()):
        raise ValueError(f"its temperatures are {tuning.temperatures}; expected positive numbers")
    if tuning.max_distance is not None and not tuning.max_distance >= 0:
        raise ValueError(f"its max_distance is {tuning.max_distance!r}; expected a number from 0, or null")
    if not (isinstance(manifest.cells, int) and manifest.cells >= 0):
        raise ValueError(f"its cells is {manifest.cells!r}; expected a whole number from 0")
    for name in ("blank_thresholds", "min_confidences"):
        if not all(0 <= value <= 1 for value in getattr(tuning, name).values()):
            raise ValueError(f"its {name} are {getattr(tuning, name)}; expected probabilities")
    if not manifest.variants or not all(variant.files for variant in manifest.variants.values()):
        raise ValueError("it names no featurizer")
    for name in (HEAD, PROBES, *manifest.graph_files, *manifest.checksums):
        if name not in manifest.checksums or Path(name).name != name:
            raise ValueError(f"{name!r} is not a file in the folder with a checksum")
