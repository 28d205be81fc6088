"""The paper's Tables 1 to 3, and those that it lacks. Each is a choice of a summary's rows."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from t3a.adjusters import ADJUSTERS
from t3a_experiments.formats import Cell, Table
from t3a_experiments.summary import Estimate, Row, Summary, p_value
from t3a_training.algorithms import ALGORITHMS

STREAMS = {"paper": "shuffled, batch 32", "single": "shuffled, batch 1", "capture": "capture order, batch 1"}
NOTE = (
    "Accuracy in %, as the mean ± standard error over seeds. Bold is above the plain head. The gain and p are over "
    "all pairs of target and seed, by a one-sided paired t-test (* p ≤ 0.05, ** p ≤ 0.01)."
)
Label = tuple[str, Callable[[Row], str]]


def make_tables(summary: Summary) -> Iterator[tuple[str, Table]]:
    """With their file names. The paper's are on the config's first stream, algorithm or backbone, from PyTorch."""
    rows = [row for row in summary.results if row.engine != "fine-tune"]
    first = rows[0]
    main = [row for row in rows if (row.engine, row.stream) == ("pytorch", first.stream)]
    fair = [row for row in main if not row.oracle]

    def method(row: Row) -> str:
        return summary.titles[row.method] + (" (oracle)" if row.oracle else "")

    def engine(row: Row) -> str:
        precisions = sorted(set(filter(None, (result.get("precision") for result in summary.chosen(row).values()))))
        return "PyTorch" if row.engine == "pytorch" else ", ".join(["ONNX runtime", *precisions])

    algorithm: Label = ("Algorithm", lambda row: ALGORITHMS[row.algorithm].__name__)
    backbone: Label = ("Backbone", lambda row: row.backbone)
    how: list[Label] = [("Stream", lambda row: STREAMS[row.stream]), ("Engine", engine), ("Method", method)]
    stream, trained = STREAMS[first.stream], f"trained by {algorithm[1](first)}"

    shown = [row for row in fair if row.backbone == first.backbone]
    yield "table1", _table(summary, f"Table 1: algorithms, on {first.backbone}; {stream}", shown, [algorithm, how[2]])
    shown = [row for row in fair if row.algorithm == first.algorithm]
    adjusted = [row for row in shown if row.method in ADJUSTERS]
    yield "table2", _table(summary, f"Table 2: backbones, {trained}; {stream}", adjusted, [backbone, how[2]])
    title = f"Table 3: test-time methods, on models {trained}; {stream}"
    yield "table3", _table(summary, title, shown, [backbone, how[2]], timed=True)
    if any(row.oracle for row in main):
        oracles = [row._replace(oracle=True) if row._replace(oracle=True) in main else row for row in shown]
        title += ". Oracle: settings chosen with the target's labels, which no deployment has"
        yield "table3-oracle", _table(summary, title, oracles, [backbone, how[2]], timed=True)

    order = {name: list(dict.fromkeys(getattr(row, name) for row in rows)) for name in Row._fields}
    keys = ("algorithm", "backbone", "stream", "engine", "method", "oracle")
    rows.sort(key=lambda row: [order[name].index(getattr(row, name)) for name in keys])
    labels = [label for label, name in zip([algorithm, backbone], keys, strict=False) if len(order[name]) > 1] + how
    if len(order["stream"]) > 1 or len(order["engine"]) > 1:
        yield (
            "runtime",
            _table(summary, "Engines and streams", [row for row in rows if not row.oracle], labels, timed=True),
        )
    for dataset in summary.targets:
        yield f"targets-{dataset}", _table(summary, f"{dataset}, by target", rows, labels, dataset=dataset)


def _table(
    summary: Summary,
    title: str,
    rows: Sequence[Row],
    labels: list[Label],
    *,
    timed: bool = False,
    dataset: str | None = None,
) -> Table:
    """Its columns are the datasets, or the targets of one."""
    spots = (
        [(dataset, one) for one in summary.targets[dataset]] if dataset else [(one, None) for one in summary.targets]
    )
    columns: list[tuple[str, ...]] = [(name,) for name, _ in labels]
    columns += [(name, f"{name} error", f"{name} seeds") for name in (target or data for data, target in spots)]
    columns += [("Avg",), ("Gain",), ("p",), *([("ms a frame",)] if timed else [])]
    lines = []
    for row in rows:
        own, plain = (
            [summary.estimate(values, *spot) for spot in spots] for values in map(summary.values, (row, row.plain))
        )
        cells = [Cell(label(row)) for _, label in labels]
        cells += [_accuracy(one, base, len(summary.seeds)) for one, base in zip(own, plain, strict=True)]
        cells.append(_plain(100 * np.mean([one.mean for one in own if one]) if all(own) else None, ".1f"))
        gains = [
            gain for place, gain in summary.gains(row).items() if dataset in (None, place.dataset) and row != row.plain
        ]
        cells += [_plain(100 * np.mean(gains) if gains else None, "+.1f"), _significance(p_value(gains))]
        if timed:
            seconds = list(summary.values(row, "seconds_per_frame").values())
            cells.append(_plain(1000 * np.median(seconds) if seconds else None, ".1f"))
        lines.append(cells)
    note = NOTE + (f" Only each stream's first {summary.frames:,} frames were used." if summary.frames else "")
    note += f" Jobs unfinished or failed: {summary.unfinished:,}." if summary.unfinished else ""
    return Table(title, columns, lines, note)


def _accuracy(own: Estimate | None, plain: Estimate | None, seeds: int) -> Cell:
    if own is None:
        return Cell("not run", (None, None, 0))
    error = None if own.error is None else 100 * own.error
    text = f"{100 * own.mean:.1f}" + ("" if error is None else f" ± {error:.1f}")
    text += f" ({own.seeds} of {seeds} seeds)" if own.seeds < seeds else ""
    return Cell(text, (100 * own.mean, error, own.seeds), bold=plain is not None and own.mean > plain.mean)


def _plain(value: float | np.floating | None, form: str) -> Cell:
    return Cell("", (None,)) if value is None else Cell(format(value, form), (float(value),))


def _significance(p: float | None) -> Cell:
    if p is None:
        return Cell("", (None,))
    return Cell(("< 0.001" if p < 0.001 else f"{p:.3f}") + (" **" if p <= 0.01 else " *" if p <= 0.05 else ""), (p,))
