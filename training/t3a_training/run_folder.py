"""The run folder: what `t3a train` writes, resumes from and hands to `t3a export`. See docs/training.md."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from t3a.base.atomic import replacing
from t3a.base.errors import InputError
from t3a.data.labelled import Sample
from t3a.media.box import Box
from t3a_training.algorithms import ALGORITHMS
from t3a_training.backbones import Backbone, Network, blank_featurizer
from t3a_training.config import Config, Options
from t3a_training.left_out import Turns
from t3a_training.scores import Score
from t3a_training.sources import Sources

log = logging.getLogger(__name__)

VERSION = 3
RECORD, SPLIT, METRICS = "run.json", "split.jsonl", "metrics.jsonl"
BEST, LAST, RESUME = "best.safetensors", "last.safetensors", "resume.safetensors"
LEFT_OUT = "left_out.safetensors"
FEATURES = "features"  # a folder, while a frozen backbone's features are computed


class Record(BaseModel):
    """run.json, which changes only if a second look is dropped. Its version stands for the whole folder."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = VERSION
    options: Options
    config: Config
    backbone: Backbone
    classes: tuple[str, ...]
    data: str  # the fingerprint of the source images
    unreadable: tuple[int, ...]  # positions among them
    packages: dict[str, str]

    def network(self, featurizer: nn.Module | None = None) -> Network:
        """The run's network, untrained. Without a featurizer it is blank, for stored weights to be loaded into."""
        featurizer = self.backbone.around(blank_featurizer(self.backbone) if featurizer is None else featurizer)
        return ALGORITHMS[self.config.algorithm].network_type(featurizer, self.backbone.features, len(self.classes))


@dataclass(frozen=True)
class Run:
    """A run's best weights, on the CPU, with the images that it learned from."""

    config: Config
    backbone: Backbone
    classes: tuple[str, ...]
    network: Network  # in evaluation mode
    sources: Sources
    score: Score

    @property
    def featurizer(self) -> nn.Module:
        """Normalised float (n, 3, height, width) -> (n, features), or with two looks see `t3a.model.looking`."""
        return self.network.featurizer

    @property
    def weight(self) -> np.ndarray:
        """float32 (classes, features)"""
        return self.network.classifier.weight.cpu().numpy()

    @property
    def bias(self) -> np.ndarray:
        return self.network.classifier.bias.cpu().numpy()

    @property
    def size(self) -> tuple[int, int]:
        return self.backbone.size

    @property
    def mean(self) -> tuple[float, float, float]:
        return self.backbone.mean

    @property
    def std(self) -> tuple[float, float, float]:
        return self.backbone.std

    @property
    def train_samples(self) -> list[Sample]:
        return self.sources.training

    @property
    def validation_samples(self) -> list[Sample]:
        return self.sources.validation


def load_run(folder: Path | str) -> Run:
    """Read a run folder. No weights are downloaded, and the images need not be there."""
    folder = Path(folder)
    record = read_record(folder)
    if record is None:
        raise InputError(f"{folder} has no {RECORD}; expected a folder that `t3a train --out` wrote")
    if not (folder / BEST).exists():
        raise InputError(f"{folder} has no {BEST} yet; repeat its `t3a train` command to finish the run")
    score = read_score(folder / BEST)
    if not (folder / LAST).exists():
        log.warning("the run in %s is unfinished; using its best weights so far, from step %d", folder, score.step)
    network = record.network()
    load_weights(network, read_tensors(folder / BEST)[0], folder / BEST)
    network.eval().requires_grad_(False)
    return Run(record.config, record.backbone, record.classes, network, read_split(folder), score)


def read_record(folder: Path) -> Record | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] <= VERSION and fields["config"]["algorithm"] in ALGORITHMS:
            return Record.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(path) from error
    if fields["version"] <= VERSION:
        raise InputError(f"{folder} was trained with {fields['config']['algorithm']!r}, which this release lacks")
    raise InputError(
        f"{folder} is a run folder of format version {fields['version']}; this release reads up to {VERSION}. "
        "Upgrade t3a"
    )


def write_record(folder: Path, record: Record) -> None:
    _write(folder / RECORD, (record.model_dump_json(indent=2) + "\n").encode())


def write_metrics(folder: Path, history: Sequence[Score]) -> None:
    _write(folder / METRICS, "".join(score.model_dump_json() + "\n" for score in history).encode())


def write_split(folder: Path, sources: Sources) -> None:
    rows = (asdict(sample) | {"validation": out} for sample, out in zip(sources.samples, sources.held_out, strict=True))
    _write(folder / SPLIT, "".join(json.dumps(row, default=str) + "\n" for row in rows).encode())


def read_split(folder: Path) -> Sources:
    try:
        rows = [json.loads(line) for line in (folder / SPLIT).read_bytes().splitlines()]
        times = (row["time"] and datetime.fromisoformat(row["time"]) for row in rows)
        all_boxes = (tuple(Box(*box) for box in row.get("boxes", ())) for row in rows)
        samples = tuple(
            Sample(Path(row["path"]), row["label"], row["domain"], time, row["sequence"], row["position"], boxes)
            for row, time, boxes in zip(rows, times, all_boxes, strict=True)
        )
        return Sources(samples, tuple(row["validation"] for row in rows))
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder / SPLIT, "repeat the run's `t3a train` command, which writes it again") from error


def write_left_out(
    folder: Path, features: torch.Tensor, turns: Turns, heads: Sequence[tuple[torch.Tensor, torch.Tensor]]
) -> None:
    """Each source image's features and turn, and the head that each turn fitted without its images."""
    weights, biases = map(torch.stack, zip(*heads, strict=True))
    tensors = {"features": features, "of": torch.tensor(turns.of), "weights": weights, "biases": biases}
    write_tensors(folder / LEFT_OUT, tensors)


def read_left_out(folder: Path) -> dict[str, np.ndarray] | None:
    if not (folder / LEFT_OUT).exists():
        return None
    return {name: tensor.numpy() for name, tensor in read_tensors(folder / LEFT_OUT)[0].items()}


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], notes: str = "") -> None:
    # Copies, because safetensors takes neither channels-last tensors nor two names for one.
    plain = {name: one.detach().cpu().clone(memory_format=torch.contiguous_format) for name, one in tensors.items()}
    _write(path, save(plain, {"notes": notes}))


def read_tensors(path: Path, *, notes_only: bool = False) -> tuple[dict[str, torch.Tensor], str]:
    try:
        with safe_open(path, "pt") as file:
            names = [] if notes_only else file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, file.metadata()["notes"]
    except (SafetensorError, KeyError, TypeError) as error:
        raise _damaged(path) from error


def write_weights(path: Path, network: nn.Module, score: Score) -> None:
    write_tensors(path, network.state_dict(), score.model_dump_json())


def read_score(path: Path) -> Score:
    """The validation score that is stored with the best or the last weights."""
    return Score.model_validate_json(read_tensors(path, notes_only=True)[1])


def load_weights(module: nn.Module, tensors: Mapping[str, torch.Tensor], path: Path) -> None:
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(
            f"the weights in {path} do not fit the network that {RECORD} describes; "
            "restore the folder, or install the version of timm that is named there"
        ) from error


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def _damaged(path: Path, fix: str = "restore it from a copy, or train again with another --out") -> InputError:
    return InputError(f"{path} is damaged, or is not from `t3a train`; {fix}")
