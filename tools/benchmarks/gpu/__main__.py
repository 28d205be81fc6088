"""Trains on CUDA, holds each precision to PyTorch there, and times t3a against eager PyTorch at fp16.

    python -m benchmarks.gpu [--device cpu] [--only training]

With `--device cpu` the CPU stands in, which tries this code and says nothing about a GPU. The exit status is 1 if a
line begins with `problem`.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from t3a.base.errors import DeviceError, T3AError
from t3a.model.featurizer.installation import why_no_cuda
from t3a_cli.checkup.doctor import Finding, cuda_works

BACKBONES = ("resnet18", "resnet50", "fast", "accurate")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--only", choices=("training", "inference"), help="training needs no onnxruntime")
    parser.add_argument("--backbones", nargs="+", default=BACKBONES, help="built with random weights")
    parser.add_argument("--algorithms", nargs="+", help="by default, all")
    parser.add_argument(
        "--teachers", choices=("published", "small", "none"), default="published", help="those of `t3a start`"
    )
    parser.add_argument("--size", type=int, default=224, help="of the backbones' pictures")
    parser.add_argument("--seconds", type=float, default=1, help="for each contender at each batch size")
    given = parser.parse_args()
    try:
        print(_machine(given.device, inference=given.only != "training"), flush=True)
    except T3AError as error:
        sys.exit(f"error: gpu-check needs an NVIDIA GPU. {error}\nTo try it on the CPU: make gpu-check DEVICE=cpu")
    problems = 0
    with tempfile.TemporaryDirectory() as work:
        os.environ["XDG_CACHE_HOME"] = work  # TensorRT's engines for these models are of no use afterwards
        for finding in _findings(given, Path(work)):
            print(f"{finding.state:8} {finding.subject}: {finding.text}", flush=True)
            problems += finding.state == "problem"
    print(f"Problems: {problems}." + (" The CPU stood in, so no GPU was checked." if given.device == "cpu" else ""))
    sys.exit(bool(problems))


def _machine(device: str, *, inference: bool) -> str:
    import torch

    if device == "cpu":
        return f"The CPU stands in. PyTorch {torch.__version__}"
    if not torch.cuda.is_available():
        raise DeviceError(f"PyTorch {torch.__version__} finds none. Check `nvidia-smi`.")
    if inference and not cuda_works():
        raise DeviceError(f"onnxruntime's CUDA provider does not work. {why_no_cuda()}")
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, CUDA {torch.version.cuda}"


def _findings(given: argparse.Namespace, work: Path) -> Iterator[Finding]:
    # Imported here, because the trials' own processes load this module, and must work without torch.
    from benchmarks.gpu import training
    from t3a_training.algorithms import ALGORITHMS

    samples = training.draw(work / "pictures")
    if given.only != "inference":
        yield from _guarded("fine-tuning", partial(training.learns, samples, work / "learns", given.device))
        for name in given.algorithms or ALGORITHMS:
            yield from _guarded(name, partial(training.steps, samples, work / name, given.device, name))
    for number, backbone in enumerate(given.backbones):
        run = work / f"run{number}"
        built = list(_guarded(backbone, partial(training.build, samples, run, given.device, backbone, given.size)))
        yield from built
        if given.only != "training" and built[-1].state == "ok":
            from benchmarks.gpu import inference

            yield from _guarded(backbone, partial(inference.check, backbone, run, given.device, given.seconds))
    if given.teachers != "none" and given.only != "training":
        from benchmarks.gpu import teachers

        check = partial(teachers.check, work / "pictures", work / "taught", given.device)
        yield from _guarded("teachers", partial(check, small=given.teachers == "small"))


def _guarded(subject: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """Time on a GPU is scarce, so one failure does not keep the other checks from running."""
    try:
        yield from check()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        yield Finding(subject, "problem", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
