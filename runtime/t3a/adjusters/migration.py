"""The guarded adjuster's states of versions 1 and 2, in the layout of version 3."""

import numpy as np

from t3a.adjusters.damage import Arrays, require, take, take_directions
from t3a.adjusters.history import History
from t3a.adjusters.space import ComparisonSpace


def migrated(arrays: Arrays, space: ComparisonSpace) -> Arrays:
    """Keep the supports, the corrections and the shift. The supports show how varied the camera's frames were."""
    for name, array in arrays.items():  # damage to a part that is dropped casts doubt on the rest
        require(name.endswith("_time") or array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} is not finite")
    if arrays["version"] == 1:
        arrays = _from_version_1(arrays)
    fresh = History.start(*space.directions.shape)
    cosines = take_directions(arrays, "support_rows", None, space.width) @ space.directions.T.astype(np.float64)
    if len(cosines):
        counts = take(arrays, "support_counts", np.int64, len(fresh.mix))
        fresh = fresh._replace(mix=counts / len(cosines), means=cosines.mean(0), variances=cosines.var(0))
    kept = {f"history_{name}" for name in ("learned", "shift", "lead", "step", "coherence", "last")} & arrays.keys()
    history = fresh._replace(recent_shift=take(arrays, "history_shift", np.float32, space.width))
    if "history_pairs" in arrays:
        history = history._replace(pairs=int(take(arrays, "history_pairs", np.float64)))
    return {**arrays, **{name: array for name, array in history.state().items() if name not in kept}}


def _from_version_1(arrays: Arrays) -> Arrays:
    ranks = take(arrays, "support_ranks", np.float64, None)
    # It ranked supports by entropy, and later ones do by age: the least sure become the oldest.
    ages = np.argsort(np.lexsort((-take(arrays, "support_arrivals", np.int64, len(ranks)), -ranks)))
    return {
        **arrays,
        "history_learned": take(arrays, "shift_frames", np.int64),
        "history_shift": take(arrays, "shift_point", np.float32, None),
        "history_step": take(arrays, "rhythm_step", np.float64),
        "correction_given": 0 * take(arrays, "correction_given", np.int64, None),  # older than any to come
        "support_ranks": -ages.astype(np.float64),
    }
