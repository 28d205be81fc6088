"""Photos a second, as bars."""

from pathlib import Path
from typing import Any

from benchmarks.speed.figures import CEILING, OURS, TITLES, Timings

COLOURS = {OURS: "#1b6e53", "bare": "#9cc5b5"}


def draw(backbones: list[Timings], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "t3a", "font.size": 10}):
        figure = Figure(figsize=(3 + 3.3 * len(backbones), 3.2), layout="constrained")
        for axes, timings in zip(
            figure.subplots(1, len(backbones), sharey=True, squeeze=False)[0], backbones, strict=True
        ):
            names = [name for name in timings.contenders if name != CEILING][::-1]
            rates = [timings.rate(name) for name in names]
            below = [rate - min(timings.rates(name)) for name, rate in zip(names, rates, strict=True)]
            above = [max(timings.rates(name)) - rate for name, rate in zip(names, rates, strict=True)]
            colours = [COLOURS.get(name, "#b8bcc2") for name in names]
            axes.barh([TITLES[name] for name in names], rates, xerr=[below, above], color=colours, ecolor="#555")
            for place, (name, rate) in enumerate(zip(names, rates, strict=True)):
                axes.annotate(f" {rate:.0f}", (0, place), va="center", color="white" if name == OURS else "black")
            if CEILING in timings.contenders:
                axes.axvline(timings.rate(CEILING), color="#555", linestyle=":")
                style: dict[str, Any] = {
                    "xycoords": axes.get_xaxis_transform(),
                    "ha": "right",
                    "va": "top",
                    "color": "#555",
                }
                axes.annotate("ceiling ", (timings.rate(CEILING), 1), **style)
            axes.set(title=timings.title, xlabel="photos a second, start-up included")
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(left=False)
        figure.savefig(path, metadata={"Date": None})
