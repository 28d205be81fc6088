"""From the races' figures to the tables and the chart of docs/performance.md."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from benchmarks.speed.stages import STAGES, START

TITLES = {
    "t3a": "**t3a run**",
    "openvino:default": "OpenVINO, NNCF's default int8",
    "openvino:float0": "OpenVINO, its more exact int8",
    "openvino:float25": "OpenVINO, a quarter in float",
    "openvino:ours": "OpenVINO, on our int8 graph",
    "openvino:float100": "OpenVINO, bf16",
    "openvino:fp32": "OpenVINO, fp32",
    "eager": "PyTorch, eager",
    "tutorial": "onnxruntime fp32, as in tutorials",
}
Figures = dict[str, Any]


def interval(values: Iterable[float]) -> str:
    """The geometric mean of the rounds, with Student's 95% interval."""
    from scipy.stats import t

    logs = np.log(list(values))
    reach = t.ppf(0.975, len(logs) - 1) * logs.std(ddof=1) / len(logs) ** 0.5
    return "{:.2f} ({:.2f} to {:.2f})".format(*np.exp(logs.mean() + np.array([0, -reach, reach])))


def _table(header: Iterable[str], rows: Iterable[Iterable[str]], words: int = 1) -> str:
    header = list(header)
    sides = ["---"] * words + ["--:"] * (len(header) - words)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, sides, *rows))


def _mean(model: Figures, name: str, figure: str) -> float:
    return mean(laps[name][figure] for laps in model["rounds"])


def _contenders(title: str, model: Figures) -> Iterator[list[str]]:
    for name in sorted(model["fidelity"], key=list(TITLES).index):
        fidelity, ours = model["fidelity"][name], name == "t3a"
        yield [
            title if ours else "",
            TITLES[name],
            f"{model['photos'] / _mean(model, name, 'wall'):.1f}",
            "" if ours else interval(laps[name]["wall"] / laps["t3a"]["wall"] for laps in model["rounds"]),
            f"{100 * fidelity['accuracy']:.1f}" + (f" ({100 * fidelity['plain']:.1f})" if ours else ""),
            f"{fidelity['cosine']:.3f}" if "cosine" in fidelity else "",
            f"{model['first'][name]['wall']:.1f}",
            f"{_mean(model, name, 'memory') / 1e6:,.0f}",
        ]


def _stages(model: Figures, cores: int) -> dict[str, str]:
    laps, each = [laps["stages"] for laps in model["rounds"]], 1000 / model["photos"]
    parts = {stage: mean(lap["output"][stage] for lap in laps) for stage in (START, *STAGES)}
    parts["Idle cores"] = mean(cores * lap["wall"] - lap["cpu"] for lap in laps)
    whole = cores * _mean(model, "t3a", "wall")
    ceiling = (laps["bare"]["output"]["work"] / cores / laps["t3a"]["wall"] for laps in model["rounds"])
    return {stage: f"{each * seconds:.1f}" for stage, seconds in parts.items()} | {
        "`t3a run`, timed apart": f"{each * whole:.1f}",
        "Its speed, as a share of the ceiling": interval(ceiling),
    }


def sections(figures: Figures) -> dict[str, str]:
    models, machine = figures["models"], figures["machine"]
    header = ["Model", "", "Photos a second", "t3a's speed over its", "Accuracy", "Cosine", "One photo, s", "MB"]
    rows = (row for title, model in models.items() for row in _contenders(title, model))
    staged = {title: model for title, model in models.items() if "stages" in model["first"]}
    stages = [_stages(model, machine["cores"]) for model in staged.values()]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return {
        "machine": f"{machine['cores']} cores of {machine['processor']} ({', '.join(machine['flags'])}). {versions}.",
        "contenders": _table(header, rows, words=2),
        "stages": _table(["", *staged], ([stage, *(one[stage] for one in stages)] for stage in stages[0])),
    }


def draw(models: dict[str, Figures], path: Path) -> None:
    from matplotlib import rc_context, ticker
    from matplotlib.figure import Figure

    markers = dict(zip(TITLES, "osp*hDd^+", strict=True))
    markers = {
        kind: one for kind, one in markers.items() if any(kind in model["fidelity"] for model in models.values())
    }
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "t3a", "font.size": 10}):
        axes = Figure(figsize=(9, 4.8), layout="constrained").subplots()
        for number, (title, model) in enumerate(models.items()):
            axes.plot([], [], color=f"C{number}", linewidth=6, label=title)
            for name, fidelity in model["fidelity"].items():
                place = model["photos"] / _mean(model, name, "wall"), 100 * fidelity["accuracy"]
                style = "full" if name == "t3a" else "none"
                axes.plot(*place, markers[name], color=f"C{number}", markersize=8, fillstyle=style)
        for kind, marker in markers.items():
            style = "full" if kind == "t3a" else "none"
            axes.plot([], [], marker, color="#444", fillstyle=style, label=re.sub("[*`]", "", TITLES[kind]))
        axes.set(xscale="log", xlabel="photos a second, start-up included", ylabel="per cent right on unseen sites")
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        axes.figure.savefig(path, metadata={"Date": None})  # type: ignore[union-attr]


def write_page(figures: Figures, docs: Path) -> None:
    page = docs / "performance.md"
    text = page.read_text(encoding="utf-8")
    for name, section in sections(figures).items():
        before, mark, rest = text.partition(f"<!-- {name} -->\n")
        text = f"{before}{mark}{section}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text, encoding="utf-8")
    draw(figures["models"], docs / "performance/cpu.svg")
