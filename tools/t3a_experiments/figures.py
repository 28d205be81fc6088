"""The paper's Figures 1a to 1c and 2, for the config's first algorithm, backbone and stream."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from t3a_experiments.summary import Place, Row, Summary

Series = dict[str, dict[Place, float]]
SIZE = (4.8, 3.2)


def make_figures(summary: Summary) -> Iterator[tuple[str, Figure]]:
    """With their file names. A figure for which there is no record is left out."""
    plain = next(iter(summary.results))
    methods = [row for row in summary.results if row.plain == plain and not row.oracle and row != plain]
    on_sources = {place: result["tried"][0]["entropy"] for place, result in summary.chosen(plain).items()}
    on_target = summary.values(plain, "entropy")
    # The guarded adjuster's logits have no scale of their own until they are calibrated, so its entropy says nothing.
    adapted = {
        summary.titles[row.method]: summary.values(row, "entropy") for row in methods if row.method in ("t3a", "tent-c")
    }
    tuned = [row for row in summary.results if row[:2] == plain[:2] and row.engine == "fine-tune"]
    accuracy = {
        row.method: {place: 100 * value for place, value in summary.values(row).items()}
        for row in (plain._replace(stream="paper"), *tuned)
    }
    bars = {
        "figure1a": ({"source domains": on_sources, "target domain": on_target}, "Entropy of predictions (nats)"),
        "figure1b": ({"plain head": on_target, **adapted}, "Entropy on the target (nats)"),
        "figure1c": (accuracy, "Accuracy (%), with target labels"),
    }
    for name, (series, quantity) in bars.items():
        if sum(map(bool, series.values())) > 1:
            yield name, _bars(summary, series, quantity)
    if any(summary.gains(row, all_trials=True) for row in methods):
        yield "figure2", _violins(summary, methods)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def _places(summary: Summary, count: int, which: int) -> tuple[np.ndarray, float]:
    """Where the marks of one of `count` series stand, one for each dataset, and their width."""
    width = 0.8 / count
    return np.arange(len(summary.targets)) + (which - (count - 1) / 2) * width, width


def _finished(figure: Figure, summary: Summary, quantity: str) -> Figure:
    (axes,) = figure.axes
    axes.set_xticks(range(len(summary.targets)), list(map(_literal, summary.targets)))
    axes.set(ylabel=quantity, xlim=(-0.6, len(summary.targets) - 0.4))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def _bars(summary: Summary, series: Series, quantity: str) -> Figure:
    """Means over targets and seeds, with the standard error over seeds."""
    figure = Figure(SIZE, layout="constrained")
    axes = figure.subplots()
    for which, (label, values) in enumerate(series.items()):
        estimates = [summary.estimate(values, dataset) for dataset in summary.targets]
        means = [one.mean if one else np.nan for one in estimates]
        errors = [one.error if one and one.error else 0 for one in estimates]
        places, width = _places(summary, len(series), which)
        axes.bar_label(axes.bar(places, means, width, yerr=errors, label=_literal(label)), fmt="%.3g", fontsize=7)
    return _finished(figure, summary, quantity)


def _violins(summary: Summary, methods: list[Row]) -> Figure:
    """The gain on every model of every trial, with its quartiles."""
    figure = Figure((SIZE[0] * 1.5, SIZE[1]), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color="grey", linewidth=0.8)
    for which, row in enumerate(methods):
        (places, width), gains, colour = (
            _places(summary, len(methods), which),
            summary.gains(row, all_trials=True),
            f"C{which}",
        )
        axes.plot([], [], "s", color=colour, label=_literal(summary.titles[row.method]))
        for dataset, at in zip(summary.targets, places, strict=True):
            points = [100 * gain for place, gain in gains.items() if place.dataset == dataset]
            if len(set(points)) > 1:
                for body in axes.violinplot([points], [at], widths=0.9 * width, showextrema=False)["bodies"]:  # type: ignore[attr-defined]
                    body.set(facecolor=colour, alpha=0.6)
            if points:
                axes.hlines(
                    np.percentile(points, [25, 50, 75]),
                    at - width / 3,
                    at + width / 3,
                    "black",
                    "dashed",
                    linewidth=0.7,
                )
    return _finished(figure, summary, "Gain over the plain head (points)")
