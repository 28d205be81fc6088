"""`make gpu-check`, with the CPU standing in."""

import re
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")


@pytest.fixture
def check(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    for name in ("T3A_CUDA", "XDG_CACHE_HOME"):  # which it sets
        monkeypatch.setenv(name, "")

    def run(options):
        from benchmarks.gpu.__main__ import main

        monkeypatch.setattr("sys.argv", ["gpu", *options.split()])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, capsys.readouterr().out

    return run


def test_every_part_runs_and_a_problem_sets_the_status_without_stopping_the_rest(check, monkeypatch):
    monkeypatch.setattr("benchmarks.gpu.inference.LARGEST_ERROR", {"fp32": 1e-12, "fp16": 2e-2})
    status, out = check(
        "--device cpu --algorithms dann --backbones test_resnet --size 32 --seconds 0.001 --teachers small"
    )
    assert [re.sub(" +", " ", line.partition(":")[0]) for line in out.splitlines()[1:-1]] == [
        "ok fine-tuning", "ok dann", "ok test_resnet", "problem test_resnet at fp32", "ok test_resnet at fp16",
        "note test_resnet", "note test_resnet at batch 1", "note test_resnet at the best batch",
        "ok teachers", "ok names and student at fp32", "ok detector at fp32", "ok names and student at fp16",
        "ok detector at fp16",
    ]  # fmt: skip
    assert status == 1 and out.endswith("Problems: 1. The CPU stood in, so no GPU was checked.\n")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_it_never_takes_the_cpu_unasked(check):
    status, out = check("")
    assert "needs an NVIDIA GPU" in status and not out
