"""Adjusters turn one camera's features into logits. They know only arrays, and need only NumPy."""

from t3a.adjusters.base import Adjuster, PlainHead
from t3a.adjusters.guarded import GuardedT3A
from t3a.adjusters.head import Head
from t3a.adjusters.published import T3A
from t3a.adjusters.source_stats import SourceStats
from t3a.adjusters.tuning import ADJUSTERS, LeftOut, Tuning, make_adjuster, tune

__all__ = [
    "ADJUSTERS", "T3A", "Adjuster", "GuardedT3A", "Head", "LeftOut", "PlainHead", "SourceStats", "Tuning",
    "make_adjuster", "tune",
]  # fmt: skip
