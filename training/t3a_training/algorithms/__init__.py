"""Training algorithms, by the name that `--algorithm` takes."""

from t3a_training.algorithms.base import Algorithm
from t3a_training.algorithms.erm import ERM

ALGORITHMS: dict[str, type[Algorithm]] = {"erm": ERM}
