"""Chooses a device and a precision, proves them on the model's probe pictures, and turns pixels into features."""

import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial

import numpy as np

from t3a.base.cores import return_freed_memory, usable_cores
from t3a.base.errors import DeviceError, FrameError, InputError, T3AError
from t3a.model import PRECISIONS, Model
from t3a.model.featurizer import cuda, racing
from t3a.model.featurizer.batching import BATCH_SIZES, Batcher
from t3a.model.featurizer.detector import Detector
from t3a.model.featurizer.installation import CPU, CUDA, import_onnxruntime, why_no_cuda
from t3a.model.featurizer.likeness import relative_error
from t3a.model.featurizer.session import FrameByFrame, Provider, ProviderError, device_of, open_session
from t3a.model.manifest import PROBES

log = logging.getLogger(__name__)

DEVICES = ("auto", "cuda", "cpu")
_FASTEST_FIRST = {"cuda": ("fp16", "fp32"), "cpu": ("int8", "fp32", "fp16")}

Runner = FrameByFrame | Batcher


class ProbeError(DeviceError):
    """The device runs the graph, but computes something else."""


class Featurizer:
    """uint8 RGB pixels (n, height, width, 3) to float32 (n, outputs), for one look. Safe to call from many threads.

    Where the two looks differ in size, the size of the pixels says which is meant.

    `threads` is the number of threads in one inference on a CPU: all usable cores by default, which gives the lowest
    latency. For throughput, pass 1 and call from `workers` threads.

    With `measure`, the precision "auto" takes fp32 on a CPU where that is clearly faster than int8. A clock then has a
    say in the answers, so it is for callers that store the choice. `device` and `precision` repeat it anywhere.
    """

    device: str
    precision: str
    detector: Detector | None = None  # the model's own, on the same device
    aids: tuple[str, ...] = ()  # those of T3A_CUDA that are in use

    def __init__(
        self,
        model: Model,
        *,
        device: str = "auto",
        precision: str = "auto",
        providers: Sequence[Provider] | None = None,
        threads: int | None = None,
        measure: bool = False,
    ) -> None:
        _check_options(device, precision, providers, threads)
        self._model = model
        self._threads = threads or usable_cores()
        self._notes: list[str] = []
        self._runners: dict[tuple[int, ...], Runner] = {}  # by the shape of a picture
        if precision != "auto" and precision not in model.manifest.variants:
            raise DeviceError(
                f"{model.folder} has no {precision} featurizer. Use one of: auto, {', '.join(model.manifest.variants)}."
            )
        if providers is not None:
            self._start(providers, precision)
        elif device == "cpu" or (device, precision) == ("auto", "int8"):
            self._start([CPU], precision)
        elif device == "auto" and CUDA not in import_onnxruntime().get_available_providers():
            self._notes.append("this onnxruntime has no CUDA")
            self._start([CPU], precision)
        elif device == "auto" and set(model.manifest.variants) == {"int8"}:
            self._notes.append("the model has only int8, which runs on the CPU")
            self._start([CPU], precision)
        elif set(model.manifest.variants) == {"int8"}:
            raise DeviceError(
                f"{model.folder} has only int8, which runs on the CPU. Use --device cpu, or export it with fp16."
            )
        else:
            self._start_cuda(precision, required=device == "cuda")
        if measure and (precision, self.precision) == ("auto", "int8") and "fp32" in model.manifest.variants:
            self._take_fp32_if_faster(providers or [CPU])
        try:
            self.detector = Detector.open(model, self.precision, self._providers, self._threads)
        except BaseException:
            self.close()
            raise
        return_freed_memory()  # loading a graph takes several times its size

    @property
    def description(self) -> str:
        """What was chosen, and what was passed over."""
        aids = f" with {', '.join(self.aids)}" if self.aids else ""
        return f"{self.precision} on {self.device}{aids}" + (f" ({'; '.join(self._notes)})" if self._notes else "")

    @property
    def workers(self) -> int:
        """How many calling threads keep the device busy: on an accelerator, one batch running and one gathering."""
        return max(1, usable_cores() // self._threads) if self.device == "cpu" else 2 * max(BATCH_SIZES)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if not (runners := self._runners):
            raise DeviceError("The featurizer is closed.")
        if not isinstance(pixels, np.ndarray) or pixels.dtype != np.uint8 or pixels.shape[1:] not in runners:
            found = f"{pixels.dtype} {pixels.shape}" if isinstance(pixels, np.ndarray) else type(pixels).__name__
            shapes = " or ".join(f"(n, {height}, {width}, 3)" for height, width in self._model.widths)
            raise FrameError(f"The featurizer takes a uint8 array {shapes}, and got {found}.")
        if not len(pixels):
            return np.empty((0, self._model.widths[pixels.shape[1], pixels.shape[2]]), np.float32)
        try:
            return runners[pixels.shape[1:]](np.ascontiguousarray(pixels))
        except T3AError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise DeviceError(f"onnxruntime failed at {self.precision} on {self.device}: {error}") from error

    def close(self) -> None:
        runners, self._runners, self.detector = self._runners, {}, None
        for runner in runners.values():
            runner.close()

    def __enter__(self) -> "Featurizer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start_cuda(self, precision: str, *, required: bool) -> None:
        try:
            if precision == "int8" and CUDA in import_onnxruntime().get_available_providers():
                raise InputError("The int8 featurizer runs on the CPU only. On CUDA, use the precision fp16 or fp32.")
            self._start([CUDA, CPU], precision)
        except DeviceError as error:
            failure = str(error) if isinstance(error, ProbeError) else f"CUDA does not work: {error} {why_no_cuda()}"
            if required:
                raise DeviceError(f"{failure} To run without it, use --device cpu.") from None
            log.warning("%s Using the CPU.", failure)
            self._notes = ["CUDA does not work"]
            self._start([CPU], precision)

    def _start(self, providers: Sequence[Provider], precision: str) -> None:
        variants = self._model.manifest.variants
        self.device, self._providers = device_of(providers[0]), providers
        if precision != "auto":
            if variants[precision].rejected:
                log.warning("%s was asked for, although %s.", precision, variants[precision].rejected)
            self._load(providers, precision)
            return
        for candidate in _FASTEST_FIRST.get(self.device, ("fp32", "fp16")):
            if candidate not in variants or variants[candidate].rejected:
                cause = variants[candidate].rejected if candidate in variants else "the model has none"
                self._notes.append(f"not {candidate}, because {cause}")
                continue
            try:
                self._load(providers, candidate)
                return
            except ProviderError:
                raise
            except DeviceError as error:
                if candidate == self._model.manifest.most_exact:
                    raise
                log.warning("%s", error)
                self._notes.append(f"not {candidate}, because it failed its check on this device")
        raise DeviceError(
            f"{self._model.folder} has no precision that auto may use on this {self.device} "
            f"({'; '.join(note for note in self._notes if note.startswith('not '))}). "
            "Export it again with fp32, or name one with --precision."
        )

    def _take_fp32_if_faster(self, providers: Sequence[Provider]) -> None:
        int8, pixels = self._runners, [one[:1] for one, _ in _probes(self._model)]
        if not racing.fp32_may_win(self._model, partial(self, pixels[0])):
            return
        try:
            self._load(providers, "fp32")
            ratio = racing.race(lambda: [int8[one.shape[1:]](one) for one in pixels], lambda: list(map(self, pixels)))
        except T3AError as error:
            log.warning("int8 is used without a comparison to fp32: %s", error)
            ratio = 0
        if ratio > racing.CLEARLY:
            self._notes.append(f"not int8, because fp32 is {ratio:.2f} times as fast here")
        else:
            self._runners, self.precision = int8, "int8"

    def _load(self, providers: Sequence[Provider], precision: str) -> None:
        """Start one precision, and hold it to the probes. That shows overflow and saturation, and warms it up."""
        model, self.precision = self._model, precision
        aids, runners = cuda.named_aids() if self.device == "cuda" else (), {}
        runner: Runner
        try:
            with ExitStack() as started:
                for look, (pixels, features) in enumerate(_probes(model)):
                    check = partial(_check, model, precision, self.device, pixels, features)
                    if self.device == "cpu":
                        session = open_session(model.graph(precision, look), providers, threads=self._threads)
                        check(runner := FrameByFrame(session, features.shape[1]))
                    else:
                        runner, aids = cuda.start(model, precision, look, providers, aids, check)
                    runners[pixels.shape[1:]] = started.enter_context(closing(runner))
                started.pop_all()
            self._runners, self.aids = runners, aids
        except T3AError:
            raise
        except Exception as failure:  # onnxruntime's errors share no narrower base
            raise DeviceError(f"{precision} does not run on this {self.device}: {failure}") from None


def _probes(model: Model) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each graph, some pictures and what the original network gave for them."""
    stored = model.arrays(PROBES)
    return [(stored[f"{look}pixels"], stored[f"{look}features"]) for look in ("", "second_")[: len(model.widths)]]


def _check(model: Model, precision: str, device: str, pixels: np.ndarray, wanted: np.ndarray, runner: Runner) -> None:
    """On an accelerator, each batch size has its own kernels, and so its own check."""
    expected, count = model.manifest.variants[precision].probe_error, len(pixels)
    for size in runner.sizes if isinstance(runner, Batcher) else (1,):
        rows = np.arange(math.lcm(size, count)) % count
        features = np.concatenate([runner(pixels[some]) for some in rows.reshape(-1, size)])
        # Another processor rounds differently, which draws the rounding noise afresh but does not enlarge it.
        if not (error := relative_error(features, wanted[rows])) <= 1.5 * expected + 0.02:
            fix = "Run `t3a doctor`." if precision == "fp32" else "Use the precision fp32."
            if "fp32" not in model.manifest.variants:
                fix = "Export the model again with fp32."
            raise ProbeError(
                f"{precision} gives wrong features on this {device}: its error on the model's probe pictures is "
                f"{error:.1%}, and was {expected:.1%} at export. {fix}"
            )


def _check_options(device: str, precision: str, providers: Sequence[Provider] | None, threads: int | None) -> None:
    if device not in DEVICES:
        raise InputError(f"The device is {device!r}; expected one of {', '.join(DEVICES)}.")
    if precision not in ("auto", *PRECISIONS):
        raise InputError(f"The precision is {precision!r}; expected one of auto, {', '.join(PRECISIONS)}.")
    if threads is not None and threads < 1:
        raise InputError(f"threads is {threads}; expected 1 or more, or None for all cores.")
    if providers is None:
        return
    if isinstance(providers, str) or not providers:
        raise InputError(f"providers is {providers!r}; expected a list such as [{CPU!r}].")
    if device not in ("auto", device_of(providers[0])):
        raise InputError(
            f"The device is {device!r}, but the first provider is {providers[0]!r}. Leave one of them out."
        )
