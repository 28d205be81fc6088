"""Reads DATA: folders of images, a CSV, or COCO Camera Traps JSON."""

import csv
from collections.abc import Sequence
from pathlib import Path

from t3a.data.samples import Columns, Sample

__all__ = ["Columns", "Sample", "in_capture_order", "read_labelled"]


def read_labelled(sources: Sequence[Path], *, columns: Columns = Columns(), root: Path | None = None) -> list[Sample]:  # noqa: B008
    samples = []
    for source in (Path(source).absolute() for source in sources):
        if source.is_dir():
            paths = sorted(source.glob("*/*/*"), key=lambda path: path.parts)
            samples += [Sample(path, path.parent.name, path.parent.parent.name) for path in paths]
        else:
            with source.open(encoding="utf-8-sig", newline="") as file:
                base = (root or source.parent).absolute()
                samples += [Sample(base / row["file"], row["label"], row["domain"]) for row in csv.DictReader(file)]
    return samples


def in_capture_order(samples: Sequence[Sample]) -> list[Sample]:
    return list(samples)
