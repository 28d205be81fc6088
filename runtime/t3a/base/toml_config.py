"""The one reader of the TOML files that users write. No message about one quotes a value that could be a password."""

import re
import sys
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from t3a.base.errors import InputError
from t3a.base.names import unknown

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Table(BaseModel):
    """Validators get the file's folder as their context."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError("expected a table of keys, under a [heading] of its own")
        for key in table.keys() - cls.model_fields.keys():
            raise ValueError(unknown("key", key, list(cls.model_fields)))
        return table


Parsed = TypeVar("Parsed", bound=Table)


def read_toml(path: Path, kind: type[Parsed]) -> Parsed:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in quotes, and in 'single quotes' if it has a backslash."
        ) from None
    try:
        return kind.model_validate(table, context=path.absolute().parent)
    except ValidationError as error:
        faults = [_worded(fault) for fault in error.errors()]
    raise InputError(f"in {path}, " + "\n  and ".join(faults))


def _worded(fault: Any) -> str:
    place, value = ".".join(map(str, fault["loc"])), fault["input"]
    if fault["type"] == "missing":
        return f"the key {place} is missing"
    if fault["type"] == "value_error":
        return f"{place}: {fault['ctx']['error']}" if place else str(fault["ctx"]["error"])
    harmless = isinstance(value, int | float) or fault["type"] == "literal_error"
    shown = f" is {value!r}" if harmless and fault["loc"][-1] != "password" else ""
    return f"{place}{shown}: {re.sub('^Input', 'it', fault['msg'])}"
