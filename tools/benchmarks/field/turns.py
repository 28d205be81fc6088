"""Unseen cameras from one training, where one for each fold is too dear.

A frozen run leaves its source cameras out in turn, and keeps each turn's features and head. Here the turns are the
folds. The heads and the locators have not seen their turn's cameras, but one penalty is chosen for all.
"""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.field.folds import read_rows
from t3a.adjusters import LeftOut
from t3a.data.labelled import read_labelled
from t3a_export.checkpoint import read_run
from t3a_export.roles import assign_roles, empty_class
from t3a_export.source_sample import left_out
from t3a_training.config import Options
from t3a_training.left_out import Turns, plan_turns
from t3a_training.run_folder import BEST
from t3a_training.sources import Sources
from t3a_training.trainer import train


def left_out_folds(data: Path, run: Path, options: Options) -> list[LeftOut]:
    """Train into `run`, unless that has been done."""
    fold_of = {row["domain"]: row["fold"] for row in read_rows(data)}

    def by_fold(sources: Sources, *, by_domain: bool) -> Turns:
        of = np.unique([fold_of[sample.domain] for sample in sources.samples], return_inverse=True)[1]
        labels = np.array(sources.labels(sources.samples))
        scored = np.array([label in labels[of != turn] for turn, label in zip(of, labels, strict=True)])
        return replace(plan_turns(sources, by_domain=by_domain), of=of, scored=scored)

    if not (run / BEST).exists():
        with patch("t3a_training.frozen.plan_turns", by_fold):
            train(read_labelled([data]), run, options, device="cpu")
    network = read_run(run)
    return left_out(network, empty_class(network.classes, assign_roles(network.classes, {}), network.samples))
