"""Run by a clean install's Python on its results for the sample of PACS photos, whose folders are their labels."""

import csv
import sys
from importlib.util import find_spec
from pathlib import Path

import t3a

package = Path(t3a.__file__).parent
assert package.is_relative_to(sys.prefix), f"t3a came from {package}"
assert (package / "py.typed").is_file()
assert find_spec("torch") is None

with Path(sys.argv[1], "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
    right = [row["label"] == row["file"].split("/")[0] for row in csv.DictReader(file)]
print(f"{sum(right)} of {len(right)} photos right, on Python {sys.version.split()[0]} without torch")
assert len(right) == 140
assert sum(right) >= 70  # chance is 20
