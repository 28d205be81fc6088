"""A results folder: one SQLite file that holds frames, visits, reviews and each camera's adjuster state."""

from t3a.store.results import Results

__all__ = ["Results"]
