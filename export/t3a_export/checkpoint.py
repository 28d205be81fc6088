"""PyTorch networks: those of run folders, and the way from any of them to ONNX."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from t3a.base.errors import InputError
from t3a.model import Preprocessing
from t3a.model.featurizer.session import OUTPUT
from t3a_export.graphs import NORMALISED, OPSET
from t3a_export.network import Network, OnArrays, Turns
from t3a_training.algorithms import ALGORITHMS
from t3a_training.run_folder import load_run, read_left_out, read_record


def read_run(folder: Path) -> Network:
    if record := read_record(folder):
        refuse_batch_dependent(record.config.algorithm)
    run = load_run(folder)
    head, provenance = run.network.classifier, {"backbone": run.backbone.name, "training": run.config.model_dump()}
    preprocessing = Preprocessing(run.size, run.mean, run.std)
    network = torch_network(run.featurizer, head.weight, head.bias, run.classes, preprocessing, provenance)
    stored, cells = read_left_out(folder), run.backbone.locator.cells if run.backbone.locator else 0
    turns = Turns(**stored, head_saw_all=run.config.trains_on_all) if stored else None
    network = replace(network, cells=cells, second_size=run.backbone.second_size)
    return replace(network, samples=run.sources.samples, held_out=run.sources.held_out, turns=turns)


def refuse_batch_dependent(algorithm: str) -> None:
    if (known := ALGORITHMS.get(algorithm.lower())) and known.network_type.batch_dependent:
        raise InputError(
            f"{known.__name__} cannot be exported: its prediction for an image depends on the others in its batch, and "
            "a camera's answers must not. Train with another algorithm."
        )


def torch_network(
    featurizer: torch.nn.Module,
    weight: torch.Tensor,
    bias: torch.Tensor,
    classes: tuple[str, ...],
    preprocessing: Preprocessing,
    provenance: dict[str, Any],
) -> Network:
    featurizer.eval().requires_grad_(False)
    return Network(
        classes=classes,
        weight=weight.detach().numpy(),
        bias=bias.detach().numpy(),
        preprocessing=preprocessing,
        reference=on_pixels(featurizer, preprocessing),
        trace=lambda size: trace(featurizer, size),
        provenance=provenance | {"torch": str(torch.__version__)},
    )


def on_pixels(module: torch.nn.Module, preprocessing: Preprocessing) -> OnArrays:
    mean, std = (torch.tensor(values).view(1, 3, 1, 1) for values in (preprocessing.mean, preprocessing.std))

    @torch.inference_mode()
    def run(pixels: np.ndarray) -> np.ndarray:
        try:
            return module((torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - mean) / std).numpy()
        except (RuntimeError, AssertionError, AttributeError) as error:
            raise InputError(f"The network does not run on pictures of {preprocessing.size}: {error}") from error

    return run


def trace(featurizer: torch.nn.Module, size: tuple[int, int]) -> onnx.ModelProto:
    """Export a module in evaluation mode, with a batch of any size."""
    from onnxscript import optimizer

    example = torch.zeros(2, 3, *size)  # a batch of one would be taken for a constant
    try:
        with _quietly():
            program = torch.onnx.export(
                featurizer,
                (example,),
                input_names=[NORMALISED],
                output_names=[OUTPUT],
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                opset_version=OPSET,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
            assert program is not None
            # Without the limits, weights that a network transposes or standardises as it runs become constants too,
            # and can be quantised.
            optimizer.optimize_ir(program.model, input_size_limit=sys.maxsize, output_size_limit=sys.maxsize)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(
            f"PyTorch cannot export {type(featurizer).__name__} to ONNX: {cause}. Use another backbone."
        ) from error
    return program.model_proto


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own deprecations, and of operators that no backbone uses."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir"))}
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.simplefilter("ignore")
            yield
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)
