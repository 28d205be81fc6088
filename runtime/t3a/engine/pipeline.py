"""A frame's one path, put together: a model's observer, and the cameras of a results folder."""

import logging
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from t3a.base.errors import InputError, ModelError, StoreError
from t3a.domain.records import ModelRecord
from t3a.engine.cameras import Cameras, Live
from t3a.engine.cameras.camera import Answer
from t3a.engine.cameras.cameras import ModelChangedError
from t3a.engine.cameras.commands import Upgrade
from t3a.engine.observer import Observation, Observer
from t3a.media import Crop, Frame
from t3a.media.box import Detection
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.featurizer.session import Provider
from t3a.store import Results, database
from t3a.store.writer import Writer

log = logging.getLogger(__name__)


class Pipeline:
    """Every source of frames opens one, and passes what `observer` makes of a frame to `cameras`.

    In a `rehearsal`, cameras resume from the folder as usual, but it is neither made, locked nor written.
    A program that can change its model sets `on_upgrade`, which calls `upgrade`, and takes its frames through `answer`.
    """

    def __init__(
        self,
        model: Model,
        folder: Path | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        providers: Sequence[Provider] | None = None,
        threads: int | None = None,
        live: Live | None = None,
        rehearsal: bool = False,
    ) -> None:
        self.model, self.folder = model, folder
        self.on_upgrade: Callable[[Model], None] | None = None
        self._featurizer_of = partial(Featurizer, device=device, providers=providers, threads=threads)
        self._precision = precision
        rehearsed = None
        if folder and database.exists(folder):
            with (Results.open if rehearsal else Results.latest)(folder) as results:
                precision = resumed_precision(results, model, precision)
                rehearsed = folder if rehearsal and results.find_model() else None
        with ExitStack() as stack:
            self.featurizer = self._featurizer_of(model, precision=precision, measure=bool(folder) and not rehearsal)
            stack.callback(lambda: self.featurizer.close())
            log.info("using %s", self.featurizer.description)
            self.observer = self._observer_of(model, self.featurizer)
            record = ModelRecord.of(model, self.featurizer.precision)
            # The folder is touched last, so that a device that fails leaves nothing behind.
            writer = stack.enter_context(closing(Writer(folder, live=bool(live)))) if folder and not rehearsal else None
            if writer:
                resumed_precision(writer.results, model, record.precision)
                writer.bind(record, model.head)
            self.cameras = Cameras(record, model.head, writer, live, rehearsed, self._asked_to_upgrade)
            stack.callback(self.cameras.close)
            self._opened = stack.pop_all()

    def answer(
        self,
        camera: str,
        seen: Observation,
        frame: Callable[[], Frame],
        crop: Crop | None,
        boxes: Sequence[Detection] | None = None,
        **options: Any,
    ) -> Answer:
        """Like `Cameras.answer`. If an upgrade has come since it was observed, it looks at the `frame` again."""
        while True:
            with suppress(ModelChangedError):
                return self.cameras.answer(camera, [seen], **options)[0]
            seen = self.observer.observe(frame(), seen.time, seen.time_source, crop=crop, detections=boxes)

    def upgrade(self, model: Model) -> None:
        """Change to a model, unless it is the one in use, or else raise and change nothing. Frames wait meanwhile."""
        assert self.folder
        with self.cameras.committer.paused():
            if (model.id, model.folder) == (self.model.id, self.model.folder):
                return
            with Results.open(self.folder) as results:
                precision = next_precision(results, model) if self._precision == "auto" else self._precision
            featurizer = self._featurizer_of(model, precision=precision)
            observer = self._observer_of(model, featurizer)
            self.cameras.carry_out(Upgrade(str(model.folder), featurizer.precision))
            self.model, self.featurizer, self.observer = model, featurizer, observer
        log.info("now using the model %s (%s), %s", model.folder, model.id, featurizer.description)

    def _observer_of(self, model: Model, featurizer: Featurizer) -> Observer:
        observer = Observer(model, featurizer, thumbnails=self.folder is not None)
        weakref.finalize(observer, featurizer.close).atexit = False  # after an upgrade, once no frame is in it
        return observer

    def _asked_to_upgrade(self, command: Upgrade) -> None:
        if self.on_upgrade is None:
            raise InputError(
                "`t3a run` or another program is writing these results with its own model; wait for it to end"
            )
        self.on_upgrade(Model.open(command.folder))

    def close(self) -> None:
        """Commit, and release the write lock, the threads and the device."""
        self._opened.close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def model_in_use(folder: Path, named: Path) -> Model:
    """Open a model or, if the results have been upgraded from it, the one in use. So a service survives a restart."""
    if not database.exists(folder):
        return Model.open(named)
    with Results.open(folder) as results:
        current, models = results.find_model(), results.models()
    if current is None or current.folder is None:
        return Model.open(named)
    former = {id: one.folder for id, one in models.items() if id != current.id}
    try:
        if (model := Model.open(named)).id not in former:
            return model
    except ModelError:
        if str(named.absolute()) not in former.values():
            raise
    log.warning(
        "%s has been upgraded from %s to %s, which is used. Name that one instead.", folder, named, current.folder
    )
    return Model.open(current.folder)


def next_precision(results: Results, model: Model) -> str:
    """A model that is put back has the precision that it had. Another keeps the folder's, if it has that."""
    if known := results.models().get(model.id):
        return known.precision
    variant = model.manifest.variants.get(results.model.precision)
    return results.model.precision if variant and not variant.rejected else "auto"


def resumed_precision(results: Results, model: Model, precision: str) -> str:
    """Supports only make sense beside the model and the precision that they came from."""
    stored = results.find_model()
    if stored is None:
        return precision
    if stored.id != model.id:
        place = f", last at {stored.folder}" if stored.folder else ""
        raise StoreError(
            f"{results.folder} was made with another model ({stored.id}{place}) than {model.folder} ({model.id}). "
            "Use that model or a new results folder, or move these results to this one with `t3a upgrade`."
        )
    if precision not in ("auto", stored.precision):
        raise StoreError(
            f"{results.folder} was made at the precision {stored.precision}, not {precision}. "
            "Leave the precision at auto, or use a new results folder."
        )
    _ = results.head  # so that damage to it is named before anything is written
    return stored.precision
