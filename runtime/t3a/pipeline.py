"""A frame's one path, put together: a model's observer, and the cameras of a results folder."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from t3a.cameras import Cameras, Live
from t3a.errors import StoreError
from t3a.featurizer import Featurizer
from t3a.featurizer.session import Provider
from t3a.model import Model
from t3a.observer import Observer
from t3a.store import ModelRecord, Results, database
from t3a.store.writer import Writer

log = logging.getLogger(__name__)


class Pipeline:
    """Every source of frames opens one, and passes what `observer` makes of a frame to `cameras`.

    In a `rehearsal`, cameras resume from the folder as usual, but it is neither made, locked nor written.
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
        rehearsed = None
        if folder and database.exists(folder):
            with Results.open(folder) as results:
                precision = resumed_precision(results, model, precision)
                rehearsed = folder if rehearsal and results.find_model() else None
        with ExitStack() as stack:
            self.featurizer = stack.enter_context(
                Featurizer(model, device=device, precision=precision, providers=providers, threads=threads)
            )
            log.info("using %s", self.featurizer.description)
            self.observer = Observer(model, self.featurizer, thumbnails=folder is not None)
            record = ModelRecord.of(model, self.featurizer.precision)
            # The folder is touched last, so that a device that fails leaves nothing behind.
            writer = stack.enter_context(closing(Writer(folder))) if folder and not rehearsal else None
            if writer:
                resumed_precision(writer.results, model, record.precision)
                writer.bind(record, model.head)
            self.cameras = stack.enter_context(closing(Cameras(record, model.head, writer, live, rehearsed)))
            self._opened = stack.pop_all()

    def close(self) -> None:
        """Commit, and release the write lock, the threads and the device."""
        self._opened.close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def resumed_precision(results: Results, model: Model, precision: str) -> str:
    """Supports only make sense beside the model and the precision that they came from."""
    stored = results.find_model()
    if stored is None:
        return precision
    if stored.id != model.id:
        raise StoreError(
            f"{results.folder} was made with another model ({stored.id}) than {model.folder} ({model.id}). "
            "Use that model, or a new results folder."
        )
    if precision not in ("auto", stored.precision):
        raise StoreError(
            f"{results.folder} was made at the precision {stored.precision}, not {precision}. "
            "Leave the precision at auto, or use a new results folder."
        )
    _ = results.head  # so that damage to it is named before anything is written
    return stored.precision
