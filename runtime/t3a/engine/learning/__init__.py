"""A better head for the same featurizer, from what people have reviewed. docs/learning.md describes the method."""

from t3a.engine.learning.learner import Outcome, learn

__all__ = ["Outcome", "learn"]
