import csv
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("torch")

from t3a.base.progress import silent
from t3a.data.labelled import read_labelled
from t3a.model import Model
from t3a.sources.evaluation.evaluate import evaluate
from t3a_experiments.config import read_sweep
from t3a_experiments.plan import plan
from t3a_experiments.report import write_report
from t3a_experiments.runner import run_jobs
from t3a_experiments.work import work
from t3a_experiments.workers import Pool, cluster
from tests.dask_cluster import DaskCluster, wait_for

FAULTY = """
import os, pathlib, time
from t3a_training.baselines import Method

class Raises(Method):
    head_only = True
    def step(self, batch):
        raise ValueError("a slip")

class Dies(Raises):
    def step(self, batch):
        os._exit(1)

class Hangs(Raises):
    def step(self, batch):
        if not (mark := pathlib.Path(__file__).with_name("hanging")).exists():
            mark.write_text(str(os.getpid()))
            time.sleep(300)
        return self.source.classifier(batch)
"""


def planned(path, out):
    return plan(read_sweep(path), out, out, path.parent)


def run_here(jobs):
    with ThreadPoolExecutor(1) as thread:
        return run_jobs(jobs, Pool(lambda job: thread.submit(work, job, "cpu"), 1), silent)


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_method_engine_and_figure_and_then_nothing_twice(write_config, tmp_path):
    text = """
    targets = "West"
    algorithms = ["erm", "mtl"]
    methods = ["shot-im", "shot", "pl", "pl-c", "tent-full", "bn-norm", "tent-c", "tent-bn", "t3a", "guarded"]
    engines = ["pytorch", "runtime"]
    precision = "fp32"
    oracle = true
    fine_tune = { head = 20, body = 2, all = 2 }
    """
    text += "".join(f"grids.{name} = {{ rate = 1, steps = 1 }}\n" for name in ("shot", "shot-im", "pl", "tent-full"))
    jobs = planned(write_config(text), tmp_path)
    assert run_here(jobs) == {}
    write_report(jobs, tmp_path / "tables")
    found = {
        (row["method"], row["engine"]): float(row["accuracy"])
        for row in rows(tmp_path / "tables/results.csv")
        if (row["algorithm"], row["oracle"]) == ("erm", "False")
    }
    fold = jobs[0].fold
    scores = evaluate(
        Model.open(fold.model("fp32")), read_labelled([fold.data]), "west", protocol="paper", precision="fp32"
    ).scores
    for method, score in scores.items():
        assert found[method, "pytorch"] == found[method, "runtime"] == pytest.approx(score.accuracy, abs=1e-5)
    assert len(found) == 11 + 3 + 3
    assert [row["Algorithm"] for row in rows(tmp_path / "tables/table1.csv")] == ["ERM"] * 11 + ["MTL"]
    assert "T3A (oracle)" in (tmp_path / "tables/table3-oracle.md").read_text("utf-8")
    assert "oracle" not in (tmp_path / "tables/table3.md").read_text("utf-8")
    assert {path.stem for path in tmp_path.glob("tables/*.png")} == {"figure1a", "figure1b", "figure1c", "figure2"}

    before = {job.path: job.path.stat().st_mtime_ns for job in jobs}
    more = planned(
        write_config('targets = "west"\nmethods = "own_method:Recentre"\nstreams = ["paper", "capture"]'), tmp_path
    )
    assert [job.kind for job in more if not job.finished] == ["adapt"] * 3
    assert run_here(more) == run_here(jobs) == {}
    assert before == {job.path: job.path.stat().st_mtime_ns for job in jobs}
    assert "| capture order, batch 1 | PyTorch | Recentre |" in write_report(more, tmp_path / "tables")
    assert not (tmp_path / "tables/table3-oracle.md").exists()


def test_settings_are_chosen_on_the_sources_and_only_the_oracles_on_the_target(write_config, tmp_path):
    path = write_config('targets = "west"\nmethods = "counting:Counts"\noracle = true')
    path.with_name("counting.py").write_text(
        "from t3a_training.baselines import Method\n"
        "SEEN = []\n"
        "class Counts(Method):\n"
        "    head_only, grid = True, {'sign': [-1, 1]}\n"
        "    def __init__(self, source, *, sign):\n"
        "        self.source, self.sign = source, sign\n"
        "    def step(self, batch):\n"
        "        SEEN.append((self.sign, len(batch)))\n"
        "        return self.sign * self.source.classifier(batch)\n"
    )
    assert run_here(planned(path, tmp_path)) == {}
    # Six validation images in each of two sources, then the 24 scored; the oracle sees the target's other six.
    assert sys.modules["counting"].SEEN == [(-1, 6), (-1, 6), (1, 6), (1, 6), (1, 24), (-1, 6), (1, 6), (1, 24)]


def test_the_command_records_failures_and_goes_on(write_config, cli, tmp_path):
    path = write_config('targets = "west"\nmethods = ["t3a", "faulty:Raises", "faulty:Dies"]')
    path.with_name("faulty.py").write_text(FAULTY)
    done = cli("sweep", path, "--out", tmp_path, status=1)
    errors = sorted(json.loads(file.read_bytes())["error"] for file in tmp_path.rglob("*.failed.json"))
    assert errors == ["ValueError: a slip", "its process died, perhaps for lack of memory"]
    assert "jobs that failed: 2" in done.stderr and "Raises | not run" in done.stdout
    assert [row["stripes seeds"] for row in rows(tmp_path / "tables/config/table3.csv")] == ["1", "1", "0", "0"]


def test_a_real_cluster_finishes_the_job_of_a_killed_worker(write_config, tmp_path):
    pytest.importorskip("distributed")
    path = write_config('targets = ["east", "west"]\nmethods = "faulty:Hangs"')
    path.with_name("faulty.py").write_text(FAULTY)
    jobs, hanging = planned(path, tmp_path), path.with_name("hanging")

    with DaskCluster(tmp_path) as machines:
        workers = [machines.add_worker("--resources", "GPU=1").pid for _ in range(2)]
        with cluster(machines.address, "auto") as pool, ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(run_jobs, jobs, pool, silent)
            victim = int(wait_for(hanging))
            assert victim in workers
            os.kill(victim, signal.SIGKILL)
            assert outcome.result(240) == {}
    assert all(job.finished for job in jobs)
