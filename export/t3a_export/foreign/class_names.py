"""Class names, in the forms in which people keep them."""

import ast
import csv
import json
import logging
import re
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from t3a.base.errors import InputError
from t3a.base.names import fold, listing, tidy
from t3a.base.tables import SEPARATORS, Column, read_table
from t3a.data.folders import read_folders

log = logging.getLogger(__name__)

LARGEST_FILE = 16 << 20
LIST_SUFFIXES = (".txt", ".json", ".csv", ".tsv", ".names", ".labels")
KEYS = ("id2label", "label_names", "classes", "labels", "names")  # where JSON and an ONNX file's metadata hold them
HEADERS = ("name", "names", "class name", "class names", "label", "labels", "class", "classes", "species", "category")
NUMBERED = re.compile(rf'"?(\d+)"?\s*[{SEPARATORS}:\s]\s*(.+)')


def class_names(given: str | None, own: list[str] | None, count: int) -> tuple[str, ...]:
    """One distinct name for each of a model's `count` outputs: those of `--classes`, or else the file's own."""
    names = own if given is None else read_names(given, "--classes")
    if names is None:
        raise InputError(
            f"The model does not name its {count:,} classes. Give them in the order of its outputs with --classes: as "
            "a,b,c, as a text or JSON file, or as the folder of labelled images that it was trained on."
        )
    if len(names) != count:
        raise InputError(
            f"The model has {count:,} outputs, but {len(names):,} class names were read: "
            f"{listing(map(repr, names), len(names))}. Give --classes one name for each output, and nothing else."
        )
    counts = Counter(map(fold, names))
    if repeated := sorted({name for name in names if counts[fold(name)] > 1}):
        log.info(
            "These names stand for several outputs, so each gains its number: %s", listing(repeated, len(repeated))
        )
    return tuple(name if counts[fold(name)] == 1 else f"{name} ({at})" for at, name in enumerate(names))


def read_names(given: str, option: str) -> list[str]:
    """`given` is a file, a folder of labelled images (its classes, sorted), or the names themselves."""
    path = Path(given)
    with suppress(OSError):  # a long list is no valid file name
        if path.is_dir():
            return sorted({sample.label for sample in read_folders(path.absolute(), "")})
        if path.suffix.lower() == ".xlsx" and (names := _from_table(path)):
            return names
        if path.is_file():
            text = _read(path)
            return (None if _is_structured(text) else _from_table(path)) or parse_names(text, given)
    if path.suffix.lower() in LIST_SUFFIXES:
        raise InputError(f"{option} {given} cannot be read; expected a file with one class name to a line.")
    return parse_names(given, option)


def _read(path: Path) -> str:
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is above the limit of {LARGEST_FILE >> 20} MiB for a list of class names.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _is_structured(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _from_table(path: Path) -> list[str] | None:
    """The names of a spreadsheet that has a header for them, in the order of its numbers if it has those."""
    columns = {"name": Column(HEADERS, required=True), "number": Column(("id", "index", "number", "class id"))}
    with ExitStack() as stack:
        try:
            table = stack.enter_context(read_table(path, columns))
        except InputError:
            return None
        rows = [(row["number"], tidy(row["name"]), table.where(row)) for row in table.rows]
    for number, name, where in rows:
        if not name or ("number" in table.headers and not re.fullmatch(r"\d{1,9}([.,]0+)?", number)):
            raise InputError(f"{where} has the name {name!r} and the number {number!r}; expected a class on each line.")
    return [name for _, name, _ in sorted(rows, key=lambda row: int(re.split("[.,]", row[0])[0] or 0))]


def parse_names(text: str, where: str) -> list[str]:
    """Read JSON, a Python literal, one name to a line with or without its number, or one line of names."""
    if _is_structured(text):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return _from_structure(parse(text.strip()))
        raise InputError(f"{where} holds no list of class names, and no map from each output's number to its name.")
    lines = [line for line in (line.strip(SEPARATORS + " ") for line in text.splitlines()) if line.strip()]
    if len(lines) == 1:
        cells = next(csv.reader(lines, delimiter=max(SEPARATORS, key=lines[0].count), skipinitialspace=True))
        return [tidy(cell) for cell in cells if cell.strip()]
    numbered = {int(found[1]): found[2] for line in lines if (found := NUMBERED.fullmatch(line))}
    if len(numbered) == len(lines) and _consecutive(numbered):
        lines = [numbered[number] for number in sorted(numbered)]
    return [tidy(line.strip('"')) for line in lines]


def _from_structure(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = next((value[key] for key in KEYS if key in value), value)
    if isinstance(value, dict):
        by_name = all(isinstance(number, int) for number in value.values())  # as torchvision's class_to_idx
        numbered = {int(number): name for number, name in (map(reversed, value.items()) if by_name else value.items())}
        if not _consecutive(numbered):
            raise ValueError
        value = [numbered[number] for number in sorted(numbered)]
    names = [name[-1] if isinstance(name, list) and name else name for name in value]  # Keras: [synset, name]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError
    return [tidy(name) for name in names]


def _consecutive(numbered: dict[int, str]) -> bool:
    return min(numbered, default=2) in (0, 1) and max(numbered) - min(numbered) + 1 == len(numbered)
