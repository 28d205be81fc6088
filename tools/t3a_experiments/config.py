"""The TOML file that `t3a sweep` takes. docs/research.md describes each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from t3a.base.errors import InputError
from t3a.base.names import unknown
from t3a.base.toml_config import Table, read_toml
from t3a_training.config import Options

SHIPPED = Path(__file__).with_name("configs")
SWEPT = ("backbone", "algorithm", "target", "seed", "settings")  # the options that other keys decide

Engine = Literal["pytorch", "runtime"]
Stream = Literal["paper", "single", "capture"]
Part = Literal["head", "body", "all"]
Value = bool | int | float | str


class Sweep(Table):
    datasets: list[str] = Field(min_length=1)  # the paper's, by name; or any DATA, by its path from this file
    targets: list[str] | None = Field(default=None, min_length=1)
    algorithms: list[str] = Field(default=["erm"], min_length=1)
    backbones: list[str] = Field(default=["resnet18"], min_length=1)
    seeds: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(default=[0], min_length=1)
    trials: int = Field(default=1, ge=1, le=1000)  # the first has the defaults, and the rest are drawn at random
    training: dict[str, Any] = Field(default={})  # the options of `t3a train`
    settings: dict[str, dict[str, float]] = Field(default={})  # by algorithm

    methods: list[str] = Field(default=["t3a", "guarded"])
    adapt: list[str] | None = None  # the algorithms whose models get those methods
    grids: dict[str, dict[str, Annotated[list[Value], Field(min_length=1)]]] = Field(default={})  # by method
    oracle: bool = False
    engines: list[Engine] = Field(default=["pytorch"], min_length=1)
    precision: Literal["auto", "fp32", "fp16", "int8"] = "auto"  # of the runtime
    streams: list[Stream] = Field(default=["paper"], min_length=1)
    frames: int | None = Field(default=None, ge=1)  # the most of any stream
    fine_tune: dict[Part, Annotated[int, Field(ge=1)]] = Field(default={})  # steps, for Figure 1c

    @field_validator(
        "datasets",
        "targets",
        "algorithms",
        "backbones",
        "seeds",
        "methods",
        "adapt",
        "engines",
        "streams",
        mode="before",
    )
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    @field_validator("grids", mode="before")
    @classmethod
    def _lists(cls, grids: Any) -> Any:
        if not (isinstance(grids, dict) and all(isinstance(grid, dict) for grid in grids.values())):
            raise ValueError("expected a table for each method, such as [grids.tent-c]")
        return {name: {key: cls._one_or_more(values) for key, values in grid.items()} for name, grid in grids.items()}

    @field_validator("training")
    @classmethod
    def _options(cls, typed: dict[str, Any]) -> dict[str, Any]:
        options = {key.replace("-", "_"): value for key, value in typed.items()}
        allowed = [name for name in Options.model_fields if name not in SWEPT]
        for key in options.keys() - allowed:
            raise ValueError(unknown("key", key, allowed))
        try:
            Options(**options)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"{fault['loc'][0]} is {fault['input']!r}: {fault['msg'].lower()}") from None
        return options


def find_config(path: Path) -> Path:
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}
    if path.is_file():
        return path
    if path.as_posix() not in shipped:
        raise InputError(f"{path} is not a file, and not one of the configs that ship: {', '.join(shipped)}")
    return shipped[path.as_posix()]


def read_sweep(path: Path) -> Sweep:
    return read_toml(path, Sweep)
