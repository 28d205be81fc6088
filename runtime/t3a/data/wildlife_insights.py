"""DATA as the `images.csv` of a download from Wildlife Insights."""

import logging
from dataclasses import replace
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import bare
from t3a.base.tables import Column, Row, read_table
from t3a.data.listed_paths import forward
from t3a.data.samples import MACHINE_LABELS, Columns, Sample
from t3a.data.spreadsheet import HEADERS, labelled_rows, read_rows, times_of
from t3a.data.uploads import Upload, placed

logger = logging.getLogger(__name__)

OWN_HEADERS = HEADERS | {
    "file": (*HEADERS["file"], "location"),
    "label": ("common name", "species"),
    "domain": ("deployment id",),  # its `location` is the picture's address
}
MORE = {
    name: Column((name,))
    for name in (
        "deployment_id",
        "location",
        "is_blank",
        "wi_taxon_id",
        "genus",
        "species",
        "common_name",
        "identified_by",
    )
}
UNIDENTIFIED = ("nocvresult", "nocvresultnocvresult", "unknown", "unknownspecies", "unidentified", "corrupted")


def is_wildlife_insights(path: Path) -> bool:
    try:
        with read_table(path, {**MORE, "label": Column(("label",))}) as table:
            found = table.headers.keys()
    except InputError:  # the reader of ordinary tables words it better
        return False
    marked = "is_blank" in found or "wi_taxon_id" in found or {"genus", "species", "common_name"} <= found
    return marked and "deployment_id" in found and "label" not in found


def read_wildlife_insights(path: Path, columns: Columns, root: Path | None, *, alone: bool = True) -> list[Sample]:
    table, rows = read_rows(path, columns, OWN_HEADERS, MORE, alone=alone)
    if (header := bare(table.headers["label"])) in ("commonname", "species"):
        rows = [replace(row, cells={**row.cells, "label": _label(row, header == "species")}) for row in rows]
    rows = labelled_rows(table, rows)
    if guesses := sum(bare(row["identified_by"]) == "computervision" for row in rows):
        logger.warning(MACHINE_LABELS, path.name, guesses)
    uploads = [
        Upload(
            Sample(Path(), row["label"], row["domain"] or path.stem, time, row.value("sequence") or None),
            row["file"] if "/" in forward(row["file"]) else row["location"] if "://" in row["location"] else "",
            row["file"],
            row["deployment_id"],
        )
        for row, time in zip(rows, times_of(table, rows), strict=True)
    ]
    return placed(uploads, path, root)


def _label(row: Row, scientific: bool) -> str:
    """`species` holds only the second word of a scientific name, which a bear and a hare may share."""
    common, genus, species = (row.value(name) for name in ("common_name", "genus", "species"))
    binomial = species if species.startswith(f"{genus} ") else f"{genus} {species}".strip()
    label = (binomial or common) if scientific else (common or binomial)
    if bare(label) == "blank" or (not label and bare(row["is_blank"]) in ("1", "10", "true", "yes")):  # or 1.0
        return "empty"
    return "" if bare(label) in UNIDENTIFIED else label
