"""A frame's one path, put together: a model's observer, and the cameras of a results folder."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from t3a.base.cores import Gate
from t3a.base.errors import ModelError, StoreError, T3AError
from t3a.engine.cameras import Cameras, Live
from t3a.engine.cameras.model_change import Target
from t3a.engine.observer import Observer
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.featurizer.session import Provider
from t3a.store import ModelRecord, Results, command_queue, database
from t3a.store.writer import Writer

log = logging.getLogger(__name__)


class Pipeline:
    """Every source of frames opens one, and passes what `observer` makes of a frame to `cameras`.

    In a `rehearsal`, cameras resume from the folder as usual, but it is neither made, locked nor written.
    The owner of an `upgradable` one calls `see_to_upgrade` now and then, and takes each frame from `observer` to
    `cameras` inside `gate.passing()`.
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
        upgradable: bool = False,
    ) -> None:
        self.model, self.folder, self.gate = model, folder, Gate()
        self._featurizer_of = partial(Featurizer, device=device, providers=providers, threads=threads)
        self._precision = precision
        rehearsed = None
        if folder and database.exists(folder):
            with Results.open(folder) as results:
                precision = resumed_precision(results, model, precision)
                rehearsed = folder if rehearsal and results.find_model() else None
        with ExitStack() as stack:
            self.featurizer = self._featurizer_of(model, precision=precision, measure=bool(folder) and not rehearsal)
            stack.callback(lambda: self.featurizer.close())
            log.info("using %s", self.featurizer.description)
            self.observer = Observer(model, self.featurizer, thumbnails=folder is not None)
            record = ModelRecord.of(model, self.featurizer.precision)
            # The folder is touched last, so that a device that fails leaves nothing behind.
            writer = stack.enter_context(closing(Writer(folder, live=bool(live)))) if folder and not rehearsal else None
            if writer:
                resumed_precision(writer.results, model, record.precision)
                writer.bind(record, model.head)
            self.cameras = Cameras(record, model.head, writer, live, rehearsed, upgradable=upgradable)
            stack.callback(self.cameras.close)
            self._opened = stack.pop_all()

    @contextmanager
    def upgrading(self, model: Model, queued: int | None = None) -> Iterator[None]:
        """Change to a model, unless it is the one in use, or else raise and change nothing.

        Frames go on while it loads. They wait only for the change itself, and for the body of the `with`.
        """
        assert self.folder
        if (model.id, model.folder) == (self.model.id, self.model.folder) and queued is None:
            with self.gate.shut():
                self.cameras.commit()
                yield
            return
        with Results.open(self.folder) as results:
            precision = next_precision(results, model) if self._precision == "auto" else self._precision
            kin = results.kin(model)
        spare = self._featurizer_of(model, precision=precision)
        with ExitStack() as stack:
            stack.callback(lambda: spare.close())
            handover = self.cameras.prepare(Target(ModelRecord.of(model, spare.precision), model.head, kin))
            with self.gate.shut():
                self.cameras.upgrade(handover, queued)
                self.model, self.featurizer, spare = model, spare, self.featurizer
                self.observer = Observer(model, self.featurizer, thumbnails=True)
                yield
        log.info("now using the model %s (%s), %s", model.folder, model.id, self.featurizer.description)

    def see_to_upgrade(self, upgrade: Callable[[Model, int], None] | None = None) -> None:
        """Carry out what `t3a upgrade` has asked for, if anything, by default through `upgrading` alone."""
        for key, folder in self.cameras.asked.items():
            try:
                if upgrade:
                    upgrade(Model.open(folder), key)
                else:
                    with self.upgrading(Model.open(folder), key):
                        pass
            except Exception as error:  # whatever is wrong with that model, this one goes on
                log.warning("not upgraded to %s: %s", folder, error)
                with suppress(T3AError), self.cameras.writing(commit=False) as writer:
                    command_queue.refuse(writer.results, key, str(error))
            with suppress(T3AError), self.cameras.writing(commit=False):
                self.cameras.asked = {}  # until the queue is next read
            return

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
