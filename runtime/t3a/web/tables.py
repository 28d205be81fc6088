"""The tables of `t3a results`, as downloads. A client sends the content of its CSVs, and never a path."""

import json
import logging
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import Base64Bytes, Field

from t3a.base.errors import InputError
from t3a.base.names import unknown
from t3a.outputs import formats
from t3a.web.folder import Folder, NotFoundError
from t3a.web.marks import Strict

FILES = {
    "csv": "frames.csv",
    "visits": "visits.csv",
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
    deployments: Base64Bytes | None = None
    species: str | None = None
    occasion: int | None = Field(default=None, ge=1, le=3660)
    names: Base64Bytes | None = None  # Camtrap DP's table of scientific names
    title: str | None = None
    contact: str | None = None
    sampling_design: Design | None = None
    capture_method: Literal["activityDetection", "timeLapse"] | None = None


def download(folder: Folder, format: str, asked: Options, deployments: Path | None) -> Response:
    if format not in FILES:
        raise NotFoundError(unknown("table", format[:80], FILES))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="t3a-")))
        path, package = scratch / FILES[format], format == "camtrap-dp"
        options = asked.model_dump(exclude={"deployments", "names"})
        options["deployments"] = _saved(scratch / "deployments.csv", asked.deployments) or deployments
        if package:
            options["species"] = str(_saved(scratch / "species.csv", asked.names) or "")
        try:
            with folder.reading_at_length() as results, _warnings() as warnings:
                options["camera"] = results.camera(asked.camera).name if asked.camera else None
                formats.write_format(results, format, scratch / format if package else path, formats.Options(**options))
        except InputError as error:
            raise InputError(str(error).replace(str(scratch / "_")[:-1], "")) from None
        if package:
            shutil.make_archive(str(scratch / format), "zip", scratch / format)
        headers = {
            "Content-Disposition": f'attachment; filename="{path.name}"',
            "Content-Length": str(path.stat().st_size),
            "T3A-Warnings": json.dumps(warnings[:10]),
        }
        return StreamingResponse(_content(path, stack.pop_all()), headers=headers, media_type=KINDS[path.suffix])


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Collect what the command would have printed beside its table."""
    said, thread, logger = list[str](), threading.get_ident(), logging.getLogger("t3a.outputs")

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            said.extend([record.getMessage()[:300]] if record.thread == thread else ())

    logger.addHandler(listener := Listener(logging.WARNING))
    try:
        yield said
    finally:
        logger.removeHandler(listener)


def _saved(path: Path, content: bytes | None) -> Path | None:
    if content is not None:
        path.write_bytes(content)
    return None if content is None else path


def _content(path: Path, scratch: ExitStack) -> Iterator[bytes]:
    with scratch, path.open("rb") as file:
        yield from iter(lambda: file.read(1 << 20), b"")
