"""The sheets of an .xlsx workbook, as the lines of CSVs."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO

from t3a.base.errors import InputError

ZIP = b"PK\3\4"
MAX_BYTES = 256 << 20  # unpacked
MAX_ROWS = 1 << 20  # as in Excel


def sheets(file: BinaryIO) -> dict[str, Iterator[str]]:
    """Return the visible sheets by name. A formula gives the value that it had when the workbook was saved."""
    import openpyxl

    with _reading(file), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions that it would lose if it saved the file
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MiB")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    return {sheet.title: _lines(file, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


@contextmanager
def _reading(file: BinaryIO) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(f'{file.name} cannot be read as .xlsx: {error}. Save it as "CSV UTF-8".') from None


def _lines(file: BinaryIO, sheet: Any) -> Iterator[str]:
    sheet.reset_dimensions()  # which some programs state wrongly
    with _reading(file):
        for values in islice(sheet.values, MAX_ROWS):
            yield ",".join("" if value is None else _cell(value) for value in values) + "\n"


def _cell(value: object) -> str:
    """A workbook keeps a date alone as its midnight."""
    text = str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
    return '"' + " ".join(text.replace('"', '""').splitlines()) + '"'
