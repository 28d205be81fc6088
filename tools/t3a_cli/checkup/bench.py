"""Times a model through the whole `Runtime`, at each precision, on this device."""

import logging
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from t3a.base.cores import ordered_map, usable_cores
from t3a.base.errors import DeviceError, FrameError, InputError
from t3a.base.progress import Progress, silent
from t3a.engine.observer import Observer
from t3a.engine.runtime import Runtime
from t3a.media import prepare
from t3a.media.walk import image_files
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.featurizer.installation import why_no_cuda
from t3a.model.featurizer.likeness import cosines
from t3a.model.manifest import PROBES
from t3a_cli.checkup.doctor import cuda_works, trials
from t3a_cli.checkup.process import isolated, peak_memory

log = logging.getLogger(__name__)

PHOTOS = 100
VIEWS = 32
LEAST_AGREEMENT = 0.95  # on the user's own photos
CLEARLY_FASTER = 1.1  # below this ratio the more exact precision is recommended


@dataclass(frozen=True)
class Trial:
    device: str
    precision: str
    frames_per_second: float | None = None  # on all cores
    latency_ms: float | None = None  # the median for one decoded frame
    memory_mb: float | None = None
    agreement: float | None = None  # the share of labels that equal those of the most exact precision on the CPU
    cosine: float | None = None  # the mean, of features, to the same
    objection: str | None = None  # why it is not recommended, whatever its speed


@dataclass(frozen=True)
class Bench:
    trials: list[Trial]
    photos: int  # of the user's; 0 where views of the model's probe pictures stood in
    recommended: Trial | None


def bench(
    folder: Path, *, images: Path | None = None, device: str = "auto", seconds: float = 2, progress: Progress = silent
) -> Bench:
    model = Model.open(folder)
    cuda = device != "cpu" and cuda_works()
    if device == "cuda" and not cuda:
        raise DeviceError(f"CUDA does not work. {why_no_cuda()} To measure the CPU, use --device cpu.")
    photos = [] if images is None else _photos(images, model)
    with Featurizer(model, device="cpu", precision=model.manifest.most_exact) as featurizer:
        reference = _features(Observer(model, featurizer), _pixels(model, photos), photos)
    pairs = [pair for pair in trials(model, cuda=cuda) if device in ("auto", pair[0])]
    if not pairs:
        raise DeviceError(f"{folder} has only int8, which runs on the CPU. Use --device cpu, or export it with fp16.")
    done: list[Trial] = []
    for pair in pairs:
        progress("measuring", len(done), len(pairs))
        try:
            trial, features = isolated(_measure, folder, *pair, photos, seconds)
        except DeviceError as error:
            done.append(Trial(*pair, objection=str(error).rstrip(".")))
            continue
        agreement = float(np.mean(model.head.logits(features).argmax(1) == model.head.logits(reference).argmax(1)))
        objection = model.manifest.variants[trial.precision].rejected
        if photos and agreement < LEAST_AGREEMENT and (1 - agreement) * len(photos) > 1.5:  # one may be a near tie
            objection = objection or f"it changes the labels of {1 - agreement:.0%} of these photos"
        cosine = float(cosines(features, reference).mean())
        done.append(replace(trial, agreement=agreement, cosine=cosine, objection=objection))
    return Bench(done, len(photos), recommend(done))


def recommend(measured: Sequence[Trial]) -> Trial | None:
    """The fastest without an objection. `measured` lists the more exact precisions first, and they win near ties."""
    best = None
    for trial in measured:
        fast = best is None or (trial.frames_per_second or 0) > CLEARLY_FASTER * (best.frames_per_second or 0)
        if fast and not trial.objection:
            best = trial
    return best


def _photos(folder: Path, model: Model) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"--images {folder} is not a folder; expected a folder of photos, which need no labels.")
    paths, readable = image_files(folder), []
    for path in paths[:: max(1, len(paths) // PHOTOS)][:PHOTOS]:
        try:
            prepare(path, model.fit)
            readable.append(path)
        except (FrameError, OSError) as error:
            log.warning("Skipped %s: %s", path, error)
    if not readable:
        raise InputError(f"--images {folder} holds no readable image; expected JPEG, PNG, TIFF, WebP or BMP files.")
    return readable


def _pixels(model: Model, photos: list[Path]) -> np.ndarray:
    """The photos at the model's size or, without any, parts of its probe pictures."""
    if photos:
        return np.stack([prepare(path, model.fit).pixels for path in photos])
    rng, (height, width), views = np.random.default_rng(0), model.size, []
    for probe in islice(cycle(model.arrays(PROBES)["pixels"]), VIEWS):
        top, bottom, left, right = rng.integers(0, 1 + np.array([height, height, width, width]) // 4)
        views.append(prepare(probe[top : height - bottom, left : width - right], model.size).pixels)
    return np.stack(views)


def _features(observer: Observer, pixels: np.ndarray, photos: list[Path]) -> np.ndarray:
    return np.stack(list(ordered_map(observer.features, photos or list(pixels), observer.workers)))


def _measure(folder: Path, device: str, precision: str, photos: list[Path], seconds: float) -> tuple[Trial, np.ndarray]:
    logging.getLogger("t3a").setLevel(logging.ERROR)  # the table says what export held against a precision
    pixels = _pixels(model := Model.open(folder), photos)
    with Featurizer(model, device=device, precision=precision, threads=1) as featurizer:
        workers = max(featurizer.workers, usable_cores())
        features = _features(Observer(model, featurizer), pixels, photos)
    with Runtime(folder, device=device, precision=precision, threads=1) as runtime:
        camera, count, start = runtime.stream("throughput"), 0, time.perf_counter()
        frames = cycle(photos or list(pixels))
        while not count or time.perf_counter() - start < seconds:
            count += len(runtime.classify_many((camera, frame) for frame in islice(frames, 16 * workers)))
        rate = count / (time.perf_counter() - start)
        memory = peak_memory()
    with Runtime(folder, device=device, precision=precision) as runtime:
        camera, times = runtime.stream("latency"), list[float]()
        while len(times) < 5 or sum(times) < seconds:
            start = time.perf_counter()
            camera.classify(pixels[len(times) % len(pixels)])
            times.append(time.perf_counter() - start)
    return Trial(device, precision, rate, 1000 * statistics.median(times), memory / 1e6), features
