"""How often the 90% interval of `--format species` covers a species' true number of visits, in simulated surveys.

    python -m benchmarks.species [--surveys 1000]

A survey has 300 to 3,000 visits. The model finds 40% to 95% of the species' visits, and 30% to 95% of the visits that
it gives the species are right.
"""

import argparse
from typing import NamedTuple

import numpy as np

from t3a.outputs.species import estimate, sample_of

SHARES = {"Common (30%)": 0.3, "Scarce (5%)": 0.05, "Rare (1%)": 0.01}
# The share of the visits that is reviewed at random, and whether half of the species' guesses are reviewed as well.
REVIEWERS = {"A tenth": (0.1, False), "A third": (1 / 3, False), "A tenth, and half its guesses": (0.1, True)}


class Outcome(NamedTuple):
    covered: float
    bias: float  # of the estimates, as a share of the true visits
    width: float  # the median, likewise
    normal_covered: float  # by the usual interval of prediction-powered inference


def simulate(share: float, reviewer: str, surveys: int) -> Outcome:
    drawn, confirms = REVIEWERS[reviewer]
    found = []
    for rng in map(np.random.default_rng, range(surveys)):
        visits, recall, precision = rng.integers(300, 3001), rng.uniform(0.4, 0.95), rng.uniform(0.3, 0.95)
        true, keys = np.arange(visits) < round(share * visits), rng.random(visits)
        false = share * recall * (1 / precision - 1) / (1 - share)
        guessed = rng.random(visits) < np.where(true, recall, false)
        reviewed = keys <= np.quantile(keys, drawn)
        if confirms:  # the surest, which are more often right
            reviewed |= guessed & (rng.random(visits) < np.where(true, 0.6, 0.3))
        sample = sample_of(keys, reviewed)
        _, _, point, low, high = estimate(guessed, true & reviewed, reviewed, sample)
        assert point is not None and low is not None and high is not None
        errors, total = true[sample].astype(int) - guessed[sample], true.sum()
        reach = 1.645 * visits * errors.std(ddof=1) * np.sqrt(1 / len(errors) - 1 / visits)
        normal = abs(guessed.sum() + visits * errors.mean() - total) <= reach
        found.append((low <= total <= high, point / total - 1, (high - low) / total, normal))
    covered, bias, width, normal = np.array(found, float).T
    return Outcome(covered.mean(), bias.mean(), float(np.median(width)), normal.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--surveys", type=int, default=1000)
    surveys = parser.parse_args().surveys
    print("| Species | Reviewed | Covered | Bias | Width | Covered by a normal interval |\n|---|---|--:|--:|--:|--:|")
    for species, share in SHARES.items():
        for reviewer in REVIEWERS:
            covered, bias, width, normal = simulate(share, reviewer, surveys)
            print(f"| {species} | {reviewer} | {covered:.1%} | {bias:+.0%} | {width:.0%} | {normal:.1%} |")


if __name__ == "__main__":
    main()
