"""Scores a model and its adjusters on labelled pictures."""
