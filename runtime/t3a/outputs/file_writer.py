"""Where an output goes: standard output, a pipe, or a file that is replaced whole or not at all."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from t3a.base.atomic import replacing
from t3a.base.errors import InputError, StoreError
from t3a.base.tables import as_text

Cell = str | int | float | bool | None
AddRow = Callable[[Iterable[Cell]], object]


@contextmanager
def writing(path: Path | None, *, bom: bool = False) -> Iterator[TextIO]:
    """Yield UTF-8 text to write to. Excel needs the `bom` to show accents; most programs are better without."""
    if path is None:
        sys.stdout.flush()
        out = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
        try:
            yield out
        finally:
            out.detach()
        return
    with drafting(path) as draft, draft.open("w", encoding="utf-8-sig" if bom else "utf-8", newline="") as file:
        yield file


def is_pipe_or_device(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the place of `path`, and tell the user what to do if it cannot.

    A pipe or a device is written into, and a link is followed.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder; expected the name of a file to write")
    if is_pipe_or_device(path):
        yield path
        return
    draft = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(os.path.realpath(path))) as draft:
            yield draft
    except OSError as error:
        if draft and isinstance(error, PermissionError):
            problem = "another program, such as a spreadsheet, has locked it. Close it there"
        else:
            problem = f"{error.strerror or error}. Make room, or choose a folder that can be written to"
        raise StoreError(
            f"cannot write {path}: {problem}, and run the same command again. The results are safe in the store."
        ) from error


@contextmanager
def writing_table(path: Path | None, header: Sequence[str], *, bom: bool = False) -> Iterator[AddRow]:
    """Yield a function that adds a row to a CSV, in which text stays text."""
    with writing(path, bom=bom) as file:
        writer = csv.writer(file)
        writer.writerow(header)
        yield lambda cells: writer.writerow(map(cell_text, cells))


def rounded(probability: float | None) -> float | None:
    return None if probability is None else round(probability, 4)


def cell_text(value: Cell) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return as_text(value) if isinstance(value, str) else "" if value is None else str(value)
