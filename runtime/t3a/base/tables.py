"""The one reader of the CSVs that users supply, however a spreadsheet saved them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import bare, listing

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"})  # as R, pandas and spreadsheets write it
FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")


@dataclass(frozen=True)
class Column:
    """A column to look for. Of its `headers`, the first that the file has is taken."""

    headers: Sequence[str]
    required: bool = False
    option: str | None = None  # the command-line option that names another header


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, key: str) -> str:
        """The cell without the space around it. It is "" where the table lacks the column."""
        return self.cells.get(key, "")

    def value(self, key: str) -> str:
        """The cell, or "" where it holds a mark for a missing value, such as NA."""
        return "" if self[key] in MISSING else self[key]


@dataclass(frozen=True)
class Table:
    path: Path
    headers: Mapping[str, str]  # the columns that were found, as the file spells them
    rows: Iterator[Row]

    def where(self, row: Row) -> str:
        return f"{self.path}, line {row.line}"


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. `read_table` takes it off again."""
    return f"'{cell}" if FORMULA.match(cell) else cell


@contextmanager
def read_table(path: Path, columns: Mapping[str, Column]) -> Iterator[Table]:
    """Find the header and the separator, and stream the rows that are not empty, with cells under `columns`' keys."""
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}; expected a CSV file")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            top = list(islice(file, HEADER_WITHIN))
            separator, line, header = _find_header(path, top, columns)
            places = _place(path, line, header, columns)
            rows = _rows(path, chain(top[line:], file), separator, line, len(header), places)
            yield Table(path, {key: header[at] for key, at in places.items()}, rows)
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text: it is a workbook, or was saved in another encoding. "
            'Save it from the spreadsheet as "CSV UTF-8".'
        ) from None


def _find_header(path: Path, top: list[str], columns: Mapping[str, Column]) -> tuple[str, int, list[str]]:
    """The first row that names the most columns; failing any, the widest, to show in the error."""
    wanted = [{bare(header) for header in column.headers} for column in columns.values()]
    best, found = (0, 0), None
    for separator in SEPARATORS:
        reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                names = {bare(cell) for cell in cells} - {""}
                known = sum(not names.isdisjoint(headers) for headers in wanted)
                score = (known, 0 if known else len(names))
                if score > best:
                    best, found = score, (separator, reader.line_num, [cell.strip() for cell in cells])
        except csv.Error:  # under the right separator, `_rows` reports it with its line
            continue
    if found is None:
        expected = ",".join(column.headers[0] for column in columns.values() if column.required)
        raise InputError(f"{path} holds no table; expected a header such as {expected}, and rows beneath it")
    return found


def _place(path: Path, line: int, header: list[str], columns: Mapping[str, Column]) -> dict[str, int]:
    names = [bare(cell) for cell in header]
    places = {}
    for key, column in columns.items():
        name = next((bare(wanted) for wanted in column.headers if bare(wanted) in names), None)
        if name is not None:
            if names.count(name) > 1:
                raise InputError(
                    f"{path}, line {line}: {names.count(name)} columns are called {header[names.index(name)]!r}. "
                    "Rename all but the one to use."
                )
            places[key] = names.index(name)
        elif column.required:
            present = [repr(cell[:40]) for cell in header if cell]
            fix = f"Name the column with {column.option}." if column.option else "Add it, or rename the one to use."
            raise InputError(
                f"{path} has no {column.headers[0]!r} column. "
                f"Its header, on line {line}, has {listing(present, len(present), 20)}. {fix}"
            )
    return places


def _rows(
    path: Path, lines: Iterator[str], separator: str, above: int, width: int, places: Mapping[str, int]
) -> Iterator[Row]:
    # Strict, because a quote that is never closed would otherwise swallow every row after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {line} has {len(cells)} cells, but the header has {width}. "
                    f"Put quotes around a value that holds {separator!r}."
                )
            if "".join(cells).strip():
                yield Row(line, {key: _plain(cells[at]) for key, at in places.items() if at < len(cells)})
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line} is not valid CSV ({error}). Look for a stray quote, or save it again as CSV UTF-8."
        ) from None


def _plain(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
