"""Sets t3a beside its rivals, and writes the tables and the chart of docs/performance.md.

    python -m benchmarks --data FOLDER [--device cuda]

FOLDER holds `field-files` and `camera-trap`. Run it on an idle machine. If it is stopped, the same command goes on
where it was. Needs Linux and the [bench] extra.
"""

import argparse
import json
import os
from pathlib import Path

from benchmarks.speed.page import write_page
from benchmarks.speed.schedule import Schedule, Sizes

ROOT = Path(__file__).resolve().parents[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("T3A_TEST_DATA"), help="default: $T3A_TEST_DATA")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--backbones", nargs="+", default=["resnet18", "resnet50"], metavar="NAME")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every number of photos, frames and cameras")
    parser.add_argument("--unscaled", action="store_true", help="time everyone on all the photos; takes an hour")
    parser.add_argument("--work", type=Path, default=ROOT / ".tools/bench", help="for models, photos and progress")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder that holds performance.md")
    parser.add_argument("--prepare-only", action="store_true", help="do only what is not timed")
    parser.add_argument("--again", action="store_true", help="forget the timings so far")
    options = parser.parse_args()
    if options.data is None or not (options.data / "field-files").is_dir():
        parser.error(f"--data is {options.data}; expected a folder that holds field-files and camera-trap")

    schedule = Schedule(options.work.resolve(), options.device, Sizes.scaled(options.scale), unscaled=options.unscaled)
    if options.again:
        schedule.forget()
    for backbone in options.backbones:
        schedule.prepare(backbone, options.data.resolve())
    if options.prepare_only:
        return
    figures = schedule.measure(options.backbones, options.rounds)
    (options.docs / "performance").mkdir(parents=True, exist_ok=True)
    (options.docs / "performance" / f"{options.device}.json").write_text(json.dumps(figures, indent=1) + "\n")
    print(write_page(figures, options.docs))


if __name__ == "__main__":
    main()
