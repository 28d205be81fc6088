"""Races `t3a run` against its rivals, and writes the tables and the chart of docs/performance.md.

    python -m benchmarks --data FOLDER [--originals PHOTOS]

FOLDER holds `camera-trap`, `forest` and `night-sites`. Run it on an idle machine. If it is stopped, the same command
goes on where it was. Needs Linux and the [bench] extra.
"""

import argparse
import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed.contest import START, Contest
from benchmarks.speed.page import write_page
from t3a.base.cores import usable_cores

ROOT = Path(__file__).resolve().parents[2]
# Each one's backbone, and its number of photos.
MODELS = {
    "t3a start": (START, 48),
    "accurate": ("accurate", 120),
    "fast": ("fast", 440),
    "ResNet-18": ("resnet18.a1_in1k", 440),
    "ResNet-50": ("resnet50.a1_in1k", 240),
}
PACKAGES = ("t3a", "onnxruntime", "openvino", "nncf", "torch", "timm", "pillow", "numpy")
FLAGS = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16")


def machine() -> dict:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {name.strip(): value.strip() for name, _, value in lines}
    return {
        "processor": cpu.get("model name", platform.machine()),
        "flags": [flag for flag in FLAGS if flag in cpu.get("flags", "").split()],
        "cores": usable_cores(),
        "versions": {"Python": platform.python_version()} | {name: version(name) for name in PACKAGES},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("T3A_TEST_DATA"), help="default: $T3A_TEST_DATA")
    parser.add_argument("--originals", type=Path, help="a folder of full-size JPEGs; default: FOLDER's forest")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of photos")
    parser.add_argument("--work", type=Path, default=ROOT / ".tools/bench", help="for models, photos and progress")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder that holds performance.md")
    parser.add_argument("--prepare-only", action="store_true", help="do only what is not timed")
    parser.add_argument("--again", action="store_true", help="forget the timings so far")
    options = parser.parse_args()
    if options.data is None or not (options.data / "night-sites").is_dir():
        parser.error(f"--data is {options.data}; expected a folder that holds camera-trap, forest and night-sites")
    if options.rounds < 2:
        parser.error(f"--rounds is {options.rounds}; an interval needs 2 or more")

    models, originals = {}, (options.originals or options.data / "forest").resolve()
    for name in options.models:
        backbone, photos = MODELS[name]
        contest = Contest(options.work.resolve() / name, backbone, options.data.resolve(), originals)
        if options.again:
            contest.forget()
        if options.prepare_only:
            print(name, json.dumps(contest.prepare()))
        else:
            models[name] = contest.measure(max(round(options.scale * photos), 2), options.rounds)
    if models:
        figures = {"machine": machine(), "models": models}
        (options.docs / "performance/cpu.json").write_text(json.dumps(figures) + "\n")
        write_page(figures, options.docs)


if __name__ == "__main__":
    main()
