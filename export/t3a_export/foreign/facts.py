"""What a user tells of a model where its file is silent. Nothing here is ever guessed."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from t3a.base.errors import InputError
from t3a.model import Preprocessing

PREPROCESSING = ("size", "mean", "std", "resize", "interpolation", "crop_fraction")
LARGEST_SIDE = 4096
_NEEDED = {
    "size": "--size, such as 224",
    "mean": "--mean, such as 0.485,0.456,0.406 (of pixels scaled to 0..1)",
    "std": "--std, such as 0.229,0.224,0.225",
    "resize": "--resize stretch (to the size) or cover (scale the shorter side, then crop the centre)",
}


@dataclass(frozen=True)
class Facts:
    """The options of `t3a export` that describe its SOURCE. None leaves a fact to the file."""

    classes: str | None = None  # names with commas between, or a file or folder that holds them
    architecture: str | None = None
    size: tuple[int, int] | None = None
    mean: tuple[float, ...] | None = None  # red, green, blue, of pixels scaled to 0..1
    std: tuple[float, ...] | None = None
    resize: str | None = None
    interpolation: str | None = None
    crop_fraction: float | None = None
    bgr: bool | None = None
    layout: str | None = None
    output: str | None = None

    def only(self, kind: str, *names: str) -> None:
        """Refuse the options that mean nothing for this kind of SOURCE."""
        for name, value in asdict(self).items():
            if value is not None and name not in names:
                raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}; leave it out.")

    def preprocessing(self, known: Mapping[str, Any]) -> Preprocessing:
        """The options, over what the file says."""
        steps = dict(known) | {name: value for name in PREPROCESSING if (value := getattr(self, name)) is not None}
        if missing := [hint for name, hint in _NEEDED.items() if name not in steps]:
            raise InputError(f"The model does not say how its pictures are prepared. Give {'; and '.join(missing)}.")
        if max(steps["size"]) > LARGEST_SIDE:
            raise InputError(f"The model's size is {steps['size']}; expected sides of {LARGEST_SIDE:,} at most.")
        if not (all(0 <= value <= 1 for value in steps["mean"]) and all(0 < value <= 1 for value in steps["std"])):
            raise InputError(
                f"The mean is {steps['mean']} and the deviation {steps['std']}; expected values for pixels scaled to "
                "0..1. Write 123.675 as 123.675/255. For a model that takes 0..255, give --mean 0 --std 1/255."
            )
        try:
            preprocessing = Preprocessing(**steps)
            _ = preprocessing.fit
        except ValueError as error:
            raise InputError(f"The model's preprocessing cannot be used: {error}.") from None
        return preprocessing
