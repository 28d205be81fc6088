"""Exports each of the paper's backbones once at full size, and prints the table of docs/research.md.

    python -m benchmarks.backbones DATA WORK [NAME...]

DATA is a few labelled images. The ResNets have timm's default weights, and the rest random ones. Only the figures stay
in WORK, so the same command goes on where it stopped. Needs Linux.
"""

import argparse
import json
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from t3a.data.labelled import read_labelled
from t3a.model import PRECISIONS
from t3a_export.exporting import export_model
from t3a_training.backbones import PAPER_BACKBONES
from t3a_training.config import Options
from t3a_training.trainer import train

RESNETS = ("resnet18", "resnet50")
CASES = {
    **{f"{name}, folded": Options(backbone=name, batch_norm="folded") for name in RESNETS},
    **{name: Options(backbone=name, pretrained=name in RESNETS, image_size=224) for name in PAPER_BACKBONES},
    # None of the ten has 2 GiB of weights without its head, so this one takes the path for those that do.
    "ViT-H14, at 56 px": Options(backbone="vit_huge_patch14_224", pretrained=False, image_size=56),
}


def export(options: Options, data: Path, work: Path) -> list[str]:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        train(read_labelled([data]), Path(folder, "run"), options.model_copy(update={"freeze_backbone": True}))
        model = export_model(Path(folder, "run"), Path(folder, "model"))
        variants = model.manifest.variants
        size = sum((model.folder / name).stat().st_size for name in variants["fp32"].files)
    errors = [f"{variants[name].probe_error:.1e}" if name in variants else "none" for name in PRECISIONS]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [f"{model.head.weight.shape[1]:,}", f"{size / 1e6:,.0f}", *errors, f"{memory:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", default=CASES)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print("| Backbone | Features | fp32, MB | fp32 error | fp16 error | int8 error | Peak memory, GB |")
    print("|---|" + "---:|" * 6)
    for name in given.names:
        if not (path := given.work / f"{name}.json").exists():
            with ProcessPoolExecutor(1) as process:
                path.write_text(json.dumps(process.submit(export, CASES[name], given.data, given.work).result()))
        print(f"| {' | '.join([name, *json.loads(path.read_text())])} |", flush=True)


if __name__ == "__main__":
    main()
