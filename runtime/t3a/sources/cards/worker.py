"""What a worker of a Dask cluster does for `t3a run`. It keeps only what it could make again."""

import hashlib
import io
import pickle
import threading
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from t3a.base.errors import ModelError, T3AError
from t3a.engine.observer import Observer
from t3a.media import Crop
from t3a.media.digest import file_digest
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.manifest import PROBES
from t3a.sources.cards.files import CardFile, scan_file
from t3a.sources.cards.reading import FileReader, Part, Task

OPEN_CLIPS = 4  # for each thread, that wait to be asked for their next part
OPEN_RUNS = 2  # since two may share a cluster

_lock = threading.Lock()
_runs: dict["Setup", "_Run"] = {}  # the latest last
_requests = Counter["Setup"]()  # that are being worked on
_clips: dict[tuple[str, str, int], Generator[Part, None, None]] = {}  # by run, file and the last frame that is done


@dataclass(frozen=True)
class Setup:
    """All that a worker needs to observe as the run's own process would."""

    run: str  # tells one run from all others
    model: Path
    model_id: str
    device: str
    precision: str
    root: Path
    crop: Crop | None
    fps: float


class _Run(NamedTuple):
    reader: FileReader
    featurizer: Featurizer
    signature: str


class Reply(NamedTuple):
    worker: str  # its address
    signature: str
    results: list[Any]  # one for each item


@cache
def release() -> str:
    return version("t3a")


def signature(model: Model, observer: Observer) -> str:
    """Differs between machines whose processors or libraries give other bits for the same photo."""
    photo = io.BytesIO()
    Image.fromarray(model.arrays(PROBES)["pixels"][0]).resize((640, 480)).save(photo, "PNG")
    return hashlib.sha256(observer.features(photo.getvalue()).tobytes()).hexdigest()


def work(expected: str, request: bytes) -> bytes:
    """Every release has to keep this name and these arguments, so that it can turn another's request down.

    A `Setup`, a function of this module and its items come in, and a `Reply` goes out. Each way is one pickle,
    since Dask would send every array apart.
    """
    from distributed import get_worker

    worker = get_worker()
    try:
        if release() != expected:
            raise T3AError(f"it has t3a {release()}, and this machine has {expected}. Install the same everywhere.")
        setup, function, items = pickle.loads(request)
        with _in_use(setup) as signed:
            results = [function(setup, item) for item in items]
    except T3AError as error:
        raise T3AError(f"the worker {worker.address} cannot be used: {error}") from None
    return pickle.dumps(Reply(worker.contact_address or worker.address, signed, results), pickle.HIGHEST_PROTOCOL)


@contextmanager
def _in_use(setup: Setup) -> Iterator[str]:
    """Open a run, and yield its signature. Close earlier ones that are idle, since sessions do not free themselves."""
    with _lock:
        _runs[setup] = _runs.pop(setup) if setup in _runs else _open(setup)
        _requests[setup] += 1
        for old in [one for one in list(_runs)[:-OPEN_RUNS] if not _requests[one]]:
            for key in [key for key in _clips if key[0] == old.run]:
                _clips.pop(key).close()
            _runs.pop(old).featurizer.close()
            del _requests[old]
    try:
        yield _runs[setup].signature
    finally:
        with _lock:
            _requests[setup] -= 1


def _open(setup: Setup) -> _Run:
    try:
        model = Model.open(setup.model)
    except ModelError as error:
        raise ModelError(f"{error} Every worker has to see the model at {setup.model}.") from None
    if model.id != setup.model_id:
        raise ModelError(
            f"it finds the model {model.id} at {setup.model}, and this run has {setup.model_id}. Copy it there again."
        )
    featurizer = Featurizer(model, device=setup.device, precision=setup.precision, threads=1)
    observer = Observer(model, featurizer, thumbnails=True)
    return _Run(FileReader(setup.root, observer, setup.crop, setup.fps), featurizer, signature(model, observer))


def scan(setup: Setup, name: str, *, plain: bool) -> CardFile | None:
    """With the head of its digest, unless `plain`. None if it cannot be read."""
    with suppress(OSError):
        if not (file := scan_file(setup.root, name)).error:
            return file if plain else replace(file, digest=file_digest(setup.root / name, head=True))
    return None


def next_part(setup: Setup, task: Task) -> Part:
    """A clip stays open for its next part. Any other worker can give that too, but has to read its way there."""
    from distributed import get_worker

    with _lock:
        parts = _clips.pop((setup.run, task.file.name, task.after), None) or _runs[setup].reader.parts(task)
    if not (part := next(parts)).last:
        with _lock:
            _clips[setup.run, task.file.name, task.following(part).after] = parts
            while len(_clips) > OPEN_CLIPS * get_worker().state.nthreads:
                _clips.pop(next(iter(_clips))).close()
    return part
