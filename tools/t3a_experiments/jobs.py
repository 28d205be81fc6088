"""What a sweep is made of: folds, the jobs on them, and the record that each finished job leaves."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from t3a.base.atomic import replacing
from t3a.base.errors import InputError
from t3a_training.config import Options

VERSION = 1  # of records, and of the features beside them


def stamped(name: str, content: object) -> str:
    """A file name that people can read, and that changes with `content`."""
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]
    return f"{_safe(name)}-{digest}"


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip(".")[:80] or "_"


@dataclass(frozen=True, eq=False)
class Fold:
    """One model to train, and the domain that it leaves out."""

    dataset: str
    data: Path
    trial: int
    options: Options
    out: Path

    @cached_property
    def folder(self) -> Path:
        """Configs that ask for the same model share it, and a changed recipe gets a new one."""
        options = self.options
        name = f"{options.algorithm}-{options.backbone}-seed{options.seed}-trial{self.trial}"
        content = [self.dataset, options.model_dump(exclude_defaults=True)]
        return self.out / "runs" / _safe(self.dataset) / _safe(str(options.target)) / stamped(name, content)

    @property
    def run(self) -> Path:
        return self.folder / "run"

    def model(self, precision: str) -> Path:
        return self.folder / f"model-{precision}"


@dataclass(frozen=True)
class Adaptation:
    method: str
    engine: str = "pytorch"
    stream: str = "paper"
    oracle: bool = False  # the setting is chosen with the target's labels
    frames: int | None = None
    grid: dict[str, list[Any]] = field(default_factory=dict)
    precision: str | None = None  # of the runtime
    code: str | None = None  # the checksum of a researcher's own module, so that an edit runs it again


@dataclass(frozen=True)
class Transfer:
    part: str
    steps: int
    frames: int | None


@dataclass(frozen=True, eq=False)
class Job:
    kind: str  # train, features, export, adapt or fine-tune
    fold: Fold
    name: str
    needs: "Job | None" = None
    task: Adaptation | Transfer | str | None = None  # for an export, its precision
    title: str = ""  # of the method
    home: Path | None = None  # the config's folder, where a researcher's module may lie

    def __str__(self) -> str:
        return f"{self.fold.folder.relative_to(self.fold.out / 'runs').as_posix()}/{self.name}"

    @cached_property
    def path(self) -> Path:
        return self.fold.folder / "records" / f"{self.name}.json"

    @property
    def finished(self) -> bool:
        return self.path.exists()

    def read(self) -> dict[str, Any]:
        try:
            record = json.loads(self.path.read_bytes())
            if record["version"] <= VERSION:
                return record["result"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.path} is damaged; delete it, and the sweep runs that job again") from None
        raise InputError(
            f"{self.path} has format version {record['version']}; this release reads {VERSION}. Upgrade t3a"
        )

    def write(self, result: dict[str, Any]) -> None:
        self._write(self.path, {"result": result})
        self.path.with_suffix(".failed.json").unlink(missing_ok=True)

    def write_failure(self, error: str, traceback: str) -> None:
        self._write(self.path.with_suffix(".failed.json"), {"error": error, "traceback": traceback})

    def _write(self, path: Path, outcome: dict[str, Any]) -> None:
        fold = self.fold
        task = asdict(self.task) if isinstance(self.task, Adaptation | Transfer) else self.task
        about = {"job": self.kind, "dataset": fold.dataset, "trial": fold.trial, "options": fold.options.model_dump()}
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(json.dumps({"version": VERSION, **about, "task": task, **outcome}, indent=1) + "\n")
