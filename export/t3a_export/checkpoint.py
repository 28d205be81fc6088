"""Reads a run folder. This is the only part of export that imports torch."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import onnx
import torch

from t3a.errors import InputError
from t3a.featurizer.session import OUTPUT
from t3a.model import Preprocessing
from t3a_export.graphs import NORMALISED, OPSET
from t3a_export.network import Network
from t3a_training.run_folder import load_run


def read_run(folder: Path) -> Network:
    run = load_run(folder)
    mean, std = (torch.tensor(values).view(1, 3, 1, 1) for values in (run.mean, run.std))

    @torch.inference_mode()
    def reference(pixels: np.ndarray) -> np.ndarray:
        return run.featurizer((torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - mean) / std).numpy()

    return Network(
        classes=run.classes,
        weight=run.weight,
        bias=run.bias,
        preprocessing=Preprocessing(run.size, run.mean, run.std),
        reference=reference,
        trace=lambda: trace(run.featurizer, run.size),
        samples=run.sources.samples,
        held_out=run.sources.held_out,
        provenance={
            "backbone": run.backbone.name,
            "training": run.config.model_dump(),
            "torch": str(torch.__version__),
        },
    )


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
            f"PyTorch cannot export {type(featurizer).__name__} to ONNX: {cause}. Train with another --backbone."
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
