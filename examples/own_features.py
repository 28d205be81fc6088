"""Adapt any linear classifier, with NumPy alone: python own_features.py FEATURES.npz.

The file holds a head (weight, bias), labelled source_features and source_labels, and a new domain's features in the
order in which they arrive. Their labels are only used for the score.
"""

import sys

import numpy as np

import t3a

data = dict(np.load(sys.argv[1]))
stats = t3a.SourceStats.fit(data["source_features"], data["source_labels"])
head = t3a.Head(data["weight"], data["bias"], source=stats)
published = t3a.T3A(head, max_supports=100)

logits = {
    "plain": data["features"] @ data["weight"].T + data["bias"],
    "t3a": np.concatenate([published.step(row[None]) for row in data["features"]]),
    "guarded": t3a.GuardedT3A(head).step(data["features"]),
}
for name, scores in logits.items():
    print(name, f"{np.mean(scores.argmax(1) == data['labels']):.3f}")
