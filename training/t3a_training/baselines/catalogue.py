"""Test-time methods by the names that a sweep's config takes."""

import inspect
import sys
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import torch

from t3a.adjusters.tuning import SUPPORT_CHOICES
from t3a.base.errors import InputError
from t3a.base.names import match, unknown
from t3a_training.baselines.method import Method, Source
from t3a_training.baselines.pseudo_label import PL, PLC
from t3a_training.baselines.shot import SHOT, SHOTIM, SHOTWindow
from t3a_training.baselines.tent import BNNorm, TentBN, TentC, TentFull, TentNorm
from t3a_training.reference import ReferenceT3A


class Plain(Method):
    title = "none"
    head_only = True

    def step(self, batch: torch.Tensor) -> torch.Tensor:
        return self.source.classifier(batch)


class T3A(Method):
    grid: ClassVar = {"supports": tuple(count or "all" for count in SUPPORT_CHOICES)}
    head_only = True

    def __init__(self, source: Source, *, supports: int | str) -> None:
        super().__init__(source)
        head = source.classifier
        self.reference = ReferenceT3A(head.weight, head.bias, None if supports == "all" else int(supports))

    def step(self, batch: torch.Tensor) -> torch.Tensor:
        return self.reference.step(batch)


# In the order of the paper's Table 3.
METHODS: dict[str, type[Method]] = {
    "none": Plain,
    "shot-im": SHOTIM,
    "shot": SHOT,
    "pl": PL,
    "pl-c": PLC,
    "tent-full": TentFull,
    "bn-norm": BNNorm,
    "tent-c": TentC,
    "tent-bn": TentBN,
    "t3a": T3A,
    # Not in the paper: for frames that come one at a time.
    "tent-norm": TentNorm,
    "shot-window": SHOTWindow,
}
GUARDED = "guarded"  # the runtime's own adjuster, in NumPy, whichever engine made the features


def method_name(typed: str) -> str:
    name = typed if ":" in typed else match(typed, [*METHODS, GUARDED])
    if name is None:
        raise InputError(f"{unknown('method', typed, [*METHODS, GUARDED])} Name your own as module:Class.")
    return name


def load_method(name: str, folder: Path) -> type[Method]:
    """A built-in method, or `module:Class`, whose module is installed or lies in `folder`."""
    if name in METHODS:
        return METHODS[name]
    module, _, title = name.partition(":")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        found = getattr(import_module(module), title)
    except Exception as error:  # somebody else's module can raise anything
        raise InputError(
            f"the method {name!r} cannot be loaded: {type(error).__name__}: {error}. "
            f"Expected a class in a module that is installed, or that lies in {folder}"
        ) from error
    if not (isinstance(found, type) and issubclass(found, Method)) or inspect.isabstract(found):
        raise InputError(f"the method {name!r} is not a subclass of t3a_training.baselines.Method with a `step`")
    return found
