"""The one reader of the tables that users supply, however a spreadsheet saved them."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import bare, listing
from t3a.base.workbook import ZIP, sheets

logger = logging.getLogger(__name__)

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines
SAMPLED = 200  # different values of each column that is not used
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"})  # as R, pandas and spreadsheets write it
FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")


@dataclass(frozen=True)
class Column:
    """A column to look for. Of its `headers`, the first that the file has is taken."""

    headers: Sequence[str]
    required: bool = False
    option: str | None = None  # the command-line option that names another header
    numbered: bool = False  # whether Species1 is Species, and Species2 is read too, under the key with a 2 behind it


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
    unused: Mapping[str, set[str]]  # by header, some values of each other column, from the rows read so far

    def where(self, row: Row) -> str:
        return f"{self.path}, line {row.line}"

    def numbered(self, key: str) -> list[str]:
        """The keys that a `numbered` column was found under: "label", "label2" and so on."""
        return [other for other in self.headers if other.rstrip("0123456789") == key]

    def unused_with(self, test: Callable[[str], object]) -> list[str]:
        """The headers, quoted, of the unused columns in which half of the values or more pass `test`."""
        passing = {header: sum(bool(test(value)) for value in values) for header, values in self.unused.items()}
        return [repr(header) for header, count in passing.items() if 2 * count >= len(self.unused[header]) > 0]

    def note_unused(self) -> None:
        """Once the rows are read, say which columns counted, if any that holds something did not."""
        if unused := self.unused_with(bool):
            used = ", ".join(map(repr, dict.fromkeys(self.headers.values())))
            logger.info("%s: used the columns %s, and not %s", self.path.name, used, listing(unused, len(unused), 20))


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. `read_table` takes it off again."""
    return f"'{cell}" if FORMULA.match(cell) else cell


@contextmanager
def read_table(path: Path, columns: Mapping[str, Column]) -> Iterator[Table]:
    """Find the header and the separator, and stream the rows that are not empty, with cells under `columns`' keys."""
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}; expected a CSV or .xlsx file")
    try:
        with path.open("rb") as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
            workbook = file.peek().startswith(ZIP)  # and not by its name, which an upload has lost
            parts: Mapping[str, Iterator[str]] = sheets(file) if workbook else {"": text}
            tops = {name: list(islice(lines, HEADER_WITHIN)) for name, lines in parts.items()}
            name, separator, line, header = _find_header(path, tops, "," if workbook else SEPARATORS, columns)
            others = [repr(other) for other, top in tops.items() if other != name and "".join(top).strip()]
            if others and any(column.required for column in columns.values()):  # or else it is only a look
                logger.warning("%s: read the sheet %r, and not %s", path.name, name, listing(others, len(others)))
            places = _place(path, line, header, columns)
            unused = {at: set[str]() for at in range(len(header)) if at not in places.values()}
            counts = Counter([*header, ""])
            titles = [one[:80] if counts[one] == 1 else f"{one} (column {at})" for at, one in enumerate(header, 1)]
            lines, width = chain(tops[name][line:], parts[name]), None if workbook else len(header)
            yield Table(
                path,
                {key: header[at] for key, at in places.items()},
                _rows(path, lines, separator, line, width, places, unused),
                {titles[at]: values for at, values in unused.items()},
            )
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text: it is an old workbook, or was saved in another encoding. "
            'Save it from the spreadsheet as .xlsx or "CSV UTF-8".'
        ) from None


def _find_header(
    path: Path, tops: Mapping[str, list[str]], separators: str, columns: Mapping[str, Column]
) -> tuple[str, str, int, list[str]]:
    """The first row, of any sheet, that names the most columns; failing any, the widest, to show in the error."""
    wanted = [set(_spellings(column)) for column in columns.values()]
    best, found = (0, 0), None
    for sheet, separator in product(tops, separators):
        reader = csv.reader(tops[sheet], delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                names = {bare(cell) for cell in cells} - {""}
                known = sum(not names.isdisjoint(headers) for headers in wanted)
                score = (known, 0 if known else len(names))
                if score > best:
                    best, found = score, (sheet, separator, reader.line_num, [cell.strip() for cell in cells])
        except csv.Error:  # under the right separator, `_rows` reports it with its line
            continue
    if found is None:
        expected = ",".join(column.headers[0] for column in columns.values() if column.required)
        raise InputError(f"{path} holds no table; expected a header such as {expected}, and rows beneath it")
    return found


def _spellings(column: Column) -> list[str]:
    return [bare(header) + mark for header in column.headers for mark in ("", "1")[: 1 + column.numbered]]


def _place(path: Path, line: int, header: list[str], columns: Mapping[str, Column]) -> dict[str, int]:
    names = [bare(cell) for cell in header]
    places = {}
    for key, column in columns.items():
        name = next((wanted for wanted in _spellings(column) if wanted in names), None)
        if name is not None:
            if names.count(name) > 1:
                raise InputError(
                    f"{path}, line {line}: {names.count(name)} columns are called {header[names.index(name)]!r}. "
                    "Rename all but the one to use."
                )
            places[key] = names.index(name)
            stem = name.removesuffix("1")
            for at, other in enumerate(names if column.numbered else ()):
                if other != name and (found := re.fullmatch(rf"{stem}(\d+)|second{stem}", other)):
                    places[f"{key}{found[1] or 2}"] = at
        elif column.required:
            present = [repr(cell[:40]) for cell in header if cell]
            fix = f"Name the column with {column.option}." if column.option else "Add it, or rename the one to use."
            raise InputError(
                f"{path} has no {column.headers[0]!r} column. "
                f"Its header, on line {line}, has {listing(present, len(present), 20)}. {fix}"
            )
    return places


def _rows(
    path: Path,
    lines: Iterator[str],
    separator: str,
    above: int,
    width: int | None,
    places: Mapping[str, int],
    unused: Mapping[int, set[str]],
) -> Iterator[Row]:
    # Strict, because a quote that is never closed would otherwise swallow every row after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if width and "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {line} has {len(cells)} cells, but the header has {width}. "
                    f"Put quotes around a value that holds {separator!r}."
                )
            for at, cell in enumerate(cells):
                if at in unused and len(unused[at]) < SAMPLED and cell.strip() not in MISSING:
                    unused[at].add(cell.strip())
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
