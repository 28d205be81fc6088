"""The guarded adjuster's state of version 1, in the layout of version 2."""

import numpy as np

from t3a.adjusters.damage import Arrays, require, take
from t3a.adjusters.history import History


def from_version_1(arrays: Arrays, fresh: History, voted: int) -> Arrays:
    """Keep the supports, the corrections and the shift. Each support gives its whole vote to its own class."""
    for name, array in arrays.items():  # damage to a part that is dropped casts doubt on the rest
        require(name == "rhythm_time" or array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} is not finite")
    labels = take(arrays, "support_labels", np.int64, None)
    ranks = take(arrays, "support_ranks", np.float64, len(labels))
    arrivals = take(arrays, "support_arrivals", np.int64, len(labels))
    history = fresh._replace(
        learned=int(take(arrays, "shift_frames", np.int64, within=(0, np.inf))),
        shift=take(arrays, "shift_point", np.float32, len(fresh.shift)),
        bias=take(arrays, "shift_logits", np.float64, len(fresh.bias)),
        step=float(take(arrays, "rhythm_step", np.float64)),
    )
    # Version 1 ranked supports by entropy, and version 2 does by age: the least sure become the oldest.
    ages = np.argsort(np.lexsort((-arrivals, -ranks)))
    return {
        **arrays,
        **history.state(),
        "correction_given": 0 * take(arrays, "correction_given", np.int64, None),  # older than any to come
        "support_ranks": -ages.astype(np.float64),
        "support_classes": np.repeat(labels[:, None], voted, 1),
        "support_votes": np.eye(1, voted, dtype=np.float32).repeat(len(labels), 0),
    }
