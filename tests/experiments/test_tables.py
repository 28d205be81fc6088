"""Tables from records whose figures are chosen so that the statistics can be worked out by hand."""

import pytest

pytest.importorskip("torch")

from t3a.base.errors import InputError
from t3a_experiments.config import read_sweep
from t3a_experiments.formats import Cell, Table
from t3a_experiments.plan import plan
from t3a_experiments.summary import Summary
from t3a_experiments.tables import make_tables


@pytest.fixture
def jobs(write_config, tmp_path):
    """Trial 1 has the better validation, and trial 0 the better target. T3A gains 1 point east, and 3 west."""
    path = write_config('targets = ["east", "west"]\nseeds = [0, 1]\ntrials = 2\nmethods = "t3a"')
    jobs = plan(read_sweep(path), tmp_path, tmp_path, path.parent)
    for job in jobs:
        options, trial = job.fold.options, job.fold.trial
        gain = {"east": 0.01, "west": 0.03}[options.target] if job.title == "T3A" else 0
        accuracy = (0.6 if trial else 0.8) + 0.1 * options.seed + gain
        job.write({"validation_accuracy": 0.8 + 0.1 * trial, "accuracy": accuracy, "seconds_per_frame": 0.002})
    return jobs


def test_mean_error_and_t_test_on_the_trials_that_validation_chooses(jobs):
    table = dict(make_tables(Summary(jobs)))["table3"]
    # The error is 5 / sqrt(2). t is 2 / (1.1547 / 2) = 3.464 on 3 degrees of freedom, so p is 0.0203.
    assert table.markdown().splitlines()[4:6] == [
        "| test_resnet | none | 65.0 ± 3.5 | 65.0 |  |  | 2.0 |",
        r"| test_resnet | T3A | **67.0 ± 3.5** | 67.0 | +2.0 | 0.020 \* | 2.0 |",
    ]
    assert table.csv().splitlines()[2].startswith("test_resnet,T3A,67,3.53553,2,67,2,0.0202")
    assert r"test\_resnet & T3A & \textbf{67.0 $\pm$ 3.5} & 67.0 & +2.0 & 0.020 * & 2.0 \\" in table.latex()


def test_a_seed_that_lacks_a_target_is_left_out_and_the_cell_says_so(jobs):
    jobs[-1].path.unlink()
    text = dict(make_tables(Summary(jobs)))["table1"].markdown()
    assert "62.0 (1 of 2 seeds)" in text and "unfinished or failed: 1." in text


@pytest.mark.parametrize(("content", "message"), [("{", "damaged"), ('{"version": 2}', "Upgrade t3a")])
def test_a_damaged_or_newer_record_is_named(jobs, content, message):
    jobs[0].path.write_text(content)
    with pytest.raises(InputError, match=message):
        Summary(jobs)


def test_names_stay_text_in_each_format():
    table = Table("t", [("name",), ("gain",)], [[Cell(r"=a|<b>\x%"), Cell("-1.0", (-1.0,))]], "")
    assert table.csv().splitlines()[1] == r"'=a|<b>\x%,-1"
    assert r"| =a\|\<b\>\\x% |" in table.markdown()
    assert r"=a\textbar{}\textless{}b\textgreater{}\textbackslash{}x\%" in table.latex()
