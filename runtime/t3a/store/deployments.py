"""The table of deployments that a results folder keeps beside its database, where people can edit it."""

from pathlib import Path

from t3a.base.atomic import replacing

NAMES = ("deployments.csv", "deployments.xlsx")


def kept_deployments(folder: Path) -> Path | None:
    return next((path for name in NAMES if (path := folder / name).is_file()), None)


def keep_deployments(folder: Path, table: Path) -> None:
    """`table` has one of the NAMES, and replaces what was kept under either."""
    with replacing(folder / table.name) as draft:
        draft.write_bytes(table.read_bytes())
    for name in set(NAMES) - {table.name}:
        (folder / name).unlink(missing_ok=True)
