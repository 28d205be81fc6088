"""DATA as a table: `file,label,domain`, a user's own columns, Timelapse's, or camtrapR's record table."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import ROLE_WORDS, bare, listing
from t3a.base.tables import Column, Row, Table, read_table
from t3a.base.times import TIME_OF_DAY, parse_times
from t3a.data.listed_paths import forward, locate
from t3a.data.samples import Columns, Sample
from t3a.media.box import Box

logger = logging.getLogger(__name__)

HEADERS: dict[str, tuple[str, ...]] = {
    "file": ("file", "file path", "image path", "path", "file name", "image", "image name", "photo", "relative path"),
    "label": ("label", "species", "class", "category", "common name"),
    "domain": ("domain", "camera", "camera id", "location", "site", "station", "deployment", "deployment id"),
    "time": ("date time", "timestamp", "date time original", "date captured", "time", "date"),
    "sequence": ("sequence", "sequence id", "seq id", "burst", "event id"),
}
BOX = {name: Column((name,)) for name in Box._fields}
FOLDER = Column(("relative path",))  # Timelapse keeps a file's folder apart from its name
EPITHET = re.compile(r"[a-z]+(us|is|a|um|i|ns|es)")  # as most second words of scientific names end
WORDS = re.compile(r"[^\W\d][^\d/.\\]*")


def read_spreadsheet(path: Path, columns: Columns, root: Path | None, *, alone: bool = True) -> list[Sample]:
    """The labelled rows, in the file's order. Without a domain column, they are one domain, named after the file."""
    more = {
        **BOX,
        "folder": FOLDER,
        **{name: Column((name,)) for name in ("directory", "station", "genus", "common name")},
    }
    table, rows = read_rows(path, columns, HEADERS, more, alone=alone)
    # A second species makes a second row of its picture.
    further = [
        replace(row, cells={**row.cells, "label": row[key]})
        for key in table.numbered("label")[1:]
        for row in rows
        if row.value(key)
    ]
    rows = _whole_names(table, labelled_rows(table, rows)) + labelled_rows(table, further)
    _check_unused(table, {row["label"] for row in rows}, named=bool(columns.label))
    # camtrapR's record table has a file's folder under Directory, and names a Camera only within its Station.
    camtrap_r = "directory" in table.headers and "folder" not in table.headers
    nested = camtrap_r and columns.domain is None and bare(table.headers.get("domain", "")) == "camera"
    files = []
    if camtrap_r:
        with suppress(InputError):  # the names alone may still be found
            files = locate([file_of(row, "directory") for row in rows], path, root)
    files = files or locate([file_of(row) for row in rows], path, root)
    domains = [f"{row['station']}/{row['domain']}" if nested and row["station"] else row["domain"] for row in rows]
    return [
        Sample(file, row["label"], domain or path.stem, time, row.value("sequence") or None, 0, box_of(table, row))
        for row, file, domain, time in zip(rows, files, domains, times_of(table, rows), strict=True)
    ]


def _whole_names(table: Table, rows: list[Row]) -> list[Row]:
    """`species` may hold only the second word of a scientific name, which a bear and a hare can share."""
    key = "genus" if "genus" in table.headers else "common name"
    pairs = {(row["label"], row[key]) for row in rows if row.value(key)}
    words = {word for word, _ in pairs}
    latin = 2 * sum(bool(EPITHET.fullmatch(word.lower())) for word in words) > len(words)
    shared = key == "genus" and len(words) < len(pairs) and " " not in "".join(words)
    if bare(table.headers["label"]) != "species" or not (latin or shared):
        return rows
    logger.info(
        "%s: 'species' holds half of each name, so the labels come with %r", table.path.name, table.headers[key]
    )
    names = {pair: pair[1] if key != "genus" else f"{pair[1]} {pair[0]}" for pair in pairs if " " not in pair[0]}
    return [
        replace(row, cells={**row.cells, "label": names.get((row["label"], row[key]), row["label"])}) for row in rows
    ]


def _check_unused(table: Table, labels: set[str], *, named: bool) -> None:
    """Another column may hold the species, or a second one."""
    table.note_unused()
    header, known = table.headers["label"], set(map(bare, labels))
    rivals = table.unused_with(WORDS.fullmatch) + [
        repr(table.headers[key]) for key in ("common name",) if table.headers.get(key, header) != header
    ]
    coarse = all(label.isdigit() or label == "animal" or label in ROLE_WORDS for label in known)
    if coarse and known - ROLE_WORDS.keys() and rivals and not named and bare(header) != "label":
        raise InputError(
            f"{table.path} has no species under {header!r}, but {listing(sorted(labels), len(labels))}. "
            f"Name the column of labels with --label-column: that one, or one of {listing(rivals, len(rivals))}."
        )
    others = table.unused_with(lambda value: not value.isdigit() and bare(value) in known)
    if others := [other for other in others if not other.endswith("_label'")]:  # our own tables have the model's
        fix = f"If that is a second species, name the column '{header}2'."
        logger.warning("%s: the labels under %s are not used. %s", table.path.name, ", ".join(others), fix)


def read_rows(
    path: Path, columns: Columns, headers: Mapping[str, Sequence[str]], more: Mapping[str, Column], *, alone: bool
) -> tuple[Table, list[Row]]:
    """Read the columns that the user named, or else those with the usual `headers`, and `more`."""
    named = asdict(columns)
    wanted = {
        key: _column(key, header, headers[key], alone)
        for key, header in named.items()
        if header != "" or key in ("file", "label")
    }
    with read_table(path, {**wanted, **more, "date": Column(("date",))}) as table:
        listed = list(table.rows)
    for key in headers:
        if key in table.headers and bare(table.headers[key]) not in (key, bare(named[key] or "")):
            logger.info("%s: taking the column %r as the %s", path.name, table.headers[key], key)
    return table, listed


def labelled_rows(table: Table, listed: Sequence[Row]) -> list[Row]:
    path = table.path
    rows = [row for row in listed if row.value("label")]
    if len(rows) < len(listed):
        blank = (row.line for row in listed if not row.value("label"))
        logger.info("%s: skipped rows without a label, on lines %s", path.name, listing(blank, len(listed) - len(rows)))
    for row in rows:
        for key in ("file", "domain"):
            if key in table.headers and not row[key]:
                raise InputError(
                    f"{table.where(row)} has the label {row['label']!r}, but nothing under {table.headers[key]!r}. "
                    "Fill it in, or delete the row."
                )
    return rows


def file_of(row: Row, folder_key: str = "folder") -> str:
    """A row's path, with forward slashes, from its `file` cell and the cell that holds its folder."""
    folder, name = forward(row[folder_key]).rstrip("/"), forward(row["file"])
    if folder == name or folder.endswith(f"/{name}"):
        return folder
    return f"{folder}/{name}" if folder and "/" not in name else name


def _column(key: str, header: str | None, usual: Sequence[str], alone: bool) -> Column:
    option = f"--{key}-column"
    if not header:
        return Column(usual, key in ("file", "label"), option, numbered=key == "label")
    # Among several DATA, the option may be meant for another file, so this one's standard header serves too.
    return Column((header,) if alone else (header, key), True, option, numbered=key == "label")


def box_of(table: Table, row: Row) -> tuple[Box, ...]:
    cells = [row.value(name) for name in BOX]
    if not any(cells) or not BOX.keys() <= table.headers.keys():  # x and y alone may be a camera's place
        return ()
    try:
        return (Box.checked(cell.replace(",", ".") for cell in cells),)
    except ValueError:
        raise InputError(
            f"{table.where(row)} has the box {cells}; expected x, y, width and height as shares of the picture, from 0 "
            "to 1, or four blanks. Divide pixels by the picture's size, or rename these columns if they are no box."
        ) from None


def times_of(table: Table, rows: list[Row]) -> list[datetime | None]:
    texts = [row.value("time") for row in rows]
    for at, row in enumerate(rows):
        if TIME_OF_DAY.fullmatch(texts[at]) and "date" in table.headers:
            texts[at] = f"{row['date']} {texts[at]}" if row.value("date") else ""
    try:
        times = parse_times(texts, [table.where(row) for row in rows])
    except InputError as error:
        raise InputError(f'{error} Or do without that column: --time-column=""') from None
    return [time and time.replace(tzinfo=None) for time in times]
