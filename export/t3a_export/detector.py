"""Puts a detector into a model folder: someone else's ONNX file, or ours at each precision."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from t3a.base.errors import FrameError, InputError
from t3a.media import prepare
from t3a.model import Preprocessing, Variant
from t3a.model.featurizer.detector import PROBE_ERROR, Detector
from t3a.model.featurizer.session import open_session
from t3a.model.manifest import Detecting
from t3a_export import graphs, half
from t3a_export.bench import Bench
from t3a_export.foreign.detector_file import THRESHOLD, read_detector_file
from t3a_export.int8 import to_int8

log = logging.getLogger(__name__)

OURS = "owlvit"
CALIBRATION, COMPARED = 12, 6  # pictures

Forms = dict[str, tuple[graphs.Graph, str | None]]  # by precision, the most exact first: a graph, and any objection


@dataclass(frozen=True)
class Given:
    about: Detecting  # without its variants
    forms: Callable[[Bench, Sequence[str]], Forms]


def read_detector(typed: str, threshold: float | None, *, ours: bool = False) -> Given:
    """Quick, so that a wrong one is refused before the long work. With `ours`, `typed` names OWL-ViT's weights."""
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"--detection-threshold is {threshold}; expected a number above 0, and at most 1.")
    unwritten = {"fp32": Variant(())}
    if not ours and typed.lower() != OURS:
        graph, size = read_detector_file(Path(typed))
        about = Detecting(Path(typed).name, size, True, threshold or THRESHOLD, threshold or THRESHOLD, unwritten)
        return Given(about, lambda bench, precisions: {"fp32": (graph, None)})
    from t3a_training.teachers import finder, hub

    name, threshold = typed if ours else finder.FINDER, threshold or finder.THRESHOLD
    hub.fetch(name)
    about = Detecting(name, finder.SIZE, False, threshold, min(finder.LEAST, threshold / 2), unwritten)
    return Given(about, partial(_our_forms, name))


def write_detector(given: Given, bench: Bench, precisions: Sequence[str]) -> Detecting:
    """Lesser precisions are held to the most exact one by their best scores on real pictures."""
    log.info("Exporting the detector %s.", given.about.name)
    probe, variants = Image.fromarray(bench.probes["pixels"][0]), {}
    images = [probe, *map(Image.fromarray, _pictures(bench, given.about.size)[-COMPARED:])]
    forms, exact = given.forms(bench, precisions), None
    for precision, (graph, rejected) in forms.items():
        files = graphs.save(graph, bench.draft / f"detector.{precision}.onnx")
        detector = Detector(open_session(bench.draft / files[0]), given.about)
        scores = np.array([detector.best_score(image) for image in (images if len(forms) > 1 else [probe])])
        exact = scores if exact is None else exact
        if not (error := float(np.abs(scores - exact).mean())) <= PROBE_ERROR:
            rejected = f"its scores differed by {error:.2f} at export"
            log.warning("The %s detector will not be used, because %s.", precision, rejected)
        variants[precision] = Variant(files, round(error, 4), rejected, {"probe_score": round(float(scores[0]), 4)})
    if "fp32" not in precisions and len(variants) > 1 and not any(one.rejected for one in variants.values()):
        for name in variants.pop("fp32").files:
            (bench.draft / name).unlink()
    return replace(given.about, variants=variants)


def _our_forms(name: str, bench: Bench, precisions: Sequence[str]) -> Forms:
    from t3a_export.checkpoint import trace
    from t3a_training.teachers import finder

    backbone = graphs.Graph.of(trace(finder.Finder(name).eval(), finder.SIZE))
    look = backbone, Preprocessing(finder.SIZE, finder.MEAN, finder.STD), 6 * finder.ROWS
    fp32, pixels = graphs.to_fp32(*look), _pictures(bench, finder.SIZE)[:CALIBRATION]
    forms: Forms = {"fp32": (fp32, None)}
    if "fp16" in precisions:
        forms["fp16"] = half.to_fp16(fp32), half.overflow_risk(half.largest_value(fp32, pixels[:2]))
    if "int8" in precisions:
        forms["int8"] = to_int8(*look, pixels, None, bench.progress).graph, None
    return forms


def _pictures(bench: Bench, size: tuple[int, int]) -> np.ndarray:
    """uint8 (n, height, width, 3): whole source pictures or, without any, those that the featurizer was compared on."""
    pixels = []
    for sample in bench.pictures.samples[: CALIBRATION + COMPARED]:
        with suppress(FrameError, OSError):
            pixels.append(prepare(sample.path, size).pixels)
    return np.stack(pixels or [prepare(one, size).pixels for one in bench.pictures.compared[: CALIBRATION + COMPARED]])
