"""Turns a run folder, or a model that was trained elsewhere, into a model folder. Use it through `t3a export`."""

__all__: list[str] = []
