import csv

import pytest

from t3a.outputs.species import species_figures
from t3a.store import Results
from tests.reviews import review
from tests.runtime.outputs.test_review_order import hours, order_of
from tests.runtime.web.report.stores import hourly, make_store
from tools.benchmarks.species import simulate

# What the model said, and the truth: 90 deer, 45 foxes and 5 lynxes, which it does not know.
PAIRS = [("deer", "deer")] * 80 + [("deer", "fox")] * 15 + [("deer", "lynx")] * 5 + [("fox", "fox")] * 30
PAIRS += [("empty", "deer")] * 10 + [("empty", "empty")] * 60


def test_the_sample_corrects_the_counts_and_chosen_reviews_do_not(cli, tmp_path):
    make_store(tmp_path, {"gate": hourly(*(guess for guess, _ in PAIRS))})

    def figures(turns):
        review(tmp_path, [(visit.id, PAIRS[at][1]) for (visit, _), at in zip(turns, hours(turns), strict=True)], True)
        with Results.open(tmp_path) as results:
            return {one.label: one for one in species_figures(results)}

    assert figures([turn for turn in order_of(tmp_path) if turn[0].label == "fox"])["fox"][1:6] == (
        30,
        30,
        None,
        None,
        None,
    )
    done = cli("results", tmp_path, "--format", "species")
    assert done.stdout.startswith("label,visits,reviewed,precision,recall,estimate,low,high")
    assert ([row["estimate"] for row in csv.DictReader(done.stdout.splitlines())], "more reviews" in done.stderr) == (
        ["", ""],
        True,
    )
    found = figures(order_of(tmp_path, "random")[:70])
    assert 30 < found["fox"].low <= 45 <= found["fox"].high < 60
    assert found["fox"].guessed == 30 < found["fox"].estimate
    assert [one[:9] for one in figures(order_of(tmp_path)).values()] == [
        ("deer", 90, 90, 0.8, 0.8889, 90, 90, 90, 100),
        ("fox", 45, 45, 1.0, 0.6667, 45, 45, 45, 30),
        ("lynx", 5, 5, None, 0.0, 5, 5, 5, 0),
    ]


@pytest.mark.parametrize("share", [0.3, 0.01])
def test_the_interval_covers_the_truth_nine_times_in_ten(share):
    outcome = simulate(share, "A tenth, and half its guesses", 300)
    assert 0.87 < outcome.covered < 0.97
    assert abs(outcome.bias) < 0.1
