"""Writes the measured part of performance.md, between that device's two markers."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks.speed.chart import draw
from benchmarks.speed.figures import CEILING, OURS, TITLES, Timings

Row = list[str]


def write_page(figures: dict, docs: Path) -> str:
    """Returns what it wrote."""
    device, backbones = figures["device"], Timings.of(figures)
    draw(backbones, docs / "performance" / f"{device}.svg")
    titles = [timings.title for timings in backbones]
    parts = [
        _machine(figures),
        f"![Photos a second for t3a and its rivals](performance/{device}.svg)",
        f"Photos a second over {backbones[0].photos:,} photos, start-up included: the median, the range of "
        f"{figures['rounds']} rounds, and peak memory.",
        _table(["", *titles], _rates(backbones)),
        "### Targets",
        _table(["What", "Target", *titles], _targets(figures, backbones)),
    ]
    if device == "cpu":
        parts += ["### Where the time goes", "Milliseconds of one core for each photo."]
        parts.append(_table(["", *titles], _stages(backbones)))
    parts += ["### Where a rival wins", "\n".join(_losses(backbones)) or "None did, in these measurements."]
    text = "\n\n".join(parts)
    page = docs / "performance.md"
    if page.exists():
        between = re.compile(rf"(<!-- {device} figures -->\n).*?(<!-- end -->)", re.DOTALL)
        page.write_text(between.sub(lambda found: f"{found[1]}{text}\n{found[2]}", page.read_text("utf-8")), "utf-8")
    return text


def _table(header: Row, rows: Iterator[Row]) -> str:
    padded = (row + [""] * (len(header) - len(row)) for row in (header, ["---"] * len(header), *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _machine(figures: dict) -> str:
    machine = figures["machine"]
    gpu = f"{machine['gpu']}, with " if machine["gpu"] else ""
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    bf16 = figures["device"] == "cpu" and figures["runs"][figures["backbones"][0]]["compiled"][0]["bf16"]
    precision = "fp16" if machine["gpu"] else "fp32 when eager, and bf16 when tuned" if bf16 else "fp32 throughout"
    flags = ", ".join(machine["flags"]) or "no AVX2"
    return (
        f"{gpu}{machine['cores']} cores of {machine['processor']} ({flags}). {versions}. PyTorch runs at {precision}."
    )


def _rates(backbones: list[Timings]) -> Iterator[Row]:
    for name in backbones[0].contenders:
        row = [f"**{TITLES[name]}**" if name == OURS else TITLES[name]]
        for timings in backbones:
            rates = timings.rates(name)
            memory = "" if name == CEILING else f", {timings.megabytes(name):,.0f} MB"
            row.append(f"{median(rates):.1f} ({min(rates):.1f} to {max(rates):.1f}){memory}")
        yield row


def _judged(text: str, met: bool) -> str:
    return text if met else f"{text}, **missed**"


def _ratio(ours: float, theirs: float, target: float) -> str:
    return _judged(f"{ours / theirs:.2f}x", ours / theirs >= target)


def _targets(figures: dict, backbones: list[Timings]) -> Iterator[Row]:
    def row(what: str, target: str, cell: Callable[[Timings], str]) -> Row:
        return [what, target, *map(cell, backbones)]

    def against(rival: str, target: float) -> Callable[[Timings], str]:
        return lambda timings: _ratio(timings.rate(OURS), timings.rate(rival), target)

    def latency(timings: Timings) -> str:
        ours, theirs = (1000 * timings.typical(f"frames {name}", "1") for name in (OURS, "eager"))
        return _judged(f"{theirs / ours:.2f}x ({ours:.1f} against {theirs:.1f} ms)", theirs / ours >= lower)

    def best_batch(timings: Timings) -> str:
        return _ratio(timings.best_frame_rate("frames t3a"), timings.best_frame_rate("frames eager"), 1.2)

    def start(name: str) -> Callable[[Timings], str]:
        def cell(timings: Timings) -> str:
            ours, bare = timings.typical(name, "wall"), timings.typical("start bare", "wall")
            return _judged(f"{ours / bare:.2f}x ({ours:.2f} against {bare:.2f} s)", ours <= 2 * bare)

        return cell

    def cosine(key: str, target: float) -> Callable[[Timings], str]:
        return lambda t: _judged(f"{t.typical('likeness', key):.4f}", t.typical("likeness", key) >= target)

    cpu, first = figures["device"] == "cpu", backbones[0]
    lower = 3.5 if cpu else 2
    yield row("One decoded frame's latency, against eager PyTorch", f"{lower}x lower", latency)
    if cpu:
        yield row("Photos a second, against eager PyTorch", "4x", against("eager", 4))
        yield row("Photos a second, against OpenVINO", "0.9x", against("openvino", 0.9))
        yield row("Photos a second, against the ceiling", "0.9x", against(CEILING, 0.9))
        yield row("Start to first answer, `Runtime`, against bare onnxruntime", "2x at most", start("start runtime"))
        yield row("The same for a whole `t3a run` on one photo", "2x at most", start("start run"))
        memory = first.megabytes(OURS)
        yield ["Peak memory of `t3a run`", "250 MB", _judged(f"{memory:.0f} MB", memory <= 250)]
        ours, theirs = (median(run[name] for run in figures["runs"]["all"]["step"]) for name in ("ours", "reference"))
        step = f"{theirs / ours:.0f}x ({1e6 * ours:.0f} against {1e6 * theirs:,.0f} µs)"
        yield ["`T3A.step`, 10 x 2,048, against the PyTorch reference", "100x", _judged(step, theirs >= 100 * ours)]
    else:
        yield row("Decoded frames a second at the best batch, against eager PyTorch", "1.2x", best_batch)
    for kind, title in {"new": "new cameras", "seasoned": "cameras with full supports"}.items():
        rate = first.typical(f"cameras {kind}", "rate") / first.typical("cameras one", "rate")
        cell = _judged(f"{rate:.2f}x, in {first.megabytes(f'cameras {kind}'):.0f} MB", rate >= 0.9)
        yield [f"{figures['sizes']['cameras']:,} {title}, against one camera", "0.9x", cell]
    for name, precision in (("fp32", "fp32"), ("default", first.runs["likeness"][0]["precision"])):
        yield row(f"Cosine to the reference, by path, {precision}", "0.995", cosine(f"{name} path", 0.995))
        yield row(f"Cosine to the reference, as an array, {precision}", "0.99", cosine(f"{name} array", 0.99))


def _stages(backbones: list[Timings]) -> Iterator[Row]:
    stages = {"decoding": "Decoding and resizing", "featurizer": "Featurizer", "adjuster": "Guarded adjuster"}
    stages["thumbnail"] = "Thumbnail"
    for stage, title in stages.items():
        yield [title, *(f"{1000 * timings.typical('stages', stage):.2f}" for timings in backbones)]
    rest = (t.cores / t.rate(OURS) - sum(t.typical("stages", stage) for stage in stages) for t in backbones)
    title = "The rest: start-up, scan, store, and changes in the machine's speed"
    yield [title, *(f"{1000 * left:.2f}" for left in rest)]


def _losses(backbones: list[Timings]) -> Iterator[str]:
    for timings in backbones:
        for name in timings.contenders:
            if name in (OURS, "bare", CEILING):
                continue
            if (ratio := timings.rate(name) / timings.rate(OURS)) > 1:
                yield f"- {timings.title}: {TITLES[name]}, is {ratio - 1:.0%} faster."
            if timings.megabytes(name) < timings.megabytes(OURS):
                saved = timings.megabytes(OURS) - timings.megabytes(name)
                yield f"- {timings.title}: {TITLES[name]}, needs {saved:.0f} MB less memory."
        if (ahead := timings.typical("start runtime", "wall") - timings.typical("start bare", "wall")) > 0:
            yield f"- {timings.title}: a bare onnxruntime script gives its first answer {ahead:.2f} s sooner."
        if timings.best_frame_rate("frames eager") > timings.best_frame_rate("frames t3a"):
            yield f"- {timings.title}: eager PyTorch classifies more decoded frames a second."
