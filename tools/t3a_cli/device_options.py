"""The options of every command that runs a model's featurizer. Each defaults to `auto`."""

from enum import Enum
from typing import Annotated

import typer


class Device(str, Enum):
    auto = "auto"
    cuda = "cuda"
    cpu = "cpu"


class Precision(str, Enum):
    auto = "auto"
    fp32 = "fp32"
    fp16 = "fp16"
    int8 = "int8"


CameraPattern = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="One camera for everything, or a pattern such as '{site}/*/{camera}'."),
]
DeviceOption = Annotated[Device, typer.Option(help="auto takes CUDA where it works, and says what it chose.")]
PrecisionOption = Annotated[
    Precision,
    typer.Option(
        help="auto takes fp16 on CUDA and int8 on a CPU, unless that lost accuracy at export. A new results folder "
        "takes fp32 where that is faster, and keeps its precision."
    ),
]
