"""An exported run on the device: each precision against PyTorch's features, and then against its speed."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

import t3a
from benchmarks.gpu.parity import features_of
from t3a.base.errors import DeviceError
from t3a.media import prepare
from t3a.model import Model
from t3a.model.featurizer.likeness import relative_error
from t3a_cli.checkup.doctor import Finding
from t3a_cli.checkup.process import isolated
from t3a_export.checkpoint import on_pixels
from t3a_export.exporting import export_model
from t3a_training.run_folder import Run, load_run

FRAMES = 64
LARGEST_ERROR = {"fp32": 1e-3, "fp16": 2e-2}
AIDS: dict[str, list[tuple[str, ...]]] = {
    "fp32": [(), ("pinned", "graphs")],
    "fp16": [(), ("pinned",), ("pinned", "graphs"), ("pinned", "tensorrt"), ("pinned", "graphs", "tensorrt")],
}
BATCHES = {"cuda": (1, 8, 32, 128), "cpu": (1, 8)}
TARGETS = {"batch 1": 2.0, "the best batch": 1.2}
TURNS = 5


def check(name: str, folder: Path, device: str, seconds: float) -> Iterator[Finding]:
    """int8 is left out, because it runs on the CPU only."""
    run, model = load_run(folder), export_model(folder, folder.with_suffix(".model"), precisions=list(LARGEST_ERROR))
    pixels = np.stack([prepare(sample.path, model.fit).pixels for sample in run.sources.samples[:FRAMES]])
    batches = [pixels, *(np.stack([prepare(one, size).pixels for one in pixels]) for size in list(model.widths)[1:])]
    expected = np.hstack(list(map(on_pixels(run.featurizer, model.manifest.preprocessing), batches)))
    sound = []
    for precision, limit in LARGEST_ERROR.items():
        for aids in AIDS[precision] if device == "cuda" else [()]:
            subject = f"{name} at {precision}{_with(aids)}"
            try:
                features, used = isolated(features_of, model.folder, device, precision, aids, batches)
            except DeviceError as error:
                yield Finding(subject, "problem", str(error))
                continue
            if used != aids:
                yield Finding(subject, "note", f"fell back to {precision}{_with(used)}; the warning above says why")
            worst = _worst(features, expected, model)
            text = f"the worst of {len(pixels)} frames is {worst:.1e} from PyTorch at fp32; the limit is {limit:.0e}"
            yield Finding(subject, "ok" if worst <= limit else "problem", text)
            if precision == "fp16" and used == aids and worst <= limit:
                sound.append(aids)
    rival, ratios = _eager(run, model, device), {}
    for aids in sound:
        rates = _rates(model, device, aids, rival, pixels, seconds)
        rows = (" / ".join(f"{rate:,.0f}" for rate in row) for row in rates)
        text = "; ".join(f"batch {batch}: {row}" for batch, row in zip(BATCHES[device], rows, strict=True))
        yield Finding(name + _with(aids), "note", f"frames a second of t3a / its featurizer / eager PyTorch at {text}")
        ours, _, theirs = rates.T
        ratios[aids] = dict(zip(TARGETS, (ours[0] / theirs[0], ours.max() / theirs.max()), strict=True))
    for case, target in TARGETS.items() if ratios else ():
        ratio, aids = max((found[case], aids) for aids, found in ratios.items())
        text = f"{ratio:.2f}x{_with(aids)}; the target on a GPU is {target:g}x"
        yield Finding(f"{name} at {case}", "note" if device == "cpu" else "ok" if ratio >= target else "problem", text)


def _worst(features: np.ndarray, expected: np.ndarray, model: Model) -> float:
    """By frame, and a look's features apart from its votes, so that no error hides behind larger numbers."""
    own = model.head.weight.shape[1] // model.looks
    parts = [slice(*ends) for ends in pairwise(sorted({0, own, model.widths[model.size], features.shape[1]}))]
    return float(np.max([list(map(relative_error, features[:, part], expected[:, part])) for part in parts]))


def _with(aids: tuple[str, ...]) -> str:
    return f" with T3A_CUDA={','.join(aids)}" if aids else ""


def _eager(run: Run, model: Model, device: str) -> Callable[[np.ndarray], object]:
    """From uint8 on the host to labels on the host. A second look costs it the network alone, with no crop."""
    dtype = torch.float16 if device == "cuda" else torch.float32  # few CPUs have fp16 kernels
    network = run.featurizer.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    weight, bias = (torch.tensor(values, device=device) for values in (run.weight, run.bias))
    mean, std = (255 * torch.tensor(values, device=device, dtype=dtype).view(3, 1, 1) for values in (run.mean, run.std))
    torch.backends.cudnn.benchmark = True

    @torch.inference_mode()
    def classify(pixels: np.ndarray) -> object:
        images = (torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) - mean) / std
        closer = torch.nn.functional.interpolate(images, model.fit.part_size) if model.fit.part_size else images
        looks = [network(some)[:, : weight.shape[1] // model.looks] for some in (images, closer)[: model.looks]]
        return torch.nn.functional.linear(torch.cat(looks, 1).float(), weight, bias).argmax(1).tolist()

    return classify


def _rates(
    model: Model,
    device: str,
    aids: tuple[str, ...],
    rival: Callable[[np.ndarray], object],
    pixels: np.ndarray,
    seconds: float,
) -> np.ndarray:
    """The median frames a second (batch sizes, 3) of the whole `Runtime`, of its featurizer alone, and of the rival."""
    os.environ["T3A_CUDA"], rates = ",".join(aids), []
    with t3a.Runtime(model.folder, device=device, precision="fp16") as runtime:
        for batch in BATCHES[device]:
            frames = pixels[np.arange(batch) % len(pixels)]
            items = [(runtime.stream(f"camera{at}"), frame) for at, frame in enumerate(frames)]
            closer = np.zeros((batch, *(model.fit.part_size or model.size), 3), np.uint8)
            calls = (
                partial(items[0][0].classify, frames[0]) if batch == 1 else partial(runtime.classify_many, items),
                partial(_each, runtime._pipeline.featurizer, [frames, closer][: model.looks]),
                partial(rival, frames),
            )
            turns = [[_rate(call, seconds / TURNS) for call in calls] for _ in range(1 + TURNS)]
            rates.append(batch * np.median(turns[1:], 0))  # the first turn only warms up
    return np.array(rates)


def _each(featurizer: Callable[[np.ndarray], object], looks: list[np.ndarray]) -> None:
    for pixels in looks:
        featurizer(pixels)


def _rate(call: Callable[[], object], seconds: float) -> float:
    count, start = 0, time.perf_counter()
    while not count or time.perf_counter() - start < seconds:
        call()
        count += 1
    return count / (time.perf_counter() - start)
