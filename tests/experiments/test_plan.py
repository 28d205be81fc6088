from collections import Counter
from pathlib import Path

import pytest

pytest.importorskip("torch")

from t3a.base.errors import InputError
from t3a_cli.commands.sweep import command
from t3a_experiments.config import SHIPPED, find_config, read_sweep
from t3a_experiments.plan import plan


def planned(path, out):
    return plan(read_sweep(path), out, out, path.parent, needs_data=False)


@pytest.mark.parametrize(
    ("name", "models"), [("table1", 14 * 16 * 60), ("table2", 10 * 48), ("table3", 2 * 48), ("figure1", 48)]
)
def test_the_papers_configs_count_their_models(name, models, tmp_path):
    assert Counter(job.kind for job in planned(find_config(Path(name)), tmp_path))["train"] == models


def test_the_short_configs_and_the_example_share_their_models(tmp_path):
    paths = [*SHIPPED.glob("pacs-short*"), Path(__file__).parents[2] / "examples/own_method.toml"]
    assert len({job.fold.folder for path in paths for job in planned(path, tmp_path)}) == 12 + 4


def test_a_dry_run_counts_and_writes_nothing(tmp_path, capsys):
    command(Path("figure1"), out=tmp_path / "out", data=tmp_path / "none", dry_run=True)
    assert capsys.readouterr().out.splitlines()[-1].split() == ["all", "384", "0", "384"]
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="t3a datasets download VLCS"):
        command(Path("figure1"), out=tmp_path / "out", data=tmp_path / "none")


def test_more_trials_keep_the_earlier_ones_and_the_first_has_the_defaults(write_config, tmp_path):
    def trials(count):
        jobs = planned(write_config(f'targets = "east"\nalgorithms = "irm"\ntrials = {count}'), tmp_path)
        return [job.fold.options for job in jobs if job.kind == "train"]

    first, *drawn = trials(30)
    assert trials(3) == [first, *drawn[:2]]
    assert (first.learning_rate, first.settings) == (None, {})
    assert all(1e-5 <= one.learning_rate <= 10**-3.5 and 0.1 <= one.settings["lambda"] <= 1e5 for one in drawn)
    assert len({one.learning_rate for one in drawn}) == 29
    assert {one.batch_size for one in drawn} == {6}  # the config fixes it


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1", "Did you mean 'seeds'"),
        ('methods = "tent"', "Did you mean 'tent-c'"),
        ('targets = "south"', "no domain 'south'"),
        ('algorithms = "sgd"', "expected one of: erm"),
        ("grids.t3a.m = 5", "no key 'm'"),
        ("grids.pl.rate = 1", "not among the methods"),
        ("settings.coral.gama = 1", "Did you mean 'gamma'"),
        ("trials = 0", "trials is 0"),
        (f"trials = 1000\nseeds = {list(range(1000))}", "more than 500,000 jobs"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_refused_before_any_job(write_config, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        planned(write_config(text), tmp_path)
