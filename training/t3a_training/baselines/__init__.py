"""Test-time adaptation in PyTorch. A researcher's own method subclasses `Method`; see docs/research.md."""

from t3a_training.baselines.method import Method, Source

__all__ = ["Method", "Source"]
