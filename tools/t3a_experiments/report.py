"""Writes all that a sweep's records give: tables in three formats, figures, and the results as one CSV."""

import json
from collections.abc import Sequence
from pathlib import Path

from t3a.base.atomic import replacing
from t3a_experiments.figures import make_figures
from t3a_experiments.formats import Cell, Table
from t3a_experiments.jobs import Job
from t3a_experiments.summary import Place, Row, Summary
from t3a_experiments.tables import make_tables

FIGURES = ("accuracy", "entropy", "frames", "seconds_per_frame")
OWN_FILES = ("table[123]*.*", "runtime.*", "targets-*.*", "figure[12]*.*")


def write_report(jobs: Sequence[Job], folder: Path) -> str:
    """Returns the tables by target, as Markdown."""
    summary = Summary(jobs)
    tables, figures = dict(make_tables(summary)), dict(make_figures(summary))
    texts = {"results.csv": _results(summary).csv()}
    for name, table in tables.items():
        texts |= {f"{name}.md": table.markdown(), f"{name}.csv": table.csv(), f"{name}.tex": table.latex()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")
    for name, figure in figures.items():
        for suffix in ("png", "pdf"):
            with replacing(folder / f"{name}.{suffix}") as draft:
                figure.savefig(draft, dpi=130)
    for path in (path for pattern in OWN_FILES for path in folder.glob(pattern)):
        if path.suffix in (".md", ".csv", ".tex", ".png", ".pdf") and path.stem not in tables | figures:
            path.unlink()  # an earlier form of the config made it
    return "\n".join(table.markdown() for name, table in tables.items() if name.startswith("targets-"))


def _results(summary: Summary) -> Table:
    rows = []
    for row, results in summary.results.items():
        chosen = summary.chosen(row)
        for place, result in results.items():
            names = (*place, *row, place in chosen, json.dumps(result.get("setting", {})))
            rows.append([*(Cell(str(name)) for name in names), *(Cell("", (result.get(key),)) for key in FIGURES)])
    return Table(
        "", [(name,) for name in (*Place._fields, *Row._fields, "chosen_trial", "setting", *FIGURES)], rows, ""
    )
