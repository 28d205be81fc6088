"""Turns a run folder into a model folder. Use it through `t3a export`."""

__all__: list[str] = []
