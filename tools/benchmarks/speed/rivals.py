"""One rival over a folder of photos: python -m benchmarks.speed.rivals NAME HOME PHOTOS [FEATURES.npy]

Each has the network, head and looks of HOME/model, and imports only what it needs, since its whole life is timed.
None adapts or stores.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from t3a.base.cores import ordered_map, usable_cores
from t3a.media import Fit, Picture, prepare
from t3a.media.decode import decode
from t3a.model import Model
from t3a.model.looking import look

THREADS = usable_cores() + 1  # as `t3a run` has


class Rival(NamedTuple):
    graph: Callable[[np.ndarray], np.ndarray]  # uint8 (1, height, width, 3) to float32 (1, outputs)
    read: Callable[[Path], Picture]
    threads: int


def in_full(path: Path, fit: Fit) -> Picture:
    """Decode all the pixels once, as training does and as most programs do."""
    decoded = decode(path.read_bytes())
    return Picture(fit(decoded.image), decoded.width, decoded.height, fit, decoded, lambda *_, **__: decoded)


def normaliser(model: Model) -> Callable[[np.ndarray], np.ndarray]:
    steps = model.manifest.preprocessing
    mean, std = (255 * np.array(values, np.float32)[:, None, None] for values in (steps.mean, steps.std))
    return lambda pixels: (np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) - mean) / std


def eager(home: Path, model: Model) -> Rival:
    import torch

    torch.set_num_threads(1)
    network, normalise = torch.load(home / "featurizer.pt", weights_only=False), normaliser(model)

    @torch.no_grad()
    def graph(pixels: np.ndarray) -> np.ndarray:
        return network(torch.from_numpy(normalise(pixels))).numpy()

    return Rival(graph, partial(in_full, fit=model.fit), THREADS)


def tutorial(home: Path, model: Model) -> Rival:
    """onnxruntime with its default settings, one photo after another."""
    from t3a.model.featurizer.installation import CPU, import_onnxruntime

    start, normalise = partial(import_onnxruntime().InferenceSession, providers=[CPU]), normaliser(model)
    sessions = {size: start(home / f"plain-{at}.onnx") for at, size in enumerate(model.widths)}

    def graph(pixels: np.ndarray) -> np.ndarray:
        return sessions[pixels.shape[1], pixels.shape[2]].run(None, {"normalised": normalise(pixels)})[0]

    return Rival(graph, partial(in_full, fit=model.fit), 1)


def import_openvino() -> ModuleType:
    # OpenVINO and NNCF report their use on import. Without this package they use their own silent stand-ins.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def openvino(home: Path, model: Model, form: str) -> Rival:
    """With a stream for each core, its model cache, and our decoder. The form `ours` is our own int8 graph."""
    options = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": str(usable_cores()), "CACHE_DIR": f"{home}/openvino"}
    options |= {"INFERENCE_PRECISION_HINT": "f32"} if form == "fp32" else {}
    core, own = import_openvino().Core(), threading.local()
    graphs = (home / f"{form}-{at}.xml" for at in range(len(model.widths)))
    compiled = {size: core.compile_model(one, "CPU", options) for size, one in zip(model.widths, graphs, strict=True)}

    def graph(pixels: np.ndarray) -> np.ndarray:
        if not hasattr(own, "requests"):
            own.requests = {size: one.create_infer_request() for size, one in compiled.items()}
        return own.requests[pixels.shape[1:3]].infer(pixels)[0]

    for size in model.widths:
        graph(np.zeros((1, *size, 3), np.uint8))  # its bindings can deadlock if two threads make the first call
    return Rival(graph, partial(prepare, fit=model.fit), THREADS)


def bare(home: Path, model: Model) -> Rival:
    """Our own decoder and featurizer. The processor time of their work makes the ceiling."""
    from t3a.model.featurizer import Featurizer

    return Rival(Featurizer(model, device="cpu", threads=1), partial(prepare, fit=model.fit), usable_cores())


RIVALS: dict[str, Callable[..., Rival]] = {
    "eager": eager,
    "tutorial": tutorial,
    "openvino": openvino,
    "bare": bare,
}


def main(name: str, home: str, photos: str, out: str | None = None) -> None:
    model, (kind, *settings) = Model.open(Path(home, "model")), name.split(":")
    rival = RIVALS[kind](Path(home), model, *settings)

    def observe(path: Path) -> tuple[np.ndarray, float]:
        start = time.thread_time()
        return look(rival.read(path), rival.graph, model.manifest.cells)[0].features, time.thread_time() - start

    paths = sorted(Path(photos).rglob("*.JPG"), key=lambda path: path.name)
    features, seconds = zip(*ordered_map(observe, paths, rival.threads), strict=True)
    labels = model.head.logits(np.stack(features)).argmax(1)
    if out:
        np.save(out, features)
    print(json.dumps({"labels": [model.classes[label] for label in labels], "work": sum(seconds)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
