"""Inference on an accelerator: one thread, a few fixed batch sizes, and buffers that stay where they are."""

import math
import mmap
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from t3a.base.errors import DeviceError
from t3a.model.featurizer.installation import CUDA, import_onnxruntime
from t3a.model.featurizer.session import INPUT, OUTPUT

BATCH_SIZES = (1, 8, 32)  # few, because each has a session, and so a copy of the weights

# While onnxruntime captures a CUDA graph, a copy on any other thread fails, such as the old model's in an upgrade.
_ONE_AT_A_TIME = threading.Lock()


class _BoundBatch:
    """One batch size's session, and its buffers, which are bound once."""

    def __init__(self, session: Any, staged: np.ndarray, width: int) -> None:
        value = import_onnxruntime().OrtValue
        cuda = session.get_provider_options().get(CUDA)
        place = ("cpu", 0) if cuda is None else ("cuda", int(cuda.get("device_id", 0)))
        self.gpu, self._session, self._staged = place[1], session, staged
        self._input = value.ortvalue_from_shape_and_type(staged.shape, np.uint8, *place)
        self._output = value.ortvalue_from_shape_and_type((len(staged), width), np.float32, *place)
        self._binding = session.io_binding()
        self._binding.bind_ortvalue_input(INPUT, self._input)
        self._binding.bind_ortvalue_output(OUTPUT, self._output)

    def run(self, parts: list[np.ndarray]) -> np.ndarray:
        """Rows beyond the parts are padding: they keep earlier frames, and their features are dropped."""
        count = sum(map(len, parts))
        np.concatenate(parts, out=self._staged[:count])
        self._input.update_inplace(self._staged)
        self._binding.synchronize_inputs()
        self._session.run_with_iobinding(self._binding)
        self._binding.synchronize_outputs()
        return self._output.numpy()[:count].copy()  # the next run overwrites the buffer


@dataclass
class _Request:
    pixels: np.ndarray
    answer: Future[np.ndarray] = field(default_factory=Future)


class Batcher:
    """Gathers the frames of concurrent callers into batches.

    It never waits for a batch to fill: a lone frame runs at once, and frames that arrive meanwhile form the next batch.

    A convolution in onnxruntime may keep only its last shape's cuDNN plan, and planning costs far more than running.
    So no session ever meets a second shape: `session_for` opens one for each batch size. That, the fixed buffers and
    the one thread are also what CUDA graphs need; `captures` says that this process may capture some.
    """

    def __init__(
        self, session_for: Callable[[int], Any], size: tuple[int, int], width: int, *, captures: bool = False
    ) -> None:
        sessions = {max(BATCH_SIZES): (first := session_for(max(BATCH_SIZES)))}
        if first.get_inputs()[0].shape[0] == 1:  # some ONNX files take no batches
            sessions = {1: first}
        self.sizes = tuple(count for count in BATCH_SIZES if count <= max(sessions))
        self._largest = max(self.sizes)
        shape = (self._largest, *size, 3)
        self.staging = np.ndarray(shape, np.uint8, mmap.mmap(-1, math.prod(shape)))  # whole pages, which can be pinned
        self._batches = {
            count: _BoundBatch(sessions.get(count) or session_for(count), self.staging[:count], width)
            for count in self.sizes
        }
        self.gpu = self._batches[1].gpu
        self.held = ExitStack()  # until the last batch has run
        self._turn = _ONE_AT_A_TIME if captures else nullcontext()
        self._waiting: deque[_Request] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="t3a-inference", daemon=True)
        self._thread.start()
        try:
            for count in self.sizes:  # so that no real frame waits for a kernel search, or for a capture
                self(np.zeros((count, *size, 3), np.uint8))
        except BaseException:
            self.close()
            raise

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        requests = [_Request(pixels[start : start + self._largest]) for start in range(0, len(pixels), self._largest)]
        with self._changed:
            if self._closed:
                raise DeviceError("The featurizer is closed.")
            self._waiting.extend(requests)
            self._changed.notify()
        return np.concatenate([request.answer.result() for request in requests])

    def close(self) -> None:
        """Answer those who are waiting, then stop."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        self.held.close()

    def _take(self) -> list[_Request]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            taken, room = [], self._largest
            while self._waiting and len(self._waiting[0].pixels) <= room:
                taken.append(self._waiting.popleft())
                room -= len(taken[-1].pixels)
            return taken

    def _serve(self) -> None:
        while requests := self._take():
            ends = np.cumsum([len(request.pixels) for request in requests])
            batch = next(batch for count, batch in self._batches.items() if count >= ends[-1])
            try:
                with self._turn:
                    features = batch.run([request.pixels for request in requests])
            except Exception as error:  # the callers raise it; this thread must live on
                for request in requests:
                    request.answer.set_exception(error)
            else:
                for request, rows in zip(requests, np.split(features, ends[:-1]), strict=True):
                    request.answer.set_result(rows)
