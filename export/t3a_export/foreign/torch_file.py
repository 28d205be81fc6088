"""Reads weights that torch or safetensors saved, without running any code that the file names."""

import argparse
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from t3a.base.errors import InputError
from t3a.base.names import listing

_SCALAR = np.float64(0).__reduce__()[0]
# Plain data that training scripts save beside their weights. A random search leaves NumPy's numbers there.
HARMLESS: list[Any] = [
    argparse.Namespace,
    np.dtype,
    *(type(np.dtype(code)) for code in "?ilqfdU"),
    *((_SCALAR, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
]


def load_torch_file(path: Path) -> dict[str, Any]:
    try:
        with torch.serialization.safe_globals(HARMLESS):
            safe = path.suffix.lower() == ".safetensors"
            content = load_file(path) if safe else torch.load(path, "cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # a damaged archive fails in many ways
        if isinstance(error, pickle.UnpicklingError) and (code := re.search(r"GLOBAL (\S+)", str(error))):
            raise InputError(
                f"{path} names pickled code ({code[1]}), which t3a does not run. Where the model came from, save its "
                "state_dict() alone."
            ) from None
        raise InputError(
            f"{path} is damaged, or is not a model; expected an .onnx file, a DomainBed checkpoint, or timm's weights."
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path} holds a {type(content).__name__}; expected a dict of weights.")
    return content


def under(weights: Mapping[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def load_exactly(module: nn.Module, weights: Mapping[str, torch.Tensor], what: str) -> None:
    """Every weight of the one must be a weight of the other, or the model would be another than the user's."""
    own = module.state_dict()
    faults = {
        "missing": [name for name in own if name not in weights and not name.endswith("num_batches_tracked")],
        "left over": [name for name in weights if name not in own],
        "of another shape": [name for name in own if name in weights and weights[name].shape != own[name].shape],
    }
    if found := [f"{fault}: {listing(names, len(names), 3)}" for fault, names in faults.items() if names]:
        raise InputError(f"The weights do not fit {what}. These are {'; '.join(found)}.")
    module.load_state_dict(weights, strict=False)
