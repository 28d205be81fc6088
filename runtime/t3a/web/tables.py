"""The tables of `t3a results`, as downloads. A client sends the content of its own tables, and never a path."""

import json
import logging
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from fastapi import Response
from fastapi.responses import FileResponse
from pydantic import Base64Bytes, Field
from starlette.background import BackgroundTask

from t3a.base.errors import InputError
from t3a.base.names import unknown
from t3a.outputs import formats
from t3a.outputs.effort import Effort
from t3a.store.deployments import NAMES, keep_deployments
from t3a.web.folder import Folder, NotFoundError
from t3a.web.marks import Strict

FILES = {
    "csv": "frames.csv",
    "visits": "visits.csv",
    "species": "species.csv",
    "reviews": "reviews.csv",
    "record-table": "record-table.csv",
    "effort": "effort.csv",
    "detection-history": "detection-history.csv",
    "megadetector": "megadetector.json",
    "camtrap-dp": "camtrap-dp.zip",
}
KINDS = {".csv": "text/csv; charset=utf-8", ".json": "application/json", ".zip": "application/zip"}
Design = Literal["simpleRandom", "systematicRandom", "clusteredRandom", "experimental", "targeted", "opportunistic"]


class Options(Strict):
    camera: str | None = None
    gap: float | None = Field(default=None, ge=0)
    unreviewed: Literal["keep", "drop", "mark"] | None = None
    species: str | None = None
    occasion: int | None = Field(default=None, ge=1, le=3660)
    names: Base64Bytes | None = None  # Camtrap DP's table of scientific names
    title: str | None = None
    contact: str | None = None
    sampling_design: Design | None = None
    capture_method: Literal["activityDetection", "timeLapse"] | None = None


class Upload(Strict):
    table: Base64Bytes


def download(folder: Folder, format: str, asked: Options, deployments: Path | None) -> Response:
    if format not in FILES:
        raise NotFoundError(unknown("table", format[:80], FILES))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="t3a-")))
        path, package = scratch / FILES[format], format == "camtrap-dp"
        options = asked.model_dump(exclude={"names"})
        if package and asked.names is not None:
            (scratch / "names.csv").write_bytes(asked.names)
            options["species"] = str(scratch / "names.csv")
        with folder.reading() as results, _worded_for_the_page(scratch) as headers:
            options["camera"] = results.camera(asked.camera).name if asked.camera else None
            chosen = formats.Options(deployments=deployments, **options)
            formats.write_format(results, format, scratch / format if package else path, chosen)
        if package:
            shutil.make_archive(str(scratch / format), "zip", scratch / format)
        afterwards = BackgroundTask(stack.pop_all().close)
        return FileResponse(path, 200, headers, KINDS[path.suffix], afterwards, path.name)


def keep(folder: Folder, asked: Upload) -> Response:
    """Deployments replace those that the folder keeps only if they can be read."""
    with tempfile.TemporaryDirectory(prefix="t3a-") as scratch, folder.reading() as results:
        (path := Path(scratch, NAMES[asked.table.startswith(b"PK\3\4")])).write_bytes(asked.table)
        with _worded_for_the_page(path.parent) as headers:
            Effort(results, path)
        keep_deployments(folder.path, path)
    return Response(status_code=204, headers=headers)


@contextmanager
def _worded_for_the_page(scratch: Path) -> Iterator[dict[str, str]]:
    """Put the warnings that a command would have printed into headers. No message names a flag, or the `scratch`."""
    said, headers, thread = list[str](), dict[str, str](), threading.get_ident()

    def plain(text: str) -> str:
        return re.sub(r" \(--[^)]*\)", "", text.replace(str(scratch / "_")[:-1], ""))

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            said.extend([plain(record.getMessage())[:300]] if record.thread == thread else ())

    logging.getLogger("t3a").addHandler(listener := Listener(logging.WARNING))
    try:
        yield headers
    except InputError as error:
        error.args = (plain(str(error)),)
        raise
    finally:
        logging.getLogger("t3a").removeHandler(listener)
    headers["T3A-Warnings"] = json.dumps(said[:10])
